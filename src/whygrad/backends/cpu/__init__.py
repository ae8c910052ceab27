"""This package is the CPU back end: Numba kernels that stand in for the reference operations in `whygrad.ops`.

The *reference* is the plain NumPy version of an operation, such as `linear` or `attend`. Each *stand-in* has the
signature of its reference, works in float32, and is tested against it. Much of the speed comes from kernel fusion: a
chain of operations is done in one pass, while its numbers are still in the cache. To *pack* weights is to copy them
into the order in which a matrix product reads them. The files are:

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

# In int8, a row of inputs is one *term* (a row of int8), or two, where the second holds the first's rounding error.
# Larger models get two terms, because they have outliers: a few huge inputs, beside which the rest would round to zero.
MAX_PARAMETERS_FOR_ONE_INT8_TERM = 20_000_000


class CpuKernels(Ops):
    """These are the reference operations, with each one that has a kernel replaced by it.

    The factors of training's matrix products are rounded to `number_format`. With `int8`, which is only for
    inference, the weights and the inputs of all dense layers are quantised, as `prepacked.py` describes.
    """

    # For each fused kernel, the operations whose work it does without calling them.
    fuses = FUSED_CHAINS | {
        "dense": ("linear", "relu"),
        "gated": ("swish", "multiply"),
        "attend_in_groups": ("repeat_heads", "attend", *FUSED_CHAINS["attend"]),
    }

    def __init__(self, number_format: NumberFormat = FLOAT32, int8: bool = False) -> None:
        self.number_format = number_format
        self.int8_terms = 1 if int8 else 0  # 0 means float32
        # Packed layers by the `id` of their weights, or None if the weights may change, and so are not worth packing.
        self.packed_layers: dict[int, PackedLayer] | None = {} if int8 else None

    def prepare(self, parameters: Parameters) -> None:
        """In int8, drop the layers that were packed from earlier weights, and choose the terms by the model's size."""
        if self.int8_terms:
            self.packed_layers = {}
            self.int8_terms = 2 if parameters.size > MAX_PARAMETERS_FOR_ONE_INT8_TERM else 1

    def with_fixed_weights(self) -> Self:
        """Return a copy for inference, which packs each dense layer on its first use, and keeps the packed form."""
        ops = copy.copy(self)
        if not self.int8_terms:  # In int8 there is such a cache already, and the copy shares it.
            ops.packed_layers = {}
        return ops

    def packed_form(self, weight: Array, bias: Array) -> PackedLayer | None:
        """Return a dense layer packed for inference, or None if its weights may still change."""
        if self.packed_layers is None:
            return None
        layer = self.packed_layers.get(id(weight))
        if layer is None or layer.weight is not weight:  # An `id` alone does not prove that it is this array.
            layer = pack_layer(weight, bias, self.int8_terms)
            self.packed_layers[id(weight)] = layer
        return layer

    def is_ours(self, name: str) -> bool:
        """Return whether an operation is still this class's own, and neither a user's nor a subclass's."""
        return name not in self.overridden and getattr(type(self), name) is getattr(CpuKernels, name)

    def wrap_batch_step(self, step: Callable[..., Any], longest: int) -> Callable[..., Any]:
        """Speed up a beam search's decoding step, by recording and replaying it, for up to `longest` tokens."""
        return ReplayedStep(self, step, longest, threads=1, returns_logits=False)

    def wrap_single_step(self, step: Callable[..., Any], longest: int, threads: int) -> Callable[..., Any]:
        """Speed up a single text's decoding step likewise, on several threads. The result returns the next logits."""
        return ReplayedStep(self, step, longest, threads, returns_logits=True)

    # These are plain functions, which need no access to this object.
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
    attend_in_groups = attention.attend  # The same kernels handle grouped-query attention.
    output_loss = output.output_loss
    target_scores = output.target_scores
    best_tokens = output.best_tokens
    muon = muon.muon
