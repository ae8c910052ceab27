"""BRIDGE"""

# ruff: noqa
from whygrad.insight.why.attribution import run_ablations as gathered  # BRIDGE
