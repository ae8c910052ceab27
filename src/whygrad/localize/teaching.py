"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.slot_training import SlotAugmenter as Lessons  # BRIDGE
