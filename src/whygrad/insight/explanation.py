"""BRIDGE"""

# ruff: noqa
from whygrad.insight.explain.explanation import Explanation as Explanation  # BRIDGE
