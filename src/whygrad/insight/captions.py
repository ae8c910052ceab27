"""BRIDGE"""

# ruff: noqa
from whygrad.insight.explain.captions import caption_stage as caption  # BRIDGE
from whygrad.insight.explain.captions import locate_cell as located  # BRIDGE
