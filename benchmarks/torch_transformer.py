"""This module is whygrad's encoder-decoder Transformer in careful PyTorch: the baseline of `speed.py`.

It has batches bucketed by length, one matrix product for Q, K and V, PyTorch's fused attention (SDPA), and the loss on
real tokens only. Dropout stands only where whygrad has it: on the embeddings, and on each sub-layer's output.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_training import Baseline
from translation_contestants import DROPOUT, LABEL_SMOOTHING, TrainingJob

from whygrad.layers.architecture import Architecture
from whygrad.ops.embedding import sinusoids
from whygrad.tasks.translation.batches import TokenizedCorpus, TokenizedSentences
from whygrad.text.tokenizers import PAD, START

MAX_POSITIONS = 4096


class PaddedBatch(NamedTuple):
    """These are the arguments of `TorchTransformer.forward`."""

    source_ids: Tensor  # [batch, source length]
    source_mask: Tensor  # [batch, 1, 1, source length]; False at padding
    input_ids: Tensor  # [batch, target length]: the start token, then the target
    target_indices: Tensor  # [tokens]: where the flattened targets are not padding
    target_ids: Tensor  # [tokens]


def attend(q: Tensor, k: Tensor, v: Tensor, heads: int, mask: Tensor | None) -> Tensor:
    """Return multi-head attention's result, with the heads joined. With no mask, the attention is causal."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (q, k, v))  # [batch, head, token, width]
    attended = functional.scaled_dot_product_attention(q, k, v, attn_mask=mask, is_causal=mask is None)
    return attended.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    """A sentence attends to itself: with a padding mask in the encoder, and causally in the decoder."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        q, k, v = self.query_key_value(x).chunk(3, -1)
        return self.output(attend(q, k, v, self.heads, mask))


class CrossAttention(nn.Module):
    """The target attends to `memory`, which is the encoder's output."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, x: Tensor, mask: Tensor, memory: Tensor) -> Tensor:
        q = self.query(x)
        k, v = self.key_value(memory).chunk(2, -1)
        return self.output(attend(q, k, v, self.heads, mask))


def build_feed_forward(shape: Architecture) -> nn.Module:
    return nn.Sequential(
        nn.Linear(shape.width, shape.ffn), nn.ReLU(inplace=True), nn.Linear(shape.ffn, shape.width)
    )


class Sublayer(nn.Module):
    """This wraps a branch in dropout, a residual connection, and a layer norm before or after."""

    def __init__(self, branch: nn.Module, shape: Architecture) -> None:
        super().__init__()
        self.branch = branch
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = nn.Dropout(DROPOUT)
        self.is_pre_norm = shape.norm == "before"

    def forward(self, x: Tensor, *other_inputs: Tensor) -> Tensor:
        if self.is_pre_norm:
            return x + self.dropout(self.branch(self.norm(x), *other_inputs))
        return self.norm(x + self.dropout(self.branch(x, *other_inputs)))


class EncoderLayer(nn.Module):
    """This is self-attention, and then a feed-forward network."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.attention = Sublayer(SelfAttention(shape), shape)
        self.feed_forward = Sublayer(build_feed_forward(shape), shape)

    def forward(self, x: Tensor, source_mask: Tensor) -> Tensor:
        x = self.attention(x, source_mask)
        return self.feed_forward(x)


class DecoderLayer(nn.Module):
    """This is causal self-attention, cross-attention, and then a feed-forward network."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.attention = Sublayer(SelfAttention(shape), shape)
        self.cross_attention = Sublayer(CrossAttention(shape), shape)
        self.feed_forward = Sublayer(build_feed_forward(shape), shape)

    def forward(self, x: Tensor, source_mask: Tensor, memory: Tensor) -> Tensor:
        x = self.attention(x)
        x = self.cross_attention(x, source_mask, memory)
        return self.feed_forward(x)


class TorchTransformer(nn.Module):
    """This is the whole model. One embedding table serves both languages and the output layer."""

    positions: Tensor  # [MAX_POSITIONS, width]

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.width = shape.width
        self.embedding = nn.Embedding(shape.target_vocabulary, shape.width)
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)
        self.output_bias = nn.Parameter(torch.zeros(shape.target_vocabulary))
        self.encoder = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(shape) for _ in range(shape.decoder_layers))
        final_norm = nn.LayerNorm if shape.norm == "before" else nn.Identity
        self.encoder_norm = final_norm(shape.width)
        self.decoder_norm = final_norm(shape.width)
        self.dropout = nn.Dropout(DROPOUT)
        positions, _ = sinusoids(np.arange(MAX_POSITIONS), shape.width, shape.sinusoids, np.float32)
        self.register_buffer("positions", torch.from_numpy(positions))

    @property
    def layers(self) -> list[nn.Module]:
        return [*self.encoder, *self.decoder]

    def embed(self, ids: Tensor) -> Tensor:
        tokens = self.embedding(ids) * math.sqrt(self.width)
        return self.dropout(tokens) + self.positions[: ids.shape[1]]

    def forward(
        self,
        source_ids: Tensor,
        source_mask: Tensor,
        input_ids: Tensor,
        target_indices: Tensor,
        target_ids: Tensor,
    ) -> Tensor:
        """Return the mean loss over the target tokens of a `PaddedBatch`."""
        x = self.embed(source_ids)
        for layer in self.encoder:
            x = layer(x, source_mask)
        memory = self.encoder_norm(x)

        y = self.embed(input_ids)
        for layer in self.decoder:
            y = layer(y, source_mask, memory)
        return self.loss(y.flatten(0, 1)[target_indices], target_ids)

    def loss(self, y: Tensor, target_ids: Tensor) -> Tensor:
        logits = functional.linear(self.decoder_norm(y), self.embedding.weight, self.output_bias)
        return functional.cross_entropy(logits, target_ids, label_smoothing=LABEL_SMOOTHING)


def build_baseline(job: TrainingJob, rank: int, world_size: int) -> Baseline:
    """Return a new model, with this rank's share of each of the job's batches."""
    batches = bucket_batches(job.load_corpus(), job.batch_tokens, rank, world_size)
    return Baseline(TorchTransformer(job.shape), batches, has_dynamic_shapes=True)


def bucket_batches(
    corpus: TokenizedCorpus, batch_tokens: int, rank: int, world_size: int
) -> Iterator[tuple[PaddedBatch, int]]:
    """Yield this rank's share of each batch, and the target tokens in the whole batch.

    The pairs are sorted by the lengths of both sides before they are cut into batches, so little of a batch is padding.
    """
    source_lengths = corpus.source.lengths[corpus.usable]
    target_lengths = corpus.target.lengths[corpus.usable]
    by_length = corpus.usable[np.lexsort((source_lengths, target_lengths))]
    buckets = corpus.cut(by_length, batch_tokens)[:-1]  # The last is not full.
    for epoch in count():
        for index in np.random.default_rng(epoch).permutation(len(buckets)):
            pairs = buckets[index]
            tokens = int(corpus.target.lengths[pairs].sum())
            yield pad_batch(corpus, pairs[rank::world_size]), tokens


def pad_batch(corpus: TokenizedCorpus, pairs: np.ndarray) -> PaddedBatch:
    """Return the pairs that have these indices as padded matrices."""
    sources = pad_sentences(corpus.source, pairs)
    targets = pad_sentences(corpus.target, pairs)
    target_indices = (targets.flatten() != PAD).nonzero()[:, 0]
    return PaddedBatch(
        source_ids=sources,
        source_mask=(sources != PAD)[:, None, None],
        input_ids=functional.pad(targets[:, :-1], (1, 0), value=START),
        target_indices=target_indices,
        target_ids=targets.flatten()[target_indices],
    )


def pad_sentences(side: TokenizedSentences, indices: np.ndarray) -> Tensor:
    ids, layout = side.take(indices)
    matrix = np.full(layout.rows.shape, PAD)
    matrix[layout.sentence, layout.positions] = ids
    return torch.from_numpy(matrix)
