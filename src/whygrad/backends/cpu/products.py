"""The matrix product that the kernels share, in float32 or with its factors rounded to bfloat16 or int16.

Training does not notice that rounding, and a processor with instructions for it is several times as fast.
This file cuts a product into pieces that suit the caches, and tiles.py does the arithmetic.
"""

from typing import Any

import numpy as np

from whygrad.backends.cpu import int16, tiles
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.processor import HAS_AMX, HAS_AVX2
from whygrad.backends.cpu.tiles import FLOAT32, SIDE, WIDE, Form
from whygrad.backends.cpu.vectors import fetch, lanes, use_widest

if not HAS_AVX2:  # Our loops are tuned for x86. Elsewhere, and above all on a Mac, the system's are faster.
    from whygrad.backends.cpu import blas

AS_IS, TRANSPOSED = np.bool_(False), np.bool_(True)
NO_FLOOR = np.float32(-np.inf)
FEW = 5  # rows, as in the search for one sentence
# In tiles, which take 1 KB: the longest stretch of a sum, and the most of b that is packed at once.
DEEPEST, MOST_TILES = 16, 512
STRIP = 96  # rows of a that are packed together
COLUMNS = lanes(WIDE)
# AMX's register shapes: eight registers, each of 16 rows of 64 bytes.
AMX_SHAPES = np.array([1] + [0] * 15 + [64, 0] * 8 + [0] * 16 + [SIDE] * 8 + [0] * 8, np.uint8)


def form_for(ops: Any, matrix: np.ndarray) -> Form:
    """A narrow matrix does not repay the rounding."""
    return ops.form if min(matrix.shape[-2:]) > 32 else FLOAT32


@kernel
def product(form: Form, c: Any, start: Any, floor: Any, a: Any, a_turned: Any, b: Any, b_turned: Any) -> None:
    """c = max(floor, start + a @ b), where a and b are each taken AS_IS or TRANSPOSED.

    `start` is c itself, or one row for all of c's, or has no rows. So a bias, a ReLU, or the sum into a
    gradient, costs no pass over memory of its own.
    """
    is_exact = tiles.numbers_in_cell(form) == 1
    if is_exact and len(c) <= FEW and len(start) == 1 and b_turned and not a_turned:
        by_dots(c, start[0], floor, a, b)
    elif not HAS_AVX2:
        blas.product(c, start, floor, a, a_turned, b, b_turned)
    else:
        _by_tiles(form, laid(c), laid(start), floor, laid(a), a_turned, laid(b), b_turned, AS_IS)


@kernel
def symmetric_product(form: Form, c: Any, a: Any, a_turned: Any, b: Any, b_turned: Any) -> None:
    """c = a @ b, where that is known to equal its transpose. So half is worked out, and the rest is mirrored."""
    address, side, _ = laid(c)
    if not HAS_AVX2 or side % SIDE:
        product(form, c, c[:0], NO_FLOOR, a, a_turned, b, b_turned)
        return
    _by_tiles(form, laid(c), laid(c[:0]), NO_FLOOR, laid(a), a_turned, laid(b), b_turned, TRANSPOSED)
    for i in range(0, side, SIDE):
        for j in range(0, i, SIDE):
            below, above = address + 4 * (i * side + j), address + 4 * (j * side + i)
            tiles.pack(FLOAT32, below, 4 * side, above, 4 * side, 0, True, 0, False)


@kernel
def by_dots(c: Any, bias: Any, floor: Any, x: Any, weight: Any) -> None:
    """Packing all the weights would take longer than a few rows' arithmetic."""
    use_widest()
    for n in range(len(weight)):
        for t in range(len(x)):
            total = np.float32(0)
            for i in range(x.shape[1]):
                total += x[t, i] * weight[n, i]
            total += bias[n]
            c[t, n] = floor if total < floor else total


@helper
def laid(matrix: Any) -> tuple[Any, int, int]:
    """Its address, rows and columns. Numba counts the references to an array, which would cost the loops dearly."""
    return np.int64(matrix.ctypes.data), matrix.shape[0], matrix.shape[1]


@helper
def aligned(room: Any) -> Any:
    """The address of the first whole cache line in it."""
    return (np.int64(room.ctypes.data) + 63) & -64


@kernel
def _by_tiles(
    form: Form, c: Any, start: Any, floor: Any, a: Any, a_turned: bool, b: Any, b_turned: bool, is_half: bool
) -> None:
    """A block of b is packed into panels, and stays in the cache while all of a's strips go past it.
    A long sum is done in stretches."""
    _, rows, columns = c
    length, deep = a[1] if a_turned else a[2], SIDE * tiles.numbers_in_cell(form)
    is_exact = deep == SIDE
    is_int16 = tiles.is_int16(form)
    by_amx = HAS_AMX and not is_exact and not is_int16
    wide, high = (32, 32) if by_amx else (WIDE, 6)
    stretch = deep * evenly(-(-length // deep), DEEPEST)
    block = wide * evenly(-(-columns // wide), MOST_TILES * SIDE * deep // (stretch * wide))
    room = np.empty(256 * (MOST_TILES + STRIP // SIDE * DEEPEST + 9), np.float32)
    zeros, spare, left = aligned(room), aligned(room) + 1024, aligned(room) + 8192
    right = left + 64 * STRIP * DEEPEST
    tiles.copy((zeros, 0), (zeros, 0), 0, 0, 1, 64)
    scaling = np.zeros((4, max(rows, columns) + WIDE if is_int16 else 0), np.float32)
    if is_int16:
        int16.fit_scales(scaling[0], scaling[1], a, a_turned)
        int16.fit_scales(scaling[2], scaling[3], b, not b_turned)
    a_gains, a_scales = laid(scaling)[0], laid(scaling[1:])[0]
    b_gains, b_scales = laid(scaling[2:])[0], laid(scaling[3:])[0]
    if HAS_AMX and by_amx:
        tiles.configure_amx(AMX_SHAPES.ctypes.data)
    for step in range(0, max(1, length), stretch):
        count = min(stretch, length - step)
        padded = -(-count // deep) * SIDE  # cells
        depth, least = count if is_exact else padded, floor if step + count == length else NO_FLOOR
        base = c if step else start
        base_step = 4 * columns * (base[1] > 1)
        for first in range(0, columns, block):
            last = min(columns, first + block)
            pack(form, right, wide, b, first, last, step, count, not b_turned, spare, b_gains)
            for top in range(0, rows, STRIP):
                bottom = min(rows, top + STRIP)
                # One panel, in which rows lie side by side, needs no transposing.
                if a_turned and not by_amx:
                    pack(form, left, STRIP, a, top, bottom, step, count, True, spare, a_gains)
                    strip = left, 4, 4 * STRIP
                elif is_exact:
                    strip = a[0] + 4 * (top * length + step), 4 * length, 4
                else:
                    pack(form, left, 0, a, top, bottom, step, count, a_turned, spare, a_gains)
                    strip = left, 4 * padded, 4
                for row in range(top, bottom, high):
                    ours, height = (
                        (strip[0] + (row - top) * strip[1], strip[1], strip[2]),
                        min(high, bottom - row),
                    )
                    for column in range(max(first, is_half * (row - row % wide)), last, wide):
                        theirs, width = (
                            (right + 4 * padded * (column - first), 4 * wide),
                            min(wide, last - column),
                        )
                        here = to = c[0] + 4 * (row * columns + column), 4 * columns
                        begin = base[0] + row * base_step + 4 * column if base[1] else zeros, base_step
                        is_edge = width < wide or (by_amx and height < high)
                        if is_edge:
                            tiles.copy((spare, 4 * wide), begin, height, width, high, wide)
                            begin = to = spare, 4 * wide
                        if HAS_AMX and by_amx:
                            is_last = column + wide >= last
                            ahead = (
                                c[0] + 4 * ((row + high) * columns + first) if is_last else here[0] + 4 * wide
                            )
                            for i in range(32):
                                fetch(ahead + 4 * columns * i + 60)
                                fetch(ahead + 4 * columns * i + 124)
                            tiles.multiply_by_amx(depth, to, begin, least, ours, theirs)
                        else:
                            scales = a_scales + 4 * row, b_scales + 4 * column, zeros
                            tiles.multiply(
                                form, COLUMNS, height, depth, to, begin, least, ours, theirs, scales
                            )
                        if is_edge:
                            tiles.copy(here, to, height, width, height, width)
    room[0] = scaling.size  # Both must live until here.


@helper
def evenly(count: int, most: int) -> int:
    """The size of equal parts, of at most so many."""
    return max(1, -(-count // max(1, -(-count // most))))


@kernel
def pack(
    form: Form,
    to: int,
    wide: int,
    matrix: Any,
    first: int,
    last: int,
    step: int,
    count: int,
    down: bool,
    spare: int,
    gains: int,
) -> None:
    """From `first` to `last` of its columns if the sum runs `down` the matrix, or else of its rows; and `count`
    numbers of the sum, from `step` on. They become panels so `wide`, or with 0, plain rows of cells.
    For int16, `gains` is the address of what each of those columns or rows is multiplied by."""
    address, rows, columns = matrix
    deep = SIDE * tiles.numbers_in_cell(form)
    along, across = -(-count // deep), -(-(last - first) // SIDE)
    height, width = (deep, SIDE) if down else (SIDE, deep)
    for slow in range(along if down else across):  # It is read along its rows.
        place, lane = 0, 0
        for fast in range(across if down else along):
            n, m = (slow, fast) if down else (fast, slow)
            row, column = (step + n * deep, first + m * SIDE) if down else (first + m * SIDE, step + n * deep)
            source = address + 4 * (row * columns + column), 4 * columns
            for i in range(height):
                for j in range(0, 4 * width, 64):
                    fetch(source[0] + (height + i) * source[1] + j + 60)
            if row + height > rows or column + width > columns:
                tiles.copy((spare, 4 * width), source, rows - row, columns - column, height, width)
                source = spare, 4 * width
            if wide:
                lane = np.int64(np.uint32(m * SIDE) % np.uint32(wide))  # type: ignore[assignment]
                place = to + 64 * along * (m * SIDE - lane) + 64 * wide * n + 4 * lane
            else:
                place = to + 1024 * along * m + 64 * n
            far = SIDE * source[1] if down else 64
            to_step = 4 * wide or 64 * along
            own_gains = gains + 4 * (first + m * SIDE)
            tiles.pack(form, place, to_step, source[0], source[1], far, down != (wide > 0), own_gains, down)
