"""This module replays a recorded decoding step with no Python in between, as a GPU replays a CUDA graph.

A *step* runs the model on the newest tokens of each text that is being written. `recording.py` turns it into a
`Program`, with an *instruction* for each operation, and `instructions.py` defines their fields and executes them. A
step's new tokens go through the whole program a chunk at a time, so that their activations never leave the processor's
cache. The KV cache is kept here, with a *slot* for the keys and one for the values of each layer.

For a single text, the time goes in fetching the weights from memory, so several threads each take *parts* of an
instruction: a *panel* of a dense layer (a group of `PANEL_WIDTH` neurons), or a head of attention. A layer takes
microseconds, which is less than waking a thread does, so the workers spin-wait on shared counters. Parts are claimed
one by one, so a worker that the operating system has paused holds up only a part that it has already claimed. Numba
compiles each `@kernel`, and inlines each `@helper`.
"""

from threading import Thread
from typing import NamedTuple

import numpy as np

from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.instructions import MAX_QUANTISED_ROWS, STEP_STATE, Opcode, StepState, execute
from whygrad.backends.cpu.memory import (
    CACHE_LINE_FLOATS,
    Address,
    address_of,
    aligned_address,
    atomic_load,
    compare_and_swap,
)
from whygrad.backends.cpu.microkernel import PANEL_WIDTH
from whygrad.backends.cpu.prepacked import BLOCK_ROWS, EDGE_FLOATS
from whygrad.core.arrays import Array
from whygrad.core.sentences import Sentences

MAX_THREADS = 8  # More would only compete for the memory's bandwidth.
WIDTH_MARGIN = 64  # extra width for a layer in scratch memory, to cover a panel's biases and padding
MIN_CACHE_STEPS = 16  # A KV cache whose final size is not known starts with room for this many steps.

# Indices of the shared counters. Those that threads spin on are a cache line apart. The numbering of parts continues
# from one instruction to the next, so the first three counters only ever grow. To *offer* parts is to let the workers
# claim them. For example, if 10 parts have been done and the next layer has 4, then PARTS_OFFERED becomes 14. Threads
# take parts 10 to 13 by raising PARTS_CLAIMED, and the layer is finished when PARTS_DONE reaches 14.
PARTS_OFFERED = 0
PARTS_CLAIMED = 8
PARTS_DONE = 16
TURN = 24  # It changes when a step starts and when it ends. A worker lives for one turn.
OFFERED_INSTRUCTION = 32  # the index of the first instruction whose parts are on offer
FIRST_OFFERED_PART = 33  # the number of its first part
COUNTER_COUNT = 64


class Program(NamedTuple):
    """A program is a recorded decoding step."""

    instructions: Array  # of the type `INSTRUCTION`
    # The number of instructions in the *body*, which runs for every token. Any after it make the last token's logits.
    body_length: int
    cache_slots: int
    arrays: list[Array]  # that the instructions point into, and that must therefore stay allocated


class Player:
    """A player runs a program once for each decoding step, for texts of up to `max_tokens`."""

    def __init__(self, program: Program, max_tokens: int, threads: int) -> None:
        self.program = program
        instructions = program.instructions
        threads = min(threads, MAX_THREADS)
        is_attention = np.isin(instructions["opcode"], (Opcode.SELF_ATTEND, Opcode.CROSS_ATTEND))
        heads = instructions["count"][is_attention]  # In attention, that field is the number of heads.
        if threads > 1:  # Each head becomes a part, for the threads to share.
            instructions["parts"][is_attention] = heads

        # Each thread's scratch memory holds the outputs of a last, partly filled panel (the *edge*), and then
        # attention's scores or one panel's weights. In cross-attention, "source_columns" bounds the number of keys.
        max_width = int(instructions["input_width"].max()) + WIDTH_MARGIN
        max_keys = max(max_tokens, instructions["source_columns"].max())
        score_floats = int(heads.max()) * (max_keys + CACHE_LINE_FLOATS)
        scratch_floats = EDGE_FLOATS + max(score_floats, PANEL_WIDTH * max_width) + WIDTH_MARGIN
        self.scratch = np.empty((threads, scratch_floats), np.float32)

        # In int8, these hold a dense layer's inputs.
        self.quantised = np.zeros((MAX_QUANTISED_ROWS, max_width), np.int8)
        self.quantised_scales = np.zeros(MAX_QUANTISED_ROWS, np.float32)
        self.state = np.zeros(1, STEP_STATE)  # one record, of what changes from step to step
        self.state["quantised"] = self.quantised.ctypes.data
        self.state["quantised_scales"] = self.quantised_scales.ctypes.data

        key_width = instructions["input_width"][instructions["opcode"] == Opcode.APPEND_TO_CACHE][0]
        self.cache = np.empty((program.cache_slots, 0, key_width), np.float32)
        self.counters = np.zeros(COUNTER_COUNT, np.int64)
        # The turn is never −1, so this call returns at once. It compiles `_work` before the worker threads need it.
        if threads > 1:
            _work(instructions, self.state, self.counters, self.scratch[0], -1)

    def play(
        self, ids: Array, newest: Sentences, seen: Sentences, source_ids: Array, used: int, capacity: int
    ) -> Array:
        """Run one step for the tokens `ids`, and return the model's last hidden state for each.

        If the program makes logits, return the last token's logits instead.

        `newest` gives each token's text and position, `source_ids` the index of the source sentence that it translates,
        and `seen` the rows of the KV cache that make up each text. `used` rows of the cache are filled already, and
        `capacity` is how many there will be in the end, or 0 if that is not known.
        """
        instructions, body_length, _, _ = self.program
        self._grow_cache(used, len(ids), capacity)
        # The body ends with the instruction OUTPUT, whose input is the last hidden state.
        hidden = np.empty((len(ids), instructions[body_length - 1]["input_width"]), np.float32)
        logits = np.empty(instructions[-1]["width"], np.float32)  # empty if the program ends with OUTPUT
        indices = (ids, newest.positions, newest.sentence, source_ids, seen.rows)
        shared = (instructions, self.state, self.counters)
        has_workers = len(self.scratch) > 1  # `scratch` has a row for each thread. Row 0 is this thread's.
        self.counters[TURN] += 1
        try:
            for scratch in self.scratch[1:]:
                Thread(target=_work, args=(*shared, scratch, self.counters[TURN])).start()
            _play(
                *shared,
                self.scratch[0],
                has_workers,
                body_length,
                *(np.ascontiguousarray(array, np.int64) for array in indices),
                self.cache,
                used,
                hidden,
                logits,
            )
        finally:
            # This ends the workers, so none spins while the caller does something else.
            self.counters[TURN] += 1
        return logits if len(logits) else hidden

    def _grow_cache(self, used: int, new_rows: int, capacity: int) -> None:
        """Make room for the new rows in the KV cache: its final size if that is known, and otherwise twice the need."""
        slots, current_capacity, width = self.cache.shape
        needed = used + new_rows
        if needed <= current_capacity:
            return
        if needed > capacity:  # The final size was not known, or has proved too small.
            capacity = max(2 * needed, MIN_CACHE_STEPS * new_rows)
        larger = np.empty((slots, capacity, width), np.float32)
        larger[:, :used] = self.cache[:, :used]
        self.cache = larger


@kernel
def _play(
    instructions: Array,
    states: Array,
    counters: Array,
    scratch: Array,
    has_workers: bool,
    body_length: int,
    ids: Array,
    positions: Array,
    texts: Array,
    source_ids: Array,
    past: Array,
    cache: Array,
    cache_used: int,
    hidden: Array,
    logits: Array,
) -> None:
    """Run the program's body on each chunk of tokens, and then the rest of it on the last token.

    `states` is an array of one record, through which all the threads find this step's arrays. `texts` is the text that
    each token belongs to, and `past` has the rows of the KV cache that make up each text.
    """
    state = states[0]
    state.ids = address_of(ids)
    state.positions = address_of(positions)
    state.texts = address_of(texts)
    state.source_ids = address_of(source_ids)
    state.past = address_of(past)
    state.past_columns = past.shape[1]
    state.cache = address_of(cache)
    state.cache_capacity = cache.shape[1]
    state.cache_used = cache_used
    state.output = address_of(hidden)
    own_scratch = aligned_address(scratch)
    for first_row in range(0, len(ids), BLOCK_ROWS):
        state.first_row = first_row
        state.row_count = min(BLOCK_ROWS, len(ids) - first_row)
        _run_instructions(instructions, 0, body_length, state, counters, own_scratch, has_workers)
    if len(logits):
        # Point the remaining instructions' input, x, at the last hidden state, and the final output, y, at the logits.
        state.row_count = 1
        instructions[-1].y = address_of(logits)
        for n in range(body_length, len(instructions)):
            instructions[n].x = address_of(hidden[-1])
        _run_instructions(
            instructions, body_length, len(instructions), state, counters, own_scratch, has_workers
        )


@helper
def _run_instructions(
    instructions: Array,
    first: int,
    stop: int,
    state: StepState,
    counters: Array,
    scratch: Address,
    has_workers: bool,
) -> None:
    """Run instructions[first:stop] in order. One that `is_concurrent` is offered along with the one before it."""
    while first < stop:
        parts = instructions[first].parts
        following = first + 1
        while following < stop and instructions[following].is_concurrent:
            parts += instructions[following].parts
            following += 1
        if parts > 1 and has_workers:
            first_part = counters[PARTS_OFFERED]
            counters[OFFERED_INSTRUCTION] = first
            counters[FIRST_OFFERED_PART] = first_part
            # Only this thread offers parts. The swap is atomic so that the workers see all that was written before.
            compare_and_swap(counters, PARTS_OFFERED, first_part, first_part + parts)
            while atomic_load(counters, PARTS_DONE) < first_part + parts:
                _try_to_do_part(instructions, state, counters, scratch)
        else:
            for n in range(first, following):
                for part in range(instructions[n].parts):
                    execute(instructions[n], part, state, scratch)
        first = following


@kernel
def _work(instructions: Array, states: Array, counters: Array, scratch: Array, turn: int) -> None:
    """Spin as a worker thread, doing whatever parts are on offer, until the turn is over."""
    state = states[0]
    while atomic_load(counters, TURN) == turn:
        _try_to_do_part(instructions, state, counters, aligned_address(scratch))


@helper
def _try_to_do_part(instructions: Array, state: StepState, counters: Array, scratch: Address) -> None:
    """Claim the next part on offer, if there is one, and do it. The offer cannot change until that part is done."""
    claimed = atomic_load(counters, PARTS_CLAIMED)
    is_on_offer = claimed < atomic_load(counters, PARTS_OFFERED)
    if is_on_offer and compare_and_swap(counters, PARTS_CLAIMED, claimed, claimed + 1):
        n = counters[OFFERED_INSTRUCTION]
        part = claimed - counters[FIRST_OFFERED_PART]
        # An offer may span several concurrent instructions, so find the one that this part belongs to.
        while part >= instructions[n].parts:
            part -= instructions[n].parts
            n += 1
        execute(instructions[n], part, state, scratch)
        # Add 1 to PARTS_DONE atomically, trying again if another thread got there first.
        done = atomic_load(counters, PARTS_DONE)
        while not compare_and_swap(counters, PARTS_DONE, done, done + 1):
            done = atomic_load(counters, PARTS_DONE)
