"""This module lets kernels work on raw addresses, as C does, and share counters between threads.

Numba counts the references to an array each time that it is sliced or passed on, which would cost the inner loops
dearly. So the inner loops are handed addresses instead. An address does not keep its array from being freed, and
nothing checks an index: a kernel that allocates scratch memory must call `keep_alive` after the last use of its
address.

A `@kernel` is a function that Numba compiles, a `@helper` is inlined into kernels, and an `@intrinsic` writes LLVM code
directly, in its inner `emit` (see `codegen.py`).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import register_jitable

from whygrad.backends.cpu.codegen import Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import helper, intrinsic, kernel
from whygrad.core.arrays import Array

Address = int

FLOAT_BYTES = 4
INT64_BYTES = 8
CACHE_LINE_BYTES = 64
CACHE_LINE_FLOATS = CACHE_LINE_BYTES // FLOAT_BYTES


class Matrix(NamedTuple):
    """A whole matrix of float32, stored row after row with no gaps."""

    address: Address
    rows: int
    columns: int


class View(NamedTuple):
    """Some rows of float32, such as a block of a larger matrix. A stride of 0 repeats the first row."""

    address: Address
    row_stride: int  # in bytes


@register_jitable(error_model="numpy")
def ceil_div(count: int, size: int) -> int:
    """Divide and round up. It can be called from Python or from a kernel."""
    return -(-count // size)


@register_jitable(error_model="numpy")
def equal_block_size(count: int, largest: int) -> int:
    """Return the size that cuts `count` things into the fewest blocks of at most `largest`, as equal as can be."""
    blocks = max(1, ceil_div(count, largest))
    return max(1, ceil_div(count, blocks))


@register_jitable
def align(address: Address) -> Address:
    """Round an address up to the start of a cache line."""
    return (address + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES


@helper
def address_of(array: Array) -> np.int64:
    return np.int64(array.ctypes.data)


@helper
def aligned_address(array: Array) -> Address:
    """Return the address of the first whole cache line in an array."""
    return align(address_of(array))


@helper
def as_matrix(array: Array) -> Matrix:
    return Matrix(address_of(array), array.shape[0], array.shape[1])


@helper
def view_at(matrix: Matrix, row: int, column: int) -> View:
    """Return the view matrix[row:, column:]."""
    return View(matrix.address + FLOAT_BYTES * (row * matrix.columns + column), FLOAT_BYTES * matrix.columns)


def _make_pointer_cast(element_type: types.Type) -> Any:
    """Make an intrinsic that turns an address into a C pointer, which can be indexed."""
    pointer_type = types.CPointer(element_type)

    def cast(typing: TypingContext, address: types.Type) -> Definition:
        def emit(code: Emitter, address: ir.Value) -> ir.Value:
            return code.inttoptr(address, code.context.get_value_type(pointer_type))

        return define(pointer_type(types.int64), emit)

    return intrinsic(cast)


floats_at = _make_pointer_cast(types.float32)
int64s_at = _make_pointer_cast(types.int64)
int8s_at = _make_pointer_cast(types.int8)


@helper
def array_at(address: Address, rows: int, columns: int) -> Array:
    """View the float32 numbers at an address as a NumPy matrix, which does not own their memory."""
    return carray(floats_at(address), (rows, columns))


@kernel
def copy_padded(to: View, source: View, rows: int, columns: int, height: int, width: int) -> None:
    """Fill height × width floats: the top left from rows × columns of the source, and the rest with zeros."""
    for i in range(height):
        to_row = floats_at(to.address + i * to.row_stride)
        source_row = floats_at(source.address + i * source.row_stride)
        count = min(columns, width) if i < rows else 0
        for j in range(count):
            to_row[j] = source_row[j]
        for j in range(count, width):
            to_row[j] = 0


@helper
def fill_zeros(to: View, height: int, width: int) -> None:
    """Fill height × width floats with zeros, by copying 0 × 0 of them and padding the rest."""
    copy_padded(to, to, 0, 0, height, width)


@intrinsic
def keep_alive(typing: TypingContext, array: types.Array) -> Definition:
    """Keep an array allocated up to this call. Numba frees an array after the last line that mentions it."""

    def emit(code: Emitter, array: ir.Value) -> None:
        pass

    return define(types.none(array), emit)


@intrinsic
def prefetch(typing: TypingContext, address: types.Type) -> Definition:
    """Ask for a cache line to be brought into the L2 cache. It does not wait, and any address is harmless."""

    def emit(code: Emitter, address: ir.Value) -> None:
        code.prefetch(code.at(address), cache_level=2)

    return define(types.none(types.int64), emit)


@intrinsic
def atomic_load(typing: TypingContext, counters: types.Array, index: types.Type) -> Definition:
    """Return counters[index]. All that another thread wrote before it set that counter is then visible too."""

    def emit(code: Emitter, array: ir.Value, index: ir.Value) -> ir.Value:
        pointer = code.gep(code.array(counters, array).data, [index])
        return code.load_atomic(pointer, "acquire", INT64_BYTES)

    return define(types.int64(counters, types.intp), emit)


@intrinsic
def compare_and_swap(
    typing: TypingContext, counters: types.Array, index: types.Type, old: types.Type, new: types.Type
) -> Definition:
    """Atomically set counters[index] to `new` if it is still `old`, and return whether it was."""

    def emit(code: Emitter, array: ir.Value, index: ir.Value, old: ir.Value, new: ir.Value) -> ir.Value:
        pointer = code.gep(code.array(counters, array).data, [index])
        value_and_success = code.cmpxchg(pointer, old, new, "seq_cst")
        return code.extract_value(value_and_success, 1)

    return define(types.boolean(counters, types.intp, types.int64, types.int64), emit)
