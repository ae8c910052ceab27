"""BRIDGE"""

from whygrad.tasks.tables.conversion import is_torch as is_torch  # BRIDGE
