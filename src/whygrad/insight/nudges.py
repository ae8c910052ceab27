"""BRIDGE"""

# ruff: noqa
from whygrad.insight.gradient_check.operations import check_operation as check_operation  # BRIDGE
