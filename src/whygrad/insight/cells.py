"""BRIDGE"""

# ruff: noqa
from whygrad.insight.explain.cells import Working as Working  # BRIDGE
from whygrad.insight.explain.cells import value_line as value_line  # BRIDGE
from whygrad.insight.explain.cells import work_backward as backward  # BRIDGE
