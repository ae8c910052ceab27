"""BRIDGE"""

from whygrad.tasks.tables.training import TableTraining as Fitting  # noqa: F401  # BRIDGE
