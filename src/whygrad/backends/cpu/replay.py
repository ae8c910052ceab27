"""Goes through the steps that recording.py has noted, a few rows at a time, so that those never leave the cache.

For a single text the time goes in fetching the weights from the memory, and every core fetches a part. A layer takes
microseconds, which is less than waking a thread does, so the helpers spin on a board of whole numbers. Parts are
claimed one by one, so a helper that the system has set aside is not waited for.
"""

from enum import IntEnum
from threading import Thread
from typing import Any

import numpy as np
from numba import carray

from whygrad.backends.cpu import attention, gating, norm, packed, tiles
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.packed import ROWS, SPARE, address, matrix_at
from whygrad.backends.cpu.products import aligned, by_dots, pack
from whygrad.backends.cpu.shared import bytes_at, floats_at, numbers_at, read, swap
from whygrad.backends.cpu.tiles import FLOAT32, WIDE, ZERO
from whygrad.backends.cpu.vectors import use_widest
from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences

MOST_THREADS = 8  # More find the memory busy.


class Kind(IntEnum):
    BY_ID, BY_POSITION, ROTATE, ADD, LAYER_NORM, RMS_NORM, GELU, SWIGLU = range(8)
    DENSE, ROUND, PACKED, KEEP, ATTEND_PAST, ATTEND_SOURCE, OUTPUT = range(8, 15)


# y, x, a, b and table are addresses, `width` is y's and `inner` is that of what is read. A step that `joins` the one
# before it does not wait for that.
_WHOLE = "kind", "parts", "joins", "y", "x", "a", "b", "table", "columns", "width", "inner", "count"
STEP = np.dtype([*((name, np.int64) for name in _WHOLE), ("factor", np.float32)], align=True)

# Places on the board. Parts are numbered on from step to step, and each count has a cache line to itself.
OFFERED, CLAIMED, DONE, TURN = 0, 8, 16, 24
STEP_NOW, FIRST_PART, FIRST_ROW, ROW_COUNT = range(32, 36)
IDS, POSITIONS, TEXTS, OWNERS, PAST, PAST_WIDTH, KEPT, KEPT_ROWS, USED, OUT, ROUNDED, SHARED = range(40, 52)


class Player:
    """The first `body` steps are for every row, and any others for the last alone."""

    def __init__(
        self, steps: Array, held: list[Array], body: int, kept: int, longest: int, threads: int
    ) -> None:
        self.steps, self.held, self.body, self.threads = steps, held, body, min(threads, MOST_THREADS)
        attends, widest = (
            np.isin(steps["kind"], (Kind.ATTEND_PAST, Kind.ATTEND_SOURCE)),
            int(steps["inner"].max()) + 64,
        )
        if self.threads > 1:
            steps["parts"][attends] = steps["count"][attends]
        scores = int(steps["count"][attends].max()) * (max(longest, steps["columns"].max()) + 16)
        self.rooms = np.empty((self.threads, SPARE + max(scores, WIDE * widest) + 64), np.float32)
        self.rounded = np.zeros(2 * ROWS * (widest + 4), np.int8)  # the rows' scales, and then the rows
        self.kept = np.empty((kept, 0, steps["inner"][steps["kind"] == Kind.KEEP][0]), np.float32)
        self.board = np.zeros(64, np.int64)
        self.board[ROUNDED], self.board[SHARED] = self.rounded.ctypes.data, self.threads > 1
        if self.threads > 1:  # It returns at once, so the helpers need not compile it.
            _help(steps, self.board, self.rooms[0], -1)

    def __call__(
        self, ids: Array, newest: Sentences, seen: Sentences, owners: Array, used: int, room: int
    ) -> Array:
        steps, board, end = self.steps, self.board, used + len(ids)
        if end > self.kept.shape[1]:
            count, _, width = self.kept.shape
            larger = np.empty(
                (count, room if end <= room else max(2 * end, 16 * len(ids)), width), np.float32
            )
            larger[:, :used], self.kept = self.kept[:, :used], larger
        out = np.empty((len(ids), steps[self.body - 1]["inner"]), np.float32)
        logits = np.empty(steps[-1]["width"], np.float32)
        given = (
            np.ascontiguousarray(a, np.int64)
            for a in (ids, newest.positions, newest.sentence, owners, seen.rows)
        )
        board[TURN] += 1
        try:  # The helpers end with this turn, so none spins while the caller does something else.
            for own in self.rooms[1:]:
                Thread(target=_help, args=(steps, board, own, board[TURN])).start()
            _play(steps, self.body, board, self.rooms[0], *given, self.kept, used, out, logits)
        finally:
            board[TURN] += 1
        return logits if len(logits) else out


@kernel
def _play(
    steps: Array, body: int, board: Array, room: Array, ids: Array, positions: Array, texts: Array, owners: Array,
    past: Array, kept: Array, used: int, out: Array, logits: Array,
) -> None:  # fmt: skip
    board[IDS], board[POSITIONS], board[TEXTS], board[OWNERS] = (
        address(ids),
        address(positions),
        address(texts),
        address(owners),
    )
    board[PAST], board[PAST_WIDTH], board[KEPT], board[KEPT_ROWS] = (
        address(past),
        past.shape[1],
        address(kept),
        kept.shape[1],
    )
    board[USED], board[OUT] = used, address(out)
    for first in range(0, len(ids), ROWS):
        board[FIRST_ROW], board[ROW_COUNT] = first, min(ROWS, len(ids) - first)
        _in_turn(steps, 0, body, board, aligned(room))
    if len(logits):
        board[ROW_COUNT], steps[-1].y = 1, address(logits)
        for n in range(body, len(steps)):
            steps[n].x = address(out[-1])
        _in_turn(steps, body, len(steps), board, aligned(room))


@helper
def _in_turn(steps: Array, first: int, stop: int, board: Array, room: int) -> None:
    while first < stop:
        parts, following = steps[first].parts, first + 1
        while following < stop and steps[following].joins:
            parts, following = parts + steps[following].parts, following + 1
        if parts > 1 and board[SHARED]:
            board[STEP_NOW], board[FIRST_PART] = first, board[OFFERED]
            last = board[OFFERED] + parts
            swap(board, OFFERED, last - parts, last)
            while read(board, DONE) < last:
                _take_part(steps, board, room)
        else:
            for n in range(first, following):
                for part in range(steps[n].parts):
                    _do(steps[n], part, numbers_at(address(board)), room)
        first = following


@kernel
def _help(steps: Array, board: Array, room: Array, turn: int) -> None:
    while read(board, TURN) == turn:
        _take_part(steps, board, aligned(room))


@helper
def _take_part(steps: Array, board: Array, room: int) -> None:
    """The step cannot change between claiming a part and counting it as done."""
    part = read(board, CLAIMED)
    if part < read(board, OFFERED) and swap(board, CLAIMED, part, part + 1):
        n, part = board[STEP_NOW], part - board[FIRST_PART]
        while part >= steps[n].parts:
            n, part = n + 1, part - steps[n].parts
        _do(steps[n], part, numbers_at(address(board)), room)
        done = read(board, DONE)
        while not swap(board, DONE, done, done + 1):
            done = read(board, DONE)


@kernel
def _do(step: Any, part: int, board: Any, room: int) -> None:
    kind, rows, inner, rounded = step.kind, board[ROW_COUNT], step.inner, board[ROUNDED]
    if kind == Kind.PACKED:
        x = rounded + 8 * ROWS if step.count else step.x
        packed.through_panel(
            step.y, step.width, x, inner, rounded, rows, step.a, part, step.count, step.factor, room
        )
    elif kind == Kind.DENSE:
        _dense(step, part, rows, room)
    elif kind == Kind.ROUND:
        whole = carray(bytes_at(rounded + 8 * ROWS), (step.count * rows, -(-inner // 4) * 4))
        packed.round_rows(
            whole, matrix_at(rounded, 1, 2 * ROWS)[0], matrix_at(step.x, rows, inner), step.count, ZERO
        )
    elif kind == Kind.KEEP or kind == Kind.OUTPUT:
        to = board[OUT] if kind == Kind.OUTPUT else _kept(board, step.count, inner) + 4 * inner * board[USED]
        tiles.copy((to + 4 * inner * board[FIRST_ROW], 0), (step.x, 0), 1, rows * inner, 1, rows * inner)
    elif kind >= Kind.ATTEND_PAST:
        _attend(step, part, board, room)
    else:
        _by_row(step, board, room)


@helper
def _kept(board: Any, number: int, width: int) -> int:
    return board[KEPT] + 4 * number * board[KEPT_ROWS] * width


@kernel
def _dense(step: Any, part: int, rows: int, room: int) -> None:
    """With the weights as the model has them. For more than a few rows, a panel is packed on the way."""
    first, last, inputs, panel = WIDE * part, min(step.width, WIDE * (part + 1)), step.inner, room + 4 * SPARE
    if rows <= 2:
        weight, bias = matrix_at(step.a, step.width, inputs), matrix_at(step.b, 1, step.width)[0]
        for t in range(rows):
            y = matrix_at(step.y + 4 * (t * step.width + first), 1, last - first)
            by_dots(
                y,
                bias[first:],
                step.factor,
                matrix_at(step.x + 4 * t * inputs, 1, inputs),
                weight[first:last],
            )
        return
    tiles.copy((panel, 0), (step.b + 4 * first, 0), 1, last - first, 1, WIDE)
    pack(
        FLOAT32, panel + 12 * WIDE, WIDE, (step.a, step.width, inputs), first, last, 0, inputs, False, room, 0
    )
    panels = panel - part * packed.panel_size(inputs, 0)
    packed.through_panel(step.y, step.width, step.x, inputs, 0, rows, panels, part, 0, step.factor, room)


@kernel
def _attend(step: Any, part: int, board: Any, room: int) -> None:
    heads = (part, part + 1) if step.parts > 1 else (0, step.count)
    for t in range(board[ROW_COUNT]):
        row, y, q = board[FIRST_ROW] + t, step.y + 4 * t * step.width, step.x + 4 * t * step.width
        if step.kind == Kind.ATTEND_PAST:
            k, v, count = (
                _kept(board, step.a, step.inner),
                _kept(board, step.b, step.inner),
                numbers_at(board[POSITIONS])[row] + 1,
            )
            places = board[PAST] + 8 * board[PAST_WIDTH] * numbers_at(board[TEXTS])[row]
        else:
            line = step.table + 8 * step.columns * numbers_at(board[OWNERS])[row]
            k, v, count, places = step.a, step.b, numbers_at(line)[0], line + 8
        attention.one_query(
            y,
            q,
            k,
            v,
            places,
            count,
            heads,
            step.width // step.count,
            step.width // step.inner,
            step.inner,
            room,
        )


@kernel
def _by_row(step: Any, board: Any, room: int) -> None:
    use_widest()
    kind, rows, width = step.kind, board[ROW_COUNT], step.width
    y, x, other = (
        matrix_at(step.y, rows, width),
        matrix_at(step.x, rows, width),
        matrix_at(step.a, rows, width),
    )
    if kind <= Kind.BY_POSITION:
        ids = numbers_at(board[IDS if kind == Kind.BY_ID else POSITIONS] + 8 * board[FIRST_ROW])
        for t in range(rows):
            found, factor = floats_at(step.a + 4 * width * ids[t]), step.factor
            for c in range(width):
                y[t, c] = factor * found[c]
    elif kind == Kind.ROTATE:
        half = step.inner // 2
        for t in range(rows):
            wave = floats_at(step.a + 4 * step.inner * numbers_at(board[POSITIONS])[board[FIRST_ROW] + t])
            for first in range(t * width, (t + 1) * width, step.inner):
                head, to = floats_at(step.x + 4 * first), floats_at(step.y + 4 * first)
                for c in range(half):
                    a, b, cos, sin = head[c], head[c + half], wave[c], wave[c + half]
                    to[c], to[c + half] = a * cos - b * sin, b * cos + a * sin
    elif kind == Kind.ADD:
        for t in range(rows):
            for c in range(width):
                y[t, c] = x[t, c] + other[t, c]
    elif kind == Kind.LAYER_NORM:
        norm.normalise(
            y, matrix_at(room, rows, 2), x, other[0], matrix_at(step.b, 1, width)[0], np.float64(step.factor)
        )
    elif kind == Kind.RMS_NORM:
        norm.rescale(y, matrix_at(room, 1, rows)[0], x, other[0], np.float64(step.factor))
    elif kind == Kind.GELU:
        gating.gelu(y.reshape(-1), x.reshape(-1))
    else:
        gating.swiglu(y.reshape(-1), x.reshape(-1), other.reshape(-1))
