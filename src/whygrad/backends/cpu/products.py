"""BRIDGE"""

from whygrad.backends.cpu.amx import TILE_CONFIG as AMX_SHAPES  # BRIDGE
from whygrad.backends.cpu.gemm import NO_FLOOR as NO_FLOOR  # BRIDGE
from whygrad.backends.cpu.memory import aligned_address as aligned  # BRIDGE
from whygrad.backends.cpu.microkernel import PANEL_LANES as COLUMNS  # BRIDGE

__all__ = ["AMX_SHAPES", "COLUMNS", "aligned"]
