"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.protect import SLOT as SLOT  # BRIDGE
from whygrad.localize.protect import SLOTS as SLOTS  # BRIDGE
from whygrad.localize.masks import fill_masks as filled  # BRIDGE
