"""BRIDGE"""

# ruff: noqa
from whygrad.insight.gradient_check.user_code import check_user_code as check_own_code  # BRIDGE
