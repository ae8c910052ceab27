"""This module is whygrad's GPT and Llama in careful PyTorch: the baseline of `language_speed.py train`.

It has one matrix product for Q, K and V, one for both halves of the gate, and PyTorch's fused attention (SDPA).
Dropout stands only where whygrad has it: on the embeddings, and on each sub-layer's output.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_training import Baseline

from whygrad.models.gpt import INITIAL_DEVIATION, GPTShape


def build_norm(shape: GPTShape) -> nn.Module:
    if shape.norm_operation == "rms_norm":
        return nn.RMSNorm(shape.width, shape.norm_epsilon)
    return nn.LayerNorm(shape.width, shape.norm_epsilon)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply rotary positions (RoPE), which pair each number in a head's first half with one in its second."""
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


class TorchGPTLayer(nn.Module):
    """This is causal self-attention and then a feed-forward network, each with a norm before it."""

    def __init__(self, shape: GPTShape, dropout: float) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = dropout
        key_heads = shape.key_heads or shape.heads
        self.has_grouped_queries = key_heads != shape.heads
        self.head_counts = (shape.heads, key_heads, key_heads)  # of the queries, the keys and the values

        self.attention_norm = build_norm(shape)
        self.query_key_value = nn.Linear(
            shape.width, sum(self.head_counts) * shape.width_of_head, shape.biases
        )
        self.attention_output = nn.Linear(shape.width, shape.width, shape.biases)

        hidden_width = 2 * shape.ffn if shape.gated else shape.ffn
        self.feed_forward_norm = build_norm(shape)
        self.hidden = nn.Linear(shape.width, hidden_width, shape.biases)
        self.feed_forward_output = nn.Linear(shape.ffn, shape.width, shape.biases)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x = x + functional.dropout(self.attend(self.attention_norm(x), cos, sin), self.dropout)
        return x + functional.dropout(self.feed_forward(self.feed_forward_norm(x)), self.dropout)

    def attend(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """Return the attention sub-layer's output. `cos` and `sin` are of the rotary angles."""
        heads = self.query_key_value(x).unflatten(-1, (sum(self.head_counts), -1))
        q, k, v = heads.transpose(1, 2).split(self.head_counts, 1)  # [batch, head, token, head width]
        if self.shape.rotary_base:
            q = rotate(q, cos, sin)
            k = rotate(k, cos, sin)
        attended = functional.scaled_dot_product_attention(
            q, k, v, is_causal=True, enable_gqa=self.has_grouped_queries
        )
        return self.attention_output(attended.transpose(1, 2).flatten(2))

    def feed_forward(self, x: Tensor) -> Tensor:
        """Return the feed-forward sub-layer's output, with SwiGLU for Llama and GELU for GPT."""
        hidden = self.hidden(x)
        if self.shape.gated:
            gate, values = hidden.chunk(2, -1)
            hidden = functional.silu(gate) * values
        else:
            hidden = functional.gelu(hidden, approximate="tanh")
        return self.feed_forward_output(hidden)


class TorchGPT(nn.Module):
    """This is the whole model, for texts of exactly `window` tokens."""

    def __init__(self, shape: GPTShape, window: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        nn.init.normal_(self.embedding.weight, std=INITIAL_DEVIATION)
        self.final_norm = build_norm(shape)
        if shape.tied_output:
            self.output_weight = self.embedding.weight
        else:
            self.output_weight = nn.Parameter(self.embedding.weight.detach().clone())
        self.positions = None if shape.rotary_base else nn.Parameter(torch.zeros(shape.context, shape.width))
        self.layers = nn.ModuleList(TorchGPTLayer(shape, dropout) for _ in range(shape.layers))

        base = shape.rotary_base or 1  # With learned positions, the angles are never used.
        exponents = torch.arange(0, shape.width_of_head, 2) / shape.width_of_head
        angles = torch.arange(window)[:, None] / base**exponents  # [window, head width / 2]
        self.cos = angles.cos()
        self.sin = angles.sin()

    def forward(self, ids: Tensor) -> Tensor:
        """Return the mean loss of predicting each token from those before it. `ids` is [batch, window + 1]."""
        x = self.embedding(ids[:, :-1])
        if self.positions is not None:
            x = x + self.positions[: x.shape[1]]
        x = functional.dropout(x, self.dropout)
        for layer in self.layers:
            x = layer(x, self.cos, self.sin)
        return self.loss(x, ids[:, 1:])

    def loss(self, x: Tensor, target_ids: Tensor) -> Tensor:
        logits = functional.linear(self.final_norm(x), self.output_weight)
        return functional.cross_entropy(logits.flatten(0, 1), target_ids.flatten())


def build_baseline(
    shape: GPTShape, window: int, batch_tokens: int, dropout: float, rank: int, world_size: int
) -> Baseline:
    """Return a new model, with one rank's share of batches of random tokens."""
    windows_per_rank = batch_tokens // window // world_size

    def draw_batches() -> Iterator[tuple[tuple[Tensor], int]]:
        while True:
            ids = torch.randint(shape.vocabulary, (windows_per_rank, window + 1))
            yield (ids,), batch_tokens

    return Baseline(TorchGPT(shape, window, dropout), draw_batches(), has_dynamic_shapes=False)
