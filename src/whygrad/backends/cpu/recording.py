"""This module records a decoding step once so that it can be replayed, as a CUDA graph is captured on a GPU.

Writing a token takes the same few hundred operations every time, and calling them from Python takes longer than most
of them do. So the model is run once with a `Recorder`, whose operations only note what they are asked. The notes are
assembled into the instructions that `instructions.py` defines, and `replay.py` runs those for every token. A model that
uses an operation that has no instruction, or a user's own operation, is not recorded, and runs as usual.

A *step* runs the model on the newest tokens of each text that is being written. A `Sentences` says which rows belong to
which text. The KV cache has a *slot* for the keys and one for the values of each layer. A dense layer's neurons are
worked out in *panels* of `PANEL_WIDTH`, and its weights may have been *packed* (reordered, and perhaps rounded to int8)
beforehand.

For example, when the model calls `ops.add(x, other)`, the recorder appends `Call(Opcode.ADD, x=x, a=other, …)` and
returns a `Placeholder`. `assemble` later gives each placeholder a buffer, and writes its address into the instruction.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from whygrad.backends.cpu import embedding
from whygrad.backends.cpu.instructions import INSTRUCTION, Opcode
from whygrad.backends.cpu.memory import Address, ceil_div
from whygrad.backends.cpu.microkernel import PANEL_WIDTH
from whygrad.backends.cpu.prepacked import BLOCK_ROWS, empty_aligned
from whygrad.backends.cpu.replay import Player, Program
from whygrad.core.arrays import Array
from whygrad.core.operation import Operations
from whygrad.core.run import Noise, Run
from whygrad.core.sentences import Sentences
from whygrad.ops import WITH_BACKWARD, Ops
from whygrad.ops.norm import EPSILON


class Unrecordable(Exception):
    """The model has asked for an operation that has no instruction."""


class Placeholder(NamedTuple):
    """While a step is recorded, this stands for the array that an instruction will make."""

    producer: int  # that instruction's index
    shape: tuple[int, int]


class CacheSlot(NamedTuple):
    """While a step is recorded, this stands for one layer's keys, or its values, in the KV cache."""

    slot: int
    shape: tuple[int, int]


# What a recorded operation returns. It has no backward pass.
Recorded = tuple[Placeholder, None]


@dataclass
class Call:
    """A call is an instruction whose operands are still placeholders and arrays. Its fields are `INSTRUCTION`'s."""

    opcode: Opcode
    width: int  # the width of its result, or 0 if it only writes elsewhere, as to the KV cache
    x: Placeholder | int = 0  # the input. In any field, 0 is the value for "not used".
    a: Placeholder | np.ndarray | int = 0  # a second input, a table, weights, a gain, or the keys
    b: np.ndarray | int = 0  # a bias, or the values
    sources: np.ndarray | int = 0  # for each source sentence, how many keys it has, and then their rows
    source_columns: int = 0  # that table's width
    input_width: int = 0  # the width of x; or in attention, of the keys; or in RoPE, of a head
    count: int = 0  # attention's heads, a slot of the KV cache, or the rows of int8 for each row of x
    scalar: float = 0.0  # a factor, a norm's ε, or a dense layer's least output: 0 for ReLU, or else −∞
    parts: int = 1  # how many pieces of work it has for threads to share
    is_concurrent: bool = False  # whether it need not wait for the call before it

    def producers(self) -> set[int]:
        """Return the indices of the calls whose results this one reads."""
        return {operand.producer for operand in (self.x, self.a) if isinstance(operand, Placeholder)}


@dataclass
class Recorder(Operations):
    """These operations do no arithmetic. Each notes its call, and returns a placeholder for its result.

    The model calls them in place of the real operations, whose names and arguments they have, needed here or not.
    """

    kernels: Ops  # the `CpuKernels` that would otherwise do the work
    max_tokens: int  # the most tokens that a text may have
    # Two of the step's arguments, which are recognised by identity when the model passes them on.
    ids: Array  # the new tokens
    seen: Sentences  # the rows of the KV cache that make up each text
    calls: list[Call] = field(default_factory=list)
    cache_slots: int = 0

    def __getattribute__(self, name: str) -> Any:
        """Refuse an operation that the user has replaced, since its instruction would run the built-in one."""
        # `WITH_BACKWARD` names the operations that a model is built from.
        if name in WITH_BACKWARD and not self.kernels.is_ours(name):
            raise Unrecordable
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> NoReturn:
        """Refuse any operation that is not defined below."""
        raise Unrecordable

    def _note(self, call: Call) -> Recorded:
        """Keep a call, and return a placeholder for its result. Only the width matters, so it is given one row."""
        self.calls.append(call)
        return Placeholder(len(self.calls) - 1, (1, call.width)), None

    def look_up(self, ids: Array, table: Array, factor: float = 1.0) -> Recorded:
        # A step looks up only two things: its new tokens, and their positions.
        opcode = Opcode.LOOK_UP_TOKEN if ids is self.ids else Opcode.LOOK_UP_POSITION
        return self._note(Call(opcode, table.shape[1], a=table, scalar=factor))

    def embed(self, ids: Array, table: Array) -> Recorded:
        return self.look_up(ids, table, math.sqrt(table.shape[1]))

    def sinusoids(self, positions: Array, width: int, layout: str, dtype: DTypeLike) -> Recorded:
        return self.look_up(positions, embedding.sinusoid_table(self.max_tokens, width, layout))

    def rotate(self, x: Placeholder, positions: Array, head_width: int, base: float) -> Recorded:
        table = embedding.rope_table(self.max_tokens, head_width, base)
        return self._note(Call(Opcode.ROTATE, x.shape[1], x, a=table, input_width=head_width))

    def add(self, x: Placeholder, other: Placeholder) -> Recorded:
        return self._note(Call(Opcode.ADD, x.shape[1], x, a=other))

    def residual(self, skip: Placeholder, branch: Placeholder, noise: Noise) -> Recorded:
        return self.add(skip, branch)  # Decoding has no dropout.

    def layer_norm(self, x: Placeholder, gain: Array, bias: Array, epsilon: float = EPSILON) -> Recorded:
        return self._note(Call(Opcode.LAYER_NORM, x.shape[1], x, a=gain, b=bias, scalar=epsilon))

    def rms_norm(self, x: Placeholder, gain: Array, epsilon: float = EPSILON) -> Recorded:
        return self._note(Call(Opcode.RMS_NORM, x.shape[1], x, a=gain, scalar=epsilon))

    def gelu_tanh(self, z: Placeholder) -> Recorded:
        return self._note(Call(Opcode.GELU, z.shape[1], z))

    def gated(self, z: Placeholder, x: Placeholder, activation: str) -> Recorded:
        if activation != "swish":
            raise Unrecordable
        return self._note(Call(Opcode.SWIGLU, z.shape[1], z, a=x))

    def dense(self, x: Placeholder, weight: Array, bias: Array, activation: str) -> Recorded:
        """Note a dense layer, with a part for each panel of neurons. Only a ReLU is fused into it."""
        if activation not in ("linear", "relu"):
            z, _ = self.dense(x, weight, bias, activation="linear")
            return getattr(self, activation.replace("-", "_"))(z)  # "gelu-tanh" calls `self.gelu_tanh`.
        # Layers that read the same rows, as the queries', keys' and values' do, can run concurrently.
        previous = self.calls[-1]
        shares_input = previous.opcode in (Opcode.DENSE, Opcode.PACKED_DENSE) and previous.x == x
        call = Call(
            Opcode.DENSE,
            len(weight),
            x,
            input_width=x.shape[1],
            scalar=0.0 if activation == "relu" else -np.inf,
            parts=ceil_div(len(weight), PANEL_WIDTH),
            is_concurrent=shares_input,
        )
        layer = self.kernels.packed_form(weight, bias)
        if layer is None:  # These weights have not been packed.
            call.a = weight
            call.b = bias
        else:
            call.opcode = Opcode.PACKED_DENSE
            call.a = layer.panels
            # This is 0 for float32. Otherwise each row of x becomes 1 row of int8, or 2 for more precision.
            call.count = layer.int8_terms
            # In int8, x is quantised first, unless the layer before has just done so for the same x.
            if layer.int8_terms and not shares_input:
                self._note(
                    Call(Opcode.QUANTISE, width=0, x=x, input_width=x.shape[1], count=layer.int8_terms)
                )
        return self._note(call)

    def attend(
        self,
        q: Placeholder,
        k: CacheSlot | Array,
        v: CacheSlot | Array,
        queries: Sentences,
        keys: Sentences,
        heads: int,
        causal: bool,
    ) -> Recorded:
        """Note self-attention on the KV cache, or cross-attention on the source's keys and values."""
        call = Call(Opcode.SELF_ATTEND, q.shape[1], q, input_width=k.shape[1], count=heads)
        if keys is self.seen:  # The keys are the text's own, so this is self-attention.
            call.a = k.slot
            call.b = v.slot
        else:
            # In the first step, which is the one that is recorded, `keys` has each source once, in order.
            call.opcode = Opcode.CROSS_ATTEND
            call.a = np.asarray(k)
            call.b = np.asarray(v)
            call.sources = np.column_stack([keys.lengths, keys.rows])
            call.source_columns = call.sources.shape[1]
        return self._note(call)

    attend_in_groups = attend  # The same instruction serves grouped-query attention.

    def append_to_cache(self, rows: Placeholder) -> CacheSlot:
        """Note that a layer's new keys or values go into the next slot of the KV cache."""
        slot = self.cache_slots
        self.cache_slots += 1
        self._note(Call(Opcode.APPEND_TO_CACHE, width=0, x=rows, input_width=rows.shape[1], count=slot))
        return CacheSlot(slot, rows.shape)

    def mark_output(self, hidden: Placeholder) -> None:
        """Note that this is the model's last hidden state, which the step returns."""
        self._note(Call(Opcode.OUTPUT, width=0, x=hidden, input_width=hidden.shape[1]))


@dataclass
class _RecordingRun(Run):
    """A run is the context that a model is called with. Its `ops` here is the `Recorder`.

    A model calls `remember` to add a layer's new keys or values to the KV cache.
    """

    def remember(self, name: str, rows: Array) -> Array:
        return self.ops.append_to_cache(rows)


def assemble(calls: list[Call]) -> tuple[Array, list[Array]]:
    """Turn calls into instructions. Return the instructions, and the arrays that they point into."""
    outputs, arrays = _allocate_outputs(calls)
    instructions = np.zeros(len(calls), INSTRUCTION)
    instructions["y"] = outputs
    for n, call in enumerate(calls):
        for name, operand in vars(call).items():
            if isinstance(operand, Placeholder):
                operand = outputs[operand.producer]
            elif isinstance(operand, np.ndarray):
                array = np.ascontiguousarray(operand, np.float32 if operand.dtype.kind == "f" else None)
                arrays.append(array)
                operand = array.ctypes.data
            if operand:  # An unused field is 0, which the instruction holds already.
                instructions[name][n] = operand
    return instructions, arrays


def _allocate_outputs(calls: list[Call]) -> tuple[list[Address], list[Array]]:
    """Return the address of each call's result, and the buffers at those addresses.

    A buffer is used again as soon as its last reader is done, so that few are needed, and they stay in the cache.
    """
    last_reader = {}
    for n, call in enumerate(calls):
        for producer in call.producers():
            last_reader[producer] = n

    outputs: list[Address] = []
    buffers = []
    free_by_width: dict[int, list[Address]] = defaultdict(list)
    for n, call in enumerate(calls):
        if free_by_width[call.width]:
            outputs.append(free_by_width[call.width].pop())
        else:
            # Tokens are replayed `BLOCK_ROWS` at a time. A result that no call reads is never written here.
            rows = BLOCK_ROWS if n in last_reader else 1
            buffers.append(empty_aligned(rows * call.width))
            outputs.append(buffers[-1].ctypes.data)
        for producer in call.producers():
            if last_reader[producer] == n:
                free_by_width[calls[producer].width].append(outputs[producer])
    return outputs, buffers


class ReplayedStep:
    """This stands in for a model's decoding step. It records the step on the first call, and replays it on each.

    The step takes the arguments of `__call__`, and returns the last hidden state of each new token, and the output
    layer's weights and bias. Calling this object returns the same three. With `returns_logits`, it returns the last
    token's logits instead.
    """

    def __init__(
        self, kernels: Ops, step: Callable[..., Any], max_tokens: int, threads: int, returns_logits: bool
    ) -> None:
        self.kernels = kernels
        self.step = step
        self.max_tokens = max_tokens
        self.threads = threads
        self.returns_logits = returns_logits
        self.is_recordable = True  # until it proves otherwise
        self.player: Player | None = None
        self.output_layer: tuple[Array, ...] = ()

    def __call__(self, ids: Array, newest: Sentences, seen: Sentences, source_ids: Array, run: Any) -> Any:
        """Decode one step for the new tokens `ids`.

        `newest` gives each token's text and position, `source_ids` the index of the source sentence that it translates,
        and `seen` the rows of the KV cache that make up each text. `run` is the context that the model is called with,
        which holds the caller's KV cache. A replay keeps its own cache, and reads only `run.used`, the rows filled so
        far, and `run.room`, the rows that will be needed in the end.
        """
        if self.player is None and self.is_recordable:
            try:
                self.player = self._record(ids, newest, seen, source_ids)
            except Unrecordable:
                self.is_recordable = False

        if self.player is not None:
            result = self.player.play(ids, newest, seen, source_ids, run.used, run.room)
            return result if self.returns_logits else (result, *self.output_layer)

        hidden, weight, bias = self.step(ids, newest, seen, source_ids, run)
        if self.returns_logits:
            logits, _ = self.kernels.linear(hidden[-1:], weight, bias)
            return logits[0]
        return hidden, weight, bias

    def _record(self, ids: Array, newest: Sentences, seen: Sentences, source_ids: Array) -> Player:
        """Run the step with a recorder, and return a player for what that has noted."""
        recorder = Recorder(self.kernels, self.max_tokens, ids, seen)
        hidden, weight, bias = self.step(ids, newest, seen, source_ids, _RecordingRun(recorder))
        self.output_layer = (weight, bias)
        recorder.mark_output(hidden)
        body_length = len(recorder.calls)  # The calls so far run for every token, and any more for the last.
        if self.returns_logits:
            recorder.dense(hidden, weight, bias, activation="linear")
        instructions, arrays = assemble(recorder.calls)
        program = Program(instructions, body_length, recorder.cache_slots, arrays)
        return Player(program, self.max_tokens, self.threads)
