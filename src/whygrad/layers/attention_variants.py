"""This module holds the kinds of self-attention that came after the plain one in `sublayers.py`.

Each changes only how queries, keys and values are combined: Llama's grouped-query attention and rotary positions,
and T5's relative position bias. `self_attention_for` picks the kind that a model's `shape`, its
settings, asks for.

Each `attend` method returns its output and a backward function. Its `sentences` says which rows of q make up which
sentence, and `seen` says the same of the keys and values. The two differ only in decoding, where `with_earlier_tokens`
adds the KV cache's rows to k and v. `run.ops` holds the operations, and `.at(name)` only names a step for explanations.
"""

from collections.abc import Sequence

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import zeros
from whygrad.core.parameters import Parameter, Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.layers.architecture import LayerSettings
from whygrad.layers.sublayers import SelfAttention


class GroupedQueryAttention(SelfAttention):
    """Several heads of queries share one head of keys and values, which makes the KV cache smaller."""

    def attend(
        self, q: Array, k: Array, v: Array, sentences: Sentences, seen: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        if self.key_heads == self.heads:  # Groups of one are plain attention.
            return super().attend(q, k, v, sentences, seen, run)
        k, v = self.with_earlier_tokens(k, v, run)
        return run.ops.at(self.name).attend_in_groups(q, k, v, sentences, seen, self.heads, self.causal)


class RotaryAttention(GroupedQueryAttention):
    """Rotary positions (RoPE): queries and keys are rotated by their positions, so a score depends on distance."""

    def attend(
        self, q: Array, k: Array, v: Array, sentences: Sentences, seen: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        """Rotate first, so that the KV cache holds keys that have been rotated already."""
        q, rotate_q_backward = self._rotate("query_turned", q, sentences, run)
        k, rotate_k_backward = self._rotate("key_turned", k, sentences, run)
        y, attend_backward = super().attend(q, k, v, sentences, seen, run)

        def backward(dy: Array) -> tuple[Array, Array, Array]:
            dq, dk, dv = attend_backward(dy)
            return rotate_q_backward(dq), rotate_k_backward(dk), dv

        return y, backward

    def _rotate(self, name: str, x: Array, sentences: Sentences, run: Run) -> tuple[Array, Backward]:
        ops = run.ops.at(f"{self.name}.{name}")
        return ops.rotate(x, sentences.positions, self.shape.width_of_head, self.shape.rotary_base)


class RelativeBiasAttention(SelfAttention):
    """T5's relative position bias: each score gets a learned bias for how far apart its two tokens are."""

    table: Parameter  # [ranges of distance, H], which `share_distance_table` sets

    def attend(
        self, q: Array, k: Array, v: Array, sentences: Sentences, seen: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        k, v = self.with_earlier_tokens(k, v, run)
        ops = run.ops.at(self.name)
        y, attend_backward = ops.attend_by_distance(q, k, v, self.table.value, sentences, seen, self.causal)

        def backward(dy: Array) -> tuple[Array, Array, Array]:
            return attend_backward(dy, run.gradient(self.table))

        return y, backward


def self_attention_for(
    parameters: Parameters, name: str, shape: LayerSettings, causal: bool
) -> SelfAttention:
    """Make the kind of self-attention that the shape asks for."""
    if shape.distances:  # the number of ranges of distance that have a bias
        return RelativeBiasAttention(parameters, name, shape, causal)
    if shape.rotary_base:
        return RotaryAttention(parameters, name, shape, causal)
    if shape.key_heads:
        return GroupedQueryAttention(parameters, name, shape, causal)
    return SelfAttention(parameters, name, shape, causal)


def share_distance_table(parameters: Parameters, stack: str, attentions: Sequence[SelfAttention]) -> None:
    """Give the attentions of one `stack`, the encoder or the decoder, a shared table of biases if they need one."""
    biased = [attention for attention in attentions if isinstance(attention, RelativeBiasAttention)]
    if not biased:
        return
    shape = biased[0].shape
    table = parameters.add(f"{stack}.distances", (shape.distances, shape.heads), zeros)
    for attention in biased:
        attention.table = table
