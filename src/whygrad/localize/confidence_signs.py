"""BRIDGE"""

# ruff: noqa
# fmt: off
from whygrad.localize.quality_estimation import QualityFeatures as Signs  # BRIDGE
