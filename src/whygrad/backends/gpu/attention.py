"""This module has the GPU's version of multi-head attention, `ops.attention.attend`. It works by sequence packing.

A batch arrives as [T, D], for T tokens with no padding, and a `Sentences` says which rows make up each sentence. A
batched matrix product needs pieces of one size, but padding every sentence to the longest would make one long sentence
slow the whole batch down. Instead, as many sentences as fit share a *tile* of L *slots*, a slot for each token, where L
is a little more than the longest sentence. A block-diagonal mask keeps them from seeing each other. The usual formulas
then run on [tiles, H, L, d], for H heads of width d. `ops` is the GPU back end.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from whygrad.core.arrays import Backward
from whygrad.core.sentences import Sentences
from whygrad.ops import Ops
from whygrad.ops.activations import softmax
from whygrad.ops.attention import compare, mask, mix

TILE_MULTIPLE = 8  # A GPU's tensor cores work on sizes that are multiples of this.
CACHED_TILINGS = 2  # A decoder's layers alternate between self-attention and cross-attention.


class TileLayout:
    """A layout says where the queries, or the keys, lie in the tiles, and moves them there and back."""

    def __init__(self, ops: Ops, sentences: Sentences, first_sentences: np.ndarray, heads: int) -> None:
        """`sentences` are NumPy arrays, on the host, and `first_sentences` holds the first sentence of each tile."""
        self.heads = heads
        self.tile_length = _choose_tile_length(sentences)
        lengths = sentences.lengths

        # [T] each: a token's sentence and its position there, and its tile and its slot there.
        sentence, position = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
        tile = np.searchsorted(first_sentences, sentence, side="right") - 1
        first_tokens = (np.cumsum(lengths) - lengths)[first_sentences]
        slot = np.arange(len(sentence)) - first_tokens[tile]

        # [tiles, L] each, and 0 in an empty slot. They are stacked so that one copy takes them to the device.
        by_slot = np.zeros((3, len(first_sentences), self.tile_length), np.int64)
        by_slot[0, tile, slot] = sentences.rows[sentence, position]  # the token's row in the batch
        by_slot[1, tile, slot] = sentence + 1  # counted from 1, since 0 means an empty slot
        by_slot[2, tile, slot] = lengths[sentence] - position  # the distance to the sentence's end
        rows, self.sentence_numbers, self.distances_to_end = ops.from_host(by_slot)

        # The indices for `to_tiles` and `to_rows`. Both index a matrix that has a row for each head of each token.
        head = torch.arange(heads, device=rows.device)
        self.tile_indices = (rows[:, None, :] * heads + head[:, None]).view(-1)
        in_first_head = ops.from_host(tile * heads * self.tile_length + slot)
        self.row_indices = (in_first_head[:, None] + head * self.tile_length).view(-1)

    def to_tiles(self, x: Tensor) -> Tensor:
        """Gather [T, D] into [tiles, H, L, d]."""
        d = x.shape[1] // self.heads
        return x.reshape(-1, d).index_select(0, self.tile_indices).view(-1, self.heads, self.tile_length, d)

    def to_rows(self, x: Tensor) -> Tensor:
        """Gather [tiles, H, L, d] back into [T, D]."""
        d = x.shape[3]
        return x.reshape(-1, d).index_select(0, self.row_indices).view(-1, self.heads * d)


class Tiling(NamedTuple):
    """A tiling holds the layouts and the mask for a call of `attend`. It is cached by its first four fields."""

    queries: Sentences
    keys: Sentences
    heads: int
    causal: bool
    query_layout: TileLayout
    key_layout: TileLayout
    allowed: Tensor  # [tiles, 1, L, L]: whether a query may look at a key


def attend(
    ops: Ops,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    queries: Sentences,
    keys: Sentences,
    heads: int,
    causal: bool,
) -> tuple[Tensor, Backward]:
    """Return softmax(q kᵀ / √d) v for each head, where a query sees only the keys of its own sentence."""
    tiling = _find_tiling(ops, queries, keys, heads, causal)
    query_layout = tiling.query_layout
    key_layout = tiling.key_layout
    q_tiles = query_layout.to_tiles(q.to(ops.dtype))
    k_tiles = key_layout.to_tiles(k.to(ops.dtype))
    v_tiles = key_layout.to_tiles(v.to(ops.dtype))
    scores, scores_backward = compare(q_tiles, k_tiles)  # [tiles, H, L, L]
    masked, mask_backward = mask(scores, tiling.allowed)
    weights, softmax_backward = softmax(masked)
    mixed, mix_backward = mix(weights, v_tiles)

    def backward(dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dweights, dv_tiles = mix_backward(query_layout.to_tiles(dy.to(ops.dtype)))
        dq_tiles, dk_tiles = scores_backward(mask_backward(softmax_backward(dweights)))
        return query_layout.to_rows(dq_tiles), key_layout.to_rows(dk_tiles), key_layout.to_rows(dv_tiles)

    return query_layout.to_rows(mixed), backward


def _find_tiling(ops: Ops, queries: Sentences, keys: Sentences, heads: int, causal: bool) -> Tiling:
    """Return the tiling that an earlier layer made for these very sentences, or else make one and keep it."""
    for tiling in ops.tilings:
        if (
            tiling.queries is queries
            and tiling.keys is keys
            and (tiling.heads, tiling.causal) == (heads, causal)
        ):
            return tiling
    tiling = _make_tiling(ops, queries, keys, heads, causal)
    ops.tilings.insert(0, tiling)
    del ops.tilings[CACHED_TILINGS:]
    return tiling


def _make_tiling(ops: Ops, queries: Sentences, keys: Sentences, heads: int, causal: bool) -> Tiling:
    """Lay the tiles out from the host's copy of the lengths, so that no size has to be fetched from the GPU."""
    host_queries = ops.to_host(queries)
    host_keys = ops.to_host(keys)
    first_sentences = _fill_tiles(host_queries, host_keys)
    query_layout = TileLayout(ops, host_queries, first_sentences, heads)
    key_layout = TileLayout(ops, host_keys, first_sentences, heads)
    # Empty slots share the sentence number 0, and every tile has at least one. So an empty query slot attends only to
    # empty key slots: its softmax is defined, and it changes no real token's gradient.
    allowed = query_layout.sentence_numbers[:, :, None] == key_layout.sentence_numbers[:, None, :]
    if causal:  # Positions are counted from the end, since with a KV cache a text has more keys than queries.
        allowed &= key_layout.distances_to_end[:, None, :] >= query_layout.distances_to_end[:, :, None]
    return Tiling(queries, keys, heads, causal, query_layout, key_layout, allowed[:, None])


def _fill_tiles(queries: Sentences, keys: Sentences) -> np.ndarray:
    """Fill each tile while both queries and keys fit, and return the index of each tile's first sentence."""
    next_first = np.minimum(_find_tile_ends(queries), _find_tile_ends(keys)).tolist()
    first_sentences = [0]
    while next_first[first_sentences[-1]] < len(next_first):
        first_sentences.append(next_first[first_sentences[-1]])
    return np.array(first_sentences)


def _find_tile_ends(sentences: Sentences) -> np.ndarray:
    """Return, for a tile that began with each sentence, the first sentence that would not fit into it.

    A sentence that would fill the tile's last slot does not fit, because one slot must stay empty.
    """
    ends = np.cumsum(sentences.lengths)
    starts = ends - sentences.lengths
    return np.searchsorted(ends, starts + _choose_tile_length(sentences))


def _choose_tile_length(sentences: Sentences) -> int:
    """Leave room for the longest sentence and one empty slot."""
    return (int(sentences.lengths.max()) // TILE_MULTIPLE + 1) * TILE_MULTIPLE
