"""BRIDGE"""

from whygrad.training.history import FINAL_ENDINGS as OVER  # noqa: F401  # BRIDGE
from whygrad.training.run_folder import RunFolder as Output  # noqa: F401  # BRIDGE
