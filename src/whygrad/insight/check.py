"""BRIDGE"""

# ruff: noqa
from whygrad.insight.gradient_check.checks import check_derivatives as check  # BRIDGE
from whygrad.insight.gradient_check.plain_networks import is_plain_network as is_plain  # BRIDGE
from whygrad.insight.gradient_check.verdicts import fault_finding as fault_finding  # BRIDGE
