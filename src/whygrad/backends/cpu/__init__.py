"""The operations that train and run a Transformer on a processor."""

import copy
from collections.abc import Callable
from typing import Any, Self

from whygrad.backends.cpu import (
    attention,
    dense,
    embedding,
    gating,
    muon,
    norm,
    output,
    residual,
    updates,
)
from whygrad.backends.cpu.packed import Packed, packed_from
from whygrad.backends.cpu.recording import replaying
from whygrad.backends.cpu.tiles import FLOAT32, Form
from whygrad.backends.devices import FUSED_CHAINS
from whygrad.core.arrays import Array
from whygrad.core.parameters import Parameters
from whygrad.ops import Ops

LARGE = 20_000_000  # parameters


class CpuKernels(Ops):
    """They work in float32. The factors of training's matrix products are rounded to `form`.
    With `int8`, which is not for training, those of all dense layers are."""

    fuses = FUSED_CHAINS | {
        "dense": ("linear", "relu"),
        "gated": ("swish", "multiply"),
        "attend_in_groups": ("repeat_heads", "attend", *FUSED_CHAINS["attend"]),
    }

    def __init__(self, form: Form = FLOAT32, int8: bool = False) -> None:
        self.form = form
        self.terms = int(int8)
        self.packs: dict[int, Packed] | None = {} if int8 else None  # by the identity of their weights

    def prepare(self, parameters: Parameters) -> None:
        """Large models have a few inputs that dwarf the rest, and those would all be rounded to nothing."""
        if self.terms:
            self.packs, self.terms = {}, 1 + (parameters.size > LARGE)

    def with_fixed_weights(self) -> Self:
        ops = copy.copy(self)
        ops.packs = self.packs if self.terms else {}
        return ops

    def packed_form(self, weight: Array, bias: Array) -> Packed | None:
        if self.packs is None:
            return None
        if not (ready := self.packs.get(id(weight))) or ready.weight is not weight:
            ready = self.packs[id(weight)] = packed_from(weight, bias, self.terms)
        return ready

    def is_ours(self, name: str) -> bool:
        return getattr(type(self), name) is getattr(CpuKernels, name)

    def many_streams(self, write: Callable[..., Any], longest: int) -> Callable[..., Any]:
        return replaying(self, write, longest, 1, to_logits=False)

    def one_stream(self, write: Callable[..., Any], longest: int, threads: int) -> Callable[..., Any]:
        return replaying(self, write, longest, threads, to_logits=True)

    linear = dense.linear
    embed = staticmethod(embedding.embed)
    sinusoids = staticmethod(embedding.sinusoids)
    look_up = staticmethod(embedding.look_up)
    rotate = staticmethod(embedding.rotate)
    layer_norm = staticmethod(norm.layer_norm)
    rms_norm = staticmethod(norm.rms_norm)
    gelu_tanh = staticmethod(gating.gelu_tanh)
    dropout = staticmethod(residual.dropout)

    dense = dense.dense
    residual = residual.residual
    gated = gating.gated
    attend = attend_in_groups = attention.attend
    output_loss = output.output_loss

    target_scores = output.target_scores
    best_tokens = output.best_tokens
    blend = staticmethod(updates.blend)
    adam = staticmethod(updates.adam)
    muon = muon.muon
