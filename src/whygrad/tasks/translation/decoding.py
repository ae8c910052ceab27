"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.tasks.translation.decoder import Decoder as Decoder  # BRIDGE
