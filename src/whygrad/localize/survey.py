"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.item_finder import finder_for as finder_of  # BRIDGE
from whygrad.localize.item_finder import survey_corpus as surveyed  # BRIDGE
from whygrad.localize.item_finder import is_word_list as is_word_list  # BRIDGE
