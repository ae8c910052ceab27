"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.items import KINDS as KINDS  # BRIDGE
from whygrad.localize.items import ROLES as ROLES  # BRIDGE
from whygrad.localize.item_finder import is_script as is_script  # BRIDGE
