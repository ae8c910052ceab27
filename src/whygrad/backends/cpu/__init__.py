"""This package is the CPU back end: Numba kernels that stand in for the reference operations in `whygrad.ops`.

Each stand-in has the signature of its reference, works in float32, and is tested against it. Much of the speed comes
from kernel fusion: a chain of operations is done in one pass, while its numbers are still in the cache.

    Stand-ins          dense, norm, residual, gating, embedding, output, updates, muon,
                       attention (with short_attention and long_attention)
    Matrix products    gemm and prepacked, built on packing, microkernel, amx, formats, int16 and blas
    Decoding           recording, instructions and replay
    A small MLP        mlp, which runs whole epochs in one call
    Tools              compile, codegen, memory, simd, fast_math and processor
"""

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
from whygrad.backends.cpu.formats import FLOAT32, NumberFormat
from whygrad.backends.cpu.prepacked import PackedLayer, pack_layer
from whygrad.backends.cpu.recording import ReplayedStep
from whygrad.backends.devices import FUSED_CHAINS
from whygrad.core.arrays import Array
from whygrad.core.parameters import Parameters
from whygrad.ops import Ops

# Larger models have outliers: a few inputs that dwarf the rest, which one term of int8 would all round to nothing.
MAX_PARAMETERS_FOR_ONE_INT8_TERM = 20_000_000


class CpuKernels(Ops):
    """These are the reference operations, with each one that has a kernel replaced by it.

    The factors of training's matrix products are rounded to `number_format`. With `int8`, which is only for
    inference, the weights and the inputs of all dense layers are quantised, as `prepacked.py` describes.
    """

    fuses = FUSED_CHAINS | {
        "dense": ("linear", "relu"),
        "gated": ("swish", "multiply"),
        "attend_in_groups": ("repeat_heads", "attend", *FUSED_CHAINS["attend"]),
    }

    def __init__(self, number_format: NumberFormat = FLOAT32, int8: bool = False) -> None:
        self.number_format = number_format
        self.int8_terms = 1 if int8 else 0  # rows of int8 for each row of inputs
        # By the `id` of their weights. It is None if the weights may change, and so are not worth packing.
        self.packed_layers: dict[int, PackedLayer] | None = {} if int8 else None

    def prepare(self, parameters: Parameters) -> None:
        """In int8, drop the layers that were packed from earlier weights, and suit the precision to the model."""
        if self.int8_terms:
            self.packed_layers = {}
            self.int8_terms = 2 if parameters.size > MAX_PARAMETERS_FOR_ONE_INT8_TERM else 1

    def with_fixed_weights(self) -> Self:
        """Return a copy that packs each dense layer on its first use, and keeps it."""
        ops = copy.copy(self)
        if not self.int8_terms:
            ops.packed_layers = {}
        return ops

    def packed_form(self, weight: Array, bias: Array) -> PackedLayer | None:
        """Return a dense layer packed for inference, or None if its weights may still change."""
        if self.packed_layers is None:
            return None
        layer = self.packed_layers.get(id(weight))
        if layer is None or layer.weight is not weight:
            layer = pack_layer(weight, bias, self.int8_terms)
            self.packed_layers[id(weight)] = layer
        return layer

    def is_ours(self, name: str) -> bool:
        """Return whether an operation is still this class's own, and neither a user's nor a subclass's."""
        return name not in self.overridden and getattr(type(self), name) is getattr(CpuKernels, name)

    def many_streams(self, step: Callable[..., Any], longest: int) -> Callable[..., Any]:
        """Return a decoding step for a beam search, which is recorded once and then replayed."""
        return ReplayedStep(self, step, longest, threads=1, returns_logits=False)

    def one_stream(self, step: Callable[..., Any], longest: int, threads: int) -> Callable[..., Any]:
        """Return a decoding step for a single text, which is recorded once and then replayed on several threads."""
        return ReplayedStep(self, step, longest, threads, returns_logits=True)

    # These take no `ops`.
    embed = staticmethod(embedding.embed)
    sinusoids = staticmethod(embedding.sinusoids)
    look_up = staticmethod(embedding.look_up)
    rotate = staticmethod(embedding.rotate)
    layer_norm = staticmethod(norm.layer_norm)
    rms_norm = staticmethod(norm.rms_norm)
    gelu_tanh = staticmethod(gating.gelu_tanh)
    dropout = staticmethod(residual.dropout)
    blend = staticmethod(updates.blend)
    adam = staticmethod(updates.adam)

    # These are methods: their first argument, `ops`, is this object.
    linear = dense.linear
    dense = dense.dense
    residual = residual.residual
    gated = gating.gated
    attend = attention.attend
    attend_in_groups = attention.attend
    output_loss = output.output_loss
    target_scores = output.target_scores
    best_tokens = output.best_tokens
    muon = muon.muon
