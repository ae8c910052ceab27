"""The same Transformer in careful PyTorch: what whygrad's training is measured against.

It has batches bucketed by length, one product for Q, K and V, SDPA, the loss on real tokens only,
and dropout at whygrad's sites alone: the embeddings and each sub-layer's output.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from whygrad.layers.architecture import Architecture
from whygrad.ops.embedding import sinusoids
from whygrad.tasks.translation.batches import Side, Tokenized
from whygrad.text.tokenizers import PAD, START

# Sources, their mask, the decoder's inputs, the flat places of the real targets, and those targets.
Padded = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


class Attention(nn.Module):
    def __init__(self, shape: Architecture, cross: bool = False) -> None:
        super().__init__()
        self.heads = shape.heads
        self.user_ops = nn.Linear(shape.width, (1 if cross else 3) * shape.width)
        self.other = nn.Linear(shape.width, 2 * shape.width) if cross else None
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor | None = None, memory: Tensor | None = None) -> Tensor:
        parts = (
            (self.user_ops(x), *self.other(memory).chunk(2, -1))
            if self.other
            else self.user_ops(x).chunk(3, -1)
        )
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, attn_mask=mask, is_causal=mask is None)
        return self.output(mixed.transpose(1, 2).flatten(2))


class Sublayer(nn.Module):
    def __init__(self, branch: nn.Module, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.branch, self.norm, self.dropout = branch, nn.LayerNorm(shape.width), nn.Dropout(dropout)
        self.norm_first = shape.norm == "before"

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        if self.norm_first:
            return x + self.dropout(self.branch(self.norm(x), *others))
        return self.norm(x + self.dropout(self.branch(x, *others)))


class Layer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float, decodes: bool) -> None:
        super().__init__()
        dense = nn.Linear(shape.width, shape.ffn), nn.ReLU(inplace=True), nn.Linear(shape.ffn, shape.width)
        self.attention = Sublayer(Attention(shape), shape, dropout)
        self.cross_attention = Sublayer(Attention(shape, cross=True), shape, dropout) if decodes else None
        self.feed_forward = Sublayer(nn.Sequential(*dense), shape, dropout)

    def forward(self, x: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        if memory is None:
            return self.feed_forward(self.attention(x, mask))
        return self.feed_forward(self.cross_attention(self.attention(x), mask, memory))


class Peer(nn.Module):
    varies_in_shape = True

    def __init__(self, shape: Architecture, dropout: float = 0.1, smoothing: float = 0.1) -> None:
        super().__init__()
        self.table = nn.Embedding(shape.target_vocabulary, shape.width)
        nn.init.normal_(self.table.weight, std=shape.width**-0.5)
        self.bias = nn.Parameter(torch.zeros(shape.target_vocabulary))
        self.encoders, kinds = (
            shape.encoder_layers,
            [False] * shape.encoder_layers + [True] * shape.decoder_layers,
        )
        self.layers = nn.ModuleList(Layer(shape, dropout, decodes) for decodes in kinds)
        last = nn.LayerNorm if shape.norm == "before" else nn.Identity
        self.encoder_norm, self.decoder_norm = last(shape.width), last(shape.width)
        self.dropout, self.smoothing = nn.Dropout(dropout), smoothing
        places, _ = sinusoids(np.arange(4096), shape.width, shape.sinusoids, np.float32)
        self.register_buffer("places", torch.from_numpy(places))

    def embed(self, ids: Tensor) -> Tensor:
        return self.dropout(self.table(ids) * math.sqrt(self.places.shape[1])) + self.places[: ids.shape[1]]

    def forward(self, source: Tensor, mask: Tensor, inputs: Tensor, real: Tensor, targets: Tensor) -> Tensor:
        x = self.embed(source)
        for layer in self.layers[: self.encoders]:
            x = layer(x, mask)
        memory, y = self.encoder_norm(x), self.embed(inputs)
        for layer in self.layers[self.encoders :]:
            y = layer(y, mask, memory)
        return self.loss(y.flatten(0, 1)[real], targets)

    def loss(self, y: Tensor, targets: Tensor) -> Tensor:
        logits = functional.linear(self.decoder_norm(y), self.table.weight, self.bias)
        return functional.cross_entropy(logits, targets, label_smoothing=self.smoothing)


def contestant(job: Any, rank: int, ranks: int) -> tuple[nn.Module, Iterator[tuple[Padded, int]]]:
    return Peer(job.shape), bucketed(job.corpus(), job.batch_tokens, slice(rank, None, ranks))


def bucketed(data: Tokenized, tokens: int, share: slice) -> Iterator[tuple[Padded, int]]:
    """A share of each batch, and the whole one's size. Pairs are sorted by both lengths, so little is padding."""
    sources, targets = data.source.lengths[data.usable], data.target.lengths[data.usable]
    batches = data.cut(data.usable[np.lexsort((sources, targets))], tokens)[:-1]
    for epoch in count():
        for number in np.random.default_rng(epoch).permutation(len(batches)):
            source, target = (_padded(side, batches[number][share]) for side in (data.source, data.target))
            inputs = functional.pad(target[:, :-1], (1, 0), value=START)
            real = (target.flatten() != PAD).nonzero()[:, 0]
            size = int(data.target.lengths[batches[number]].sum())
            yield (source, (source != PAD)[:, None, None], inputs, real, target.flatten()[real]), size


def _padded(side: Side, chosen: np.ndarray) -> Tensor:
    ids, sentences = side.take(chosen)
    matrix = np.full(sentences.rows.shape, PAD)
    matrix[sentences.sentence, sentences.positions] = ids
    return torch.from_numpy(matrix)
