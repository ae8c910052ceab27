"""BRIDGE"""

# ruff: noqa
from whygrad.tasks.sequence.why.case import TokenCase as TokenCase  # BRIDGE
from whygrad.tasks.sequence.why.words import split_into_words as words_in  # BRIDGE
