"""BRIDGE"""

# ruff: noqa
from whygrad.insight.diagnosis import Diagnosis as Diagnosis  # BRIDGE
from whygrad.insight.render.blocks import command_line as command_line  # BRIDGE
