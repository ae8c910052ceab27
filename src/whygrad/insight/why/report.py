"""BRIDGE"""

# ruff: noqa
from whygrad.insight.why.result import Why as Why  # BRIDGE
from whygrad.insight.why.investigation import investigate as investigate  # BRIDGE
