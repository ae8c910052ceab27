"""BRIDGE"""

# ruff: noqa: F401
from whygrad.tasks.language.model import open_language_model as open_model  # BRIDGE
