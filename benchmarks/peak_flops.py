"""This module runs the processor at its peak rate of floating-point operations, for the "limit" of `speed.py`.

It calls the innermost loop of whygrad's matrix product (the micro-kernel) again and again on the same small matrices.
They stay in the cache, so the loop never waits for the memory. The kernels count in *cells* of four bytes, each of
which is one float32 or two bfloat16.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from whygrad.backends.cpu import amx, microkernel, processor
from whygrad.backends.cpu.formats import BFLOAT16, CELL_BYTES, FLOAT32, numbers_per_cell
from whygrad.backends.cpu.gemm import NO_FLOOR
from whygrad.backends.cpu.memory import View, aligned_address
from whygrad.backends.cpu.microkernel import MICRO_ROWS, NO_SCALES, PANEL_LANES, PANEL_WIDTH, LeftFactor
from whygrad.training.threads import thread_pool

CALLS_PER_STEP = 20_000
DEPTH_CELLS = 96  # the length of each sum

# Each thread computes c = a @ b in a buffer of its own. The buffer starts with `a`.
BUFFER_CELLS = 1 << 15
A_ROW_BYTES = DEPTH_CELLS * CELL_BYTES
B_OFFSET_BYTES = 4096
AMX_B_OFFSET_BYTES = amx.BLOCK_SIDE * A_ROW_BYTES
C_OFFSET_BYTES = 65536
C_ROW_BYTES = 256


def run_at_peak(threads: int, bfloat16: bool) -> Iterator[int]:
    """Keep so many threads multiplying for a moment whenever asked, and yield the operations that they did."""
    uses_amx = bfloat16 and processor.enable_bfloat16_if_faster() and processor.HAS_AMX
    number_format = BFLOAT16 if bfloat16 else FLOAT32
    tile_config = amx.TILE_CONFIG

    @njit(nogil=True)
    def multiply_with_vectors(buffer: np.ndarray) -> int:
        """Run the SIMD micro-kernel, and return its operations: a multiplication and an addition for each term."""
        address = aligned_address(buffer)
        a = LeftFactor(address, A_ROW_BYTES, CELL_BYTES)
        b = View(address + B_OFFSET_BYTES, PANEL_WIDTH * CELL_BYTES)
        c = View(address + C_OFFSET_BYTES, C_ROW_BYTES)
        start = View(address, 0)
        for _ in range(CALLS_PER_STEP):
            microkernel.multiply(
                number_format, PANEL_LANES, MICRO_ROWS, DEPTH_CELLS, c, start, NO_FLOOR, a, b, NO_SCALES
            )
        depth = DEPTH_CELLS * numbers_per_cell(number_format)
        return CALLS_PER_STEP * 2 * MICRO_ROWS * PANEL_WIDTH * depth

    @njit(nogil=True)
    def multiply_with_amx(buffer: np.ndarray) -> int:
        """Run the micro-kernel for Intel's matrix instructions (AMX), and return its operations."""
        address = aligned_address(buffer)
        a = LeftFactor(address, A_ROW_BYTES, CELL_BYTES)
        b = View(address + AMX_B_OFFSET_BYTES, amx.BLOCK_SIDE * CELL_BYTES)
        c = View(address + C_OFFSET_BYTES, C_ROW_BYTES)
        start = View(address, 0)
        amx.configure(tile_config.ctypes.data)
        for _ in range(CALLS_PER_STEP):
            amx.multiply(DEPTH_CELLS, c, start, NO_FLOOR, a, b)
        depth = DEPTH_CELLS * numbers_per_cell(number_format)
        return CALLS_PER_STEP * 2 * amx.BLOCK_SIDE * amx.BLOCK_SIDE * depth

    multiply = multiply_with_amx if uses_amx else multiply_with_vectors
    buffers = _draw_buffers(threads)
    with thread_pool(threads) as parallel_map:
        while True:
            yield sum(parallel_map(multiply, buffers))


def _draw_buffers(threads: int) -> np.ndarray:
    """Return random cells that hold ordinary numbers, whether each is read as one float32 or as two bfloat16."""
    buffers = np.random.default_rng(0).random((threads, BUFFER_CELLS), np.float32)
    halves = buffers.view(np.uint16)
    halves[:, ::2] = halves[:, 1::2]
    return buffers
