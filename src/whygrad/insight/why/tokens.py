"""BRIDGE"""

# ruff: noqa
from whygrad.tasks.sequence.why import TokenCase as TokenCase  # BRIDGE
from whygrad.tasks.sequence.why import split_into_words as words_in  # BRIDGE
