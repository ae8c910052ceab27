"""This module defines the instructions that a recorded decoding step is made of, and executes one of them.

A *step* runs the model on the newest tokens of each text that is being written. `recording.py` writes its instructions
once, and `replay.py` goes through them at every step, with no Python in between. An instruction is one operation of the
model, with the addresses of its operands. It works on a *chunk*: up to `BLOCK_ROWS` of the step's new tokens, with a
row for each. It reads x, and writes y, which is `width` wide. The table says what its other fields hold. Under
`input_width`, it says whose width that is.

    opcode             a               b            input_width    count          scalar
    LOOK_UP_TOKEN      the table                                                  a factor
    LOOK_UP_POSITION   the table                                                  a factor
    ROTATE             RoPE's table                 a head's
    ADD, SWIGLU        the other input
    LAYER_NORM         the gain        the bias                                   ε
    RMS_NORM           the gain                                                   ε
    DENSE              the weights     the bias     x's                           the floor: 0 for ReLU, or −∞
    QUANTISE                                        x's            int8 terms
    PACKED_DENSE       the panels                   x's            int8 terms     the floor
    APPEND_TO_CACHE                                 x's            the slot
    SELF_ATTEND        the keys' slot  the values'  the keys'      heads
    CROSS_ATTEND       the keys        the values   the keys'      heads
    OUTPUT                                          x's

The KV cache is one array, [slots, capacity, width], with a *slot* for the keys and one for the values of each layer.
An instruction may have several *parts*, which different threads can do: a dense layer's panels, or attention's heads.

A *panel* is the weights of `PANEL_WIDTH` neurons, *packed* into the order in which the matrix product reads them. *int8
terms* is how many rows of int8 stand for a row of x: 0 for float32, 1, or 2, where the second holds the rounding error
of the first. Numba compiles each `@kernel`, and inlines each `@helper`. `array_at(address, rows, columns)` and
`floats_at(address)` view raw memory as float32, and a `View` is an address with a row stride.
"""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numba import carray

from whygrad.backends.cpu import gating, norm, prepacked
from whygrad.backends.cpu.attention import attend_one_query
from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.gemm import dense_by_dot_products
from whygrad.backends.cpu.memory import (
    FLOAT_BYTES,
    INT64_BYTES,
    Address,
    Matrix,
    View,
    array_at,
    copy_padded,
    floats_at,
    int8s_at,
    int64s_at,
)
from whygrad.backends.cpu.microkernel import INT8_ZERO_POINT, PANEL_WIDTH
from whygrad.backends.cpu.packing import pack_rows_into_panels
from whygrad.backends.cpu.prepacked import BLOCK_ROWS, EDGE_FLOATS, HEADER_ROWS, PANEL_ROW_BYTES
from whygrad.backends.cpu.simd import use_widest_registers

MAX_ROWS_WITHOUT_PANEL = 2  # With more rows of x, DENSE is faster if it first packs its weights into a panel.
MAX_QUANTISED_ROWS = 2 * BLOCK_ROWS  # with two int8 terms for each row


class Opcode(IntEnum):
    """An opcode says which operation an instruction is."""

    LOOK_UP_TOKEN = auto()
    LOOK_UP_POSITION = auto()
    ROTATE = auto()
    ADD = auto()
    LAYER_NORM = auto()
    RMS_NORM = auto()
    GELU = auto()
    SWIGLU = auto()
    DENSE = auto()
    QUANTISE = auto()  # rounds x to int8, for the PACKED_DENSE instructions that follow
    PACKED_DENSE = auto()
    APPEND_TO_CACHE = auto()
    SELF_ATTEND = auto()
    CROSS_ATTEND = auto()
    OUTPUT = auto()  # copies x to the step's result


INSTRUCTION = np.dtype(
    [
        ("opcode", np.int64),
        ("parts", np.int64),
        ("is_concurrent", np.int64),  # whether it need not wait for the instruction before it
        ("y", np.int64),
        ("x", np.int64),
        ("a", np.int64),
        ("b", np.int64),
        # The address of CROSS_ATTEND's table: for each source sentence, how many keys it has, and then their rows.
        ("sources", np.int64),
        ("source_columns", np.int64),  # that table's width
        ("width", np.int64),
        ("input_width", np.int64),
        ("count", np.int64),
        ("scalar", np.float32),
    ],
    align=True,
)

# What differs from one decoding step, or one chunk, to the next. An array is given by its address.
STEP_STATE = np.dtype(
    [
        ("first_row", np.int64),  # the index of the chunk's first token among the step's new tokens
        ("row_count", np.int64),  # the number of tokens in the chunk
        ("ids", np.int64),  # [tokens]
        ("positions", np.int64),  # [tokens] each one's place in its text
        ("texts", np.int64),  # [tokens] the text that each belongs to
        ("source_ids", np.int64),  # [tokens] the index of the source sentence that each is translating
        ("past", np.int64),  # [texts, past_columns] the rows of the KV cache that make up each text
        ("past_columns", np.int64),
        ("cache", np.int64),
        ("cache_capacity", np.int64),  # rows in a slot
        ("cache_used", np.int64),  # rows that earlier steps have filled
        ("output", np.int64),  # [tokens, width]
        ("quantised", np.int64),  # what QUANTISE writes
        ("quantised_scales", np.int64),
    ],
    align=True,
)

# In a kernel, an element of an array of `INSTRUCTION` or of `STEP_STATE` is a record, whose fields are attributes.
Instruction = Any
StepState = Any


@kernel
def execute(instruction: Instruction, part: int, state: StepState, scratch: Address) -> None:
    """Do one part of an instruction for the current chunk. `scratch` is the calling thread's own memory."""
    opcode = instruction.opcode
    if opcode == Opcode.PACKED_DENSE:
        _packed_dense(instruction, part, state, scratch)
    elif opcode == Opcode.DENSE:
        _dense(instruction, part, state.row_count, scratch)
    elif opcode == Opcode.QUANTISE:
        _quantise(instruction, state)
    elif opcode == Opcode.APPEND_TO_CACHE:
        slot = _locate_slot(state, instruction.count, instruction.input_width)
        # This step's rows go after those that earlier steps have filled.
        _copy_chunk(slot + FLOAT_BYTES * instruction.input_width * state.cache_used, instruction, state)
    elif opcode == Opcode.OUTPUT:
        _copy_chunk(state.output, instruction, state)
    elif opcode == Opcode.SELF_ATTEND or opcode == Opcode.CROSS_ATTEND:
        _attend(instruction, part, state, scratch)
    else:
        _execute_row_wise(instruction, state, scratch)


@helper
def _locate_slot(state: StepState, slot: int, width: int) -> Address:
    """Return the address of a slot of the KV cache."""
    return state.cache + FLOAT_BYTES * slot * state.cache_capacity * width


@helper
def _copy_chunk(to: Address, instruction: Instruction, state: StepState) -> None:
    """Copy x to the chunk's rows of a matrix that has a row for each of the step's tokens."""
    width = instruction.input_width
    floats = state.row_count * width
    # The rows are contiguous, so they are copied as 1 row of `floats` numbers, with no padding.
    copy_padded(
        View(to + FLOAT_BYTES * width * state.first_row, 0), View(instruction.x, 0), 1, floats, 1, floats
    )


@helper
def _quantise(instruction: Instruction, state: StepState) -> None:
    """Round x to int8, into the buffers that the PACKED_DENSE instructions after this one read."""
    terms = instruction.count
    inputs = instruction.input_width
    quantised = carray(int8s_at(state.quantised), (terms * state.row_count, prepacked.int8_row_bytes(inputs)))
    scales = array_at(state.quantised_scales, 1, MAX_QUANTISED_ROWS)[0]
    x = array_at(instruction.x, state.row_count, inputs)
    prepacked.quantise_rows(quantised, scales, x, terms, INT8_ZERO_POINT)


@helper
def _packed_dense(instruction: Instruction, panel: int, state: StepState, scratch: Address) -> None:
    """Work out one panel's neurons of a dense layer whose weights are packed already."""
    int8_terms = instruction.count
    inputs = instruction.input_width
    prepacked.apply_panel(
        y=Matrix(instruction.y, state.row_count, instruction.width),
        first_neuron=PANEL_WIDTH * panel,
        x=state.quantised if int8_terms else instruction.x,
        x_scales=state.quantised_scales,
        inputs=inputs,
        panel=instruction.a + panel * prepacked.panel_bytes(inputs, int8_terms),
        int8_terms=int8_terms,
        floor=instruction.scalar,
        edge=scratch,
    )


@kernel
def _dense(instruction: Instruction, part: int, rows: int, scratch: Address) -> None:
    """Work out one panel's neurons of a dense layer whose weights are not packed, but [neurons, inputs]."""
    neurons = instruction.width
    inputs = instruction.input_width
    first = PANEL_WIDTH * part
    stop = min(neurons, first + PANEL_WIDTH)
    if rows <= MAX_ROWS_WITHOUT_PANEL:
        weight = array_at(instruction.a, neurons, inputs)
        bias = array_at(instruction.b, 1, neurons)[0]
        for t in range(rows):
            y = array_at(instruction.y + FLOAT_BYTES * (t * neurons + first), 1, stop - first)
            x = array_at(instruction.x + FLOAT_BYTES * t * inputs, 1, inputs)
            dense_by_dot_products(y, bias[first:], instruction.scalar, x, weight[first:stop])
        return
    # Make a panel as `prepacked.py` would: `HEADER_ROWS` rows, of which the first holds the biases, and then the
    # weights. The first `EDGE_FLOATS` of the scratch memory are left for padded copies of a matrix's edge.
    panel = scratch + FLOAT_BYTES * EDGE_FLOATS
    # Copy the biases as 1 row of `stop - first` floats, and pad that with zeros to 1 row of `PANEL_WIDTH`.
    copy_padded(View(panel, 0), View(instruction.b + FLOAT_BYTES * first, 0), 1, stop - first, 1, PANEL_WIDTH)
    weights = Matrix(instruction.a, neurons, inputs)
    pack_rows_into_panels(panel + HEADER_ROWS * PANEL_ROW_BYTES, PANEL_WIDTH, weights, first, stop, scratch)
    prepacked.apply_panel(
        y=Matrix(instruction.y, rows, neurons),
        first_neuron=first,
        x=instruction.x,
        x_scales=0,
        inputs=inputs,
        panel=panel,
        int8_terms=0,
        floor=instruction.scalar,
        edge=scratch,
    )


@kernel
def _attend(instruction: Instruction, part: int, state: StepState, scratch: Address) -> None:
    """Attend from each row of x: with one head if the instruction is in parts, and otherwise with all of them."""
    heads = instruction.count
    width = instruction.width
    key_width = instruction.input_width
    for t in range(state.row_count):
        token = state.first_row + t
        if instruction.opcode == Opcode.SELF_ATTEND:
            k = _locate_slot(state, instruction.a, key_width)
            v = _locate_slot(state, instruction.b, key_width)
            key_count = int64s_at(state.positions)[token] + 1  # the earlier tokens, and this one
            key_rows = state.past + INT64_BYTES * state.past_columns * int64s_at(state.texts)[token]
        else:
            k = instruction.a
            v = instruction.b
            source_id = int64s_at(state.source_ids)[token]
            source = instruction.sources + INT64_BYTES * instruction.source_columns * source_id
            # The source's row of the table is this count, and then the rows.
            key_count = int64s_at(source)[0]
            key_rows = source + INT64_BYTES
        attend_one_query(
            y=instruction.y + FLOAT_BYTES * t * width,
            q=instruction.x + FLOAT_BYTES * t * width,
            k=k,
            v=v,
            key_rows=key_rows,
            key_count=key_count,
            first_head=part,
            stop_head=part + 1 if instruction.parts > 1 else heads,
            d=width // heads,
            group_size=width // key_width,  # the query heads that share one head of keys
            key_width=key_width,
            scratch=scratch,
        )


@kernel
def _execute_row_wise(instruction: Instruction, state: StepState, scratch: Address) -> None:
    """Do one of the cheap instructions, which take each row by itself and have only one part."""
    use_widest_registers()
    opcode = instruction.opcode
    rows = state.row_count
    width = instruction.width
    y = array_at(instruction.y, rows, width)
    x = array_at(instruction.x, rows, width)
    # A view reads no memory, so an opcode that lacks x or a is safe. For a norm, only a[0] exists: it is the gain.
    a = array_at(instruction.a, rows, width)
    if opcode == Opcode.LOOK_UP_TOKEN or opcode == Opcode.LOOK_UP_POSITION:
        indices = int64s_at(state.ids if opcode == Opcode.LOOK_UP_TOKEN else state.positions)
        factor = instruction.scalar
        for t in range(rows):
            table_row = floats_at(instruction.a + FLOAT_BYTES * width * indices[state.first_row + t])
            for c in range(width):
                y[t, c] = factor * table_row[c]
    elif opcode == Opcode.ROTATE:
        _rotate(instruction, state)
    elif opcode == Opcode.ADD:
        for t in range(rows):
            for c in range(width):
                y[t, c] = x[t, c] + a[t, c]
    elif opcode == Opcode.LAYER_NORM:
        bias = array_at(instruction.b, 1, width)[0]
        # The norms also write statistics for a backward pass (here two for each row), which go to scratch memory.
        norm.layer_norm_forward(y, array_at(scratch, rows, 2), x, a[0], bias, np.float64(instruction.scalar))
    elif opcode == Opcode.RMS_NORM:
        norm.rms_norm_forward(y, array_at(scratch, 1, rows)[0], x, a[0], np.float64(instruction.scalar))
    elif opcode == Opcode.GELU:
        gating.gelu_forward(y.reshape(-1), x.reshape(-1))
    else:  # SWIGLU
        gating.swiglu_forward(y.reshape(-1), x.reshape(-1), a.reshape(-1))


@helper
def _rotate(instruction: Instruction, state: StepState) -> None:
    """Apply RoPE: turn each pair (a, b), from the two halves of a head, by the angle for its token's position."""
    width = instruction.width
    head_width = instruction.input_width
    half = head_width // 2
    for t in range(state.row_count):
        position = int64s_at(state.positions)[state.first_row + t]
        # A position's row of the table holds `half` cosines, and then as many sines.
        table_row = floats_at(instruction.a + FLOAT_BYTES * head_width * position)
        for first in range(t * width, (t + 1) * width, head_width):
            x_head = floats_at(instruction.x + FLOAT_BYTES * first)
            y_head = floats_at(instruction.y + FLOAT_BYTES * first)
            for c in range(half):
                a = x_head[c]
                b = x_head[c + half]
                cos = table_row[c]
                sin = table_row[c + half]
                y_head[c] = a * cos - b * sin
                y_head[c + half] = b * cos + a * sin
