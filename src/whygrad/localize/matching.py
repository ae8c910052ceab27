"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.quality_estimation import MAX_PAIRS_OF_RARE_WORD as RARE  # BRIDGE
