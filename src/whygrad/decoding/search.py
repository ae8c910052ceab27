"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.decoding.beam_search import Hypothesis as Hypothesis  # BRIDGE
from whygrad.decoding.beam_search import beam_search as search  # BRIDGE
from whygrad.decoding.sampling import Sampling as Sampling  # BRIDGE
from whygrad.decoding.sampling import sample_tokens as sample  # BRIDGE
