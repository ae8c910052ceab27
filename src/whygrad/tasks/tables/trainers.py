"""BRIDGE"""

from whygrad.tasks.tables.epoch_loops import FusedLoop as Shortcut  # noqa: F401  # BRIDGE
