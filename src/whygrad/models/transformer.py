"""The Transformer: an encoder that reads the source, and a decoder that predicts each next target token."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import normal, xavier, zeros
from whygrad.core.language import Text
from whygrad.core.parameters import Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.layers.architecture import Architecture
from whygrad.layers.basic import Embedding, unchanged
from whygrad.layers.sampled_softmax import sampled_output_loss
from whygrad.layers.sublayers import CrossAttention, SelfAttention, feed_forward_for, norm_for
from whygrad.models.pairs import PairBatch

# What each decoder layer has read from the source: its keys and values.
Memory = list[tuple[Array, Array]]
SOURCE_WORDS, TARGET_WORDS = "source vocabulary", "target vocabulary"  # as a trace names these axes


class EncoderLayer:
    def __init__(self, parameters: Parameters, name: str, shape: Architecture) -> None:
        self.attention = SelfAttention(parameters, f"{name}.attention", shape)
        self.feed_forward = feed_forward_for(parameters, f"{name}.feed_forward", shape)

    def __call__(self, x: Array, source: Sentences, run: Run) -> tuple[Array, Backward]:
        x, attention_backward = self.attention(x, source, source, run)
        x, feed_forward_backward = self.feed_forward(x, source, run)

        def backward(dx: Array) -> Array:
            return attention_backward(feed_forward_backward(dx))

        return x, backward


class DecoderLayer:
    def __init__(self, parameters: Parameters, name: str, shape: Architecture) -> None:
        self.attention = SelfAttention(parameters, f"{name}.attention", shape, causal=True)
        self.cross_attention = CrossAttention(parameters, f"{name}.cross_attention", shape)
        self.feed_forward = feed_forward_for(parameters, f"{name}.feed_forward", shape)

    def __call__(
        self, x: Array, k: Array, v: Array, target: Sentences, seen: Sentences, source: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        x, attention_backward = self.attention(x, target, seen, run)
        x, cross_backward = self.cross_attention(x, k, v, target, source, run)
        x, feed_forward_backward = self.feed_forward(x, target, run)

        def backward(dx: Array) -> tuple[Array, Array, Array]:
            dx, dk, dv = cross_backward(feed_forward_backward(dx))
            return attention_backward(dx), dk, dv

        return x, backward


class Transformer:
    """Call `parameters.initialise` or `parameters.load` before using it."""

    def __init__(self, shape: Architecture, smoothing: float = 0.0) -> None:
        self.shape, self.smoothing = shape, smoothing
        self.parameters = p = Parameters()
        first = xavier if shape.embedding_init == "xavier" else normal(shape.width**-0.5)
        by_target = (shape.target_vocabulary, shape.width)
        source_table = target_table = p.add("target.table", by_target, first, rows=TARGET_WORDS)
        if not shape.shared_embedding:
            source_table = p.add(
                "source.table", (shape.source_vocabulary, shape.width), first, rows=SOURCE_WORDS
            )
        self.source_embedding = Embedding("source", source_table, shape.sinusoids)
        self.target_embedding = Embedding("target", target_table, shape.sinusoids)
        self.encoder = [EncoderLayer(p, f"encoder.{n}", shape) for n in range(shape.encoder_layers)]
        self.decoder = [DecoderLayer(p, f"decoder.{n}", shape) for n in range(shape.decoder_layers)]
        stacks: dict[str, Any] = {"encoder": self.encoder, "decoder": self.decoder} if shape.distances else {}
        for stack, layers in stacks.items():  # All of a stack's layers share one table.
            table = p.add(f"{stack}.distances", (shape.distances, shape.heads), zeros)
            for layer in layers:
                layer.attention.distances = table
        # When each norm comes before its sub-layer, nothing has normalised the last sum.
        is_needed = shape.norm == "before"
        self.encoder_norm = norm_for(p, "encoder.norm", shape) if is_needed else unchanged
        self.decoder_norm = norm_for(p, "decoder.norm", shape) if is_needed else unchanged
        self.output_weight = (
            target_table
            if shape.tied_output
            else p.add("output.weight", by_target, xavier, rows=TARGET_WORDS)
        )
        self.output_bias = (
            p.add("output.bias", by_target[:1], zeros, rows=TARGET_WORDS)
            if shape.biases
            else p.absent("output.bias", shape.target_vocabulary)
        )
        _describe(p, shape)

    def encode(self, ids: Array, source: Sentences, run: Run) -> tuple[Memory, Backward]:
        x, embedding_backward = self.source_embedding(ids, source, run)  # [T, D]
        layer_backwards = []
        for layer in self.encoder:
            x, layer_backward = layer(x, source, run)
            layer_backwards.append(layer_backward)
        encoded, norm_backward = self.encoder_norm(x, run)
        readings = [layer.cross_attention.read(encoded, run) for layer in self.decoder]

        def backward(dmemory: Memory) -> None:
            # Every decoder layer read the encoder's output, so every one of them sends a gradient back to it.
            sent = [
                read_backward(dk, dv) for (_, read_backward), (dk, dv) in zip(readings, dmemory, strict=True)
            ]
            dx = norm_backward(sum(sent[1:], sent[0]))
            while layer_backwards:  # Letting go of a backward function frees the values that it kept.
                dx = layer_backwards.pop()(dx)
            embedding_backward(dx)

        return [keys_and_values for keys_and_values, _ in readings], backward

    def decode(
        self, ids: Array, memory: Memory, target: Sentences, seen: Sentences, source: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        x, embedding_backward = self.target_embedding(ids, target, run)  # [T, D]
        layer_backwards = []
        for layer, (k, v) in zip(self.decoder, memory, strict=True):
            x, layer_backward = layer(x, k, v, target, seen, source, run)
            layer_backwards.append(layer_backward)
        decoded, norm_backward = self.decoder_norm(x, run)

        def backward(ddecoded: Array) -> Memory:
            dx = norm_backward(ddecoded)
            dmemory: Memory = []
            while layer_backwards:
                dx, dk, dv = layer_backwards.pop()(dx)
                dmemory.insert(0, (dk, dv))
            embedding_backward(dx)
            return dmemory

        return decoded, backward

    def writer(
        self, sources: Sequence[list[int]], move: Callable[[Array], Array], run: Run
    ) -> Callable[..., Any]:
        """Reads the sources once. The function that it returns takes a search one token further."""
        source = Sentences.packed([len(ids) for ids in sources])
        memory = self.encode(move(np.fromiter(chain(*sources), np.int64)), source.moved(move), run)[0]

        def write(
            ids: Array, newest: Sentences, seen: Sentences, owners: Array, run: Run
        ) -> tuple[Array, ...]:
            read = newest.on_host._replace(rows=source.rows[owners], lengths=source.lengths[owners])
            x = self.decode(ids, memory, newest, seen, read.moved(move), run)[0]
            return x, self.output_weight.value, self.output_bias.value

        return write

    def loss(self, batch: PairBatch, run: Run) -> tuple[Array, Backward]:
        """The decoder is shown the right translation so far, and is scored on the token that comes next."""
        weight, bias = self.output_weight, self.output_bias
        memory, encode_backward = self.encode(batch.source_ids, batch.source, run)
        decoded, decode_backward = self.decode(
            batch.input_ids, memory, batch.target, batch.target, batch.source, run
        )
        scored = decoded, weight.value, bias.value, batch.target_ids, self.smoothing, run.total
        if batch.candidates is None:
            loss, loss_backward = run.ops.output_loss(*scored)
        else:
            loss, loss_backward = sampled_output_loss(run.ops, *scored, batch.candidates)

        def backward(dloss: float) -> None:
            encode_backward(decode_backward(loss_backward(dloss, run.gradient(weight), run.gradient(bias))))
            if self.shape.frozen_token is not None:
                run.gradient(self.target_embedding.table)[self.shape.frozen_token, :] = 0

        return loss, backward


def _describe(p: Parameters, shape: Architecture) -> None:
    for side, en, zh in ("source", "Source", "源语言"), ("target", "Target", "目标语言"):
        more = ("", "") if shape.sinusoids == "none" else (" and positions", "与位置编码")
        p.parts[side] = Text(f"{en} embedding{more[0]}", f"{zh}：词嵌入{more[1]}")
        p.notes[f"{side}.input.sum"] = Text("the embedding plus the position", "词嵌入加位置编码")
    for stack, layers, zh in (
        ("encoder", shape.encoder_layers, "编码器"),
        ("decoder", shape.decoder_layers, "解码器"),
    ):
        p.parts[f"{stack}.norm"] = Text(f"{stack.title()}: the last norm", f"{zh}：最后的归一化")
        p.parts[f"{stack}.distances"] = Text(f"{stack.title()}: biases by distance", f"{zh}：按距离的偏置")
        for n in range(layers):
            p.parts[f"{stack}.{n}"] = Text(
                f"{stack.title()} layer {n + 1} ({stack}.{n})", f"{zh}第 {n + 1} 层（{stack}.{n}）"
            )
    p.parts |= dict.fromkeys(
        ("logits", "losses", "loss"), Text("Scores for the next token", "给下一个词元打分")
    )
    p.notes["logits"] = Text("a score for each token that could come next", "给每个候选的下一个词元打分")
