"""BRIDGE"""

from whygrad.backends.cpu.amx import configure as configure_amx  # BRIDGE
from whygrad.backends.cpu.amx import multiply as multiply_by_amx  # BRIDGE
from whygrad.backends.cpu.formats import BFLOAT16 as BFLOAT16  # BRIDGE
from whygrad.backends.cpu.formats import FLOAT32 as FLOAT32  # BRIDGE
from whygrad.backends.cpu.formats import INT16 as INT16  # BRIDGE
from whygrad.backends.cpu.formats import numbers_per_cell as numbers_in_cell  # BRIDGE
from whygrad.backends.cpu.microkernel import multiply as multiply  # BRIDGE

__all__ = ["configure_amx", "multiply_by_amx", "numbers_in_cell"]
