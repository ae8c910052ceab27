"""This module defines the Transformer: an encoder reads the source, and a decoder predicts each next target token.

It chains the sub-layers of `whygrad.layers` by hand. Each forward pass returns its output and a function `backward`,
which goes through the same steps in reverse.

`shape` holds the model's sizes and options.
A batch is packed: its T tokens lie in one array with no padding, and `Sentences` says where each sentence is.
`run` is the context of one pass: the operations to call, the dropout, and the buffer that gradients are added into.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import normal, xavier, zeros
from whygrad.core.parameters import Parameter, Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.layers.architecture import Architecture
from whygrad.layers.attention_variants import self_attention_for, share_distance_table
from whygrad.layers.basic import Embedding, unchanged
from whygrad.layers.sampled_softmax import sampled_output_loss
from whygrad.layers.sublayers import CrossAttention, feed_forward_for, norm_for
from whygrad.models.captions import caption_transformer
from whygrad.models.pairs import PairBatch

# What the decoder knows of the source: for each of its layers, the keys and the values that cross-attention reads.
Memory = list[tuple[Array, Array]]
# The names under which `whygrad explain` shows the axes that run along a vocabulary.
SOURCE_VOCABULARY_AXIS = "source vocabulary"
TARGET_VOCABULARY_AXIS = "target vocabulary"


class EncoderLayer:
    """Self-attention over the whole source, and then a feed-forward network."""

    def __init__(self, parameters: Parameters, name: str, shape: Architecture) -> None:
        self.attention = self_attention_for(parameters, f"{name}.attention", shape, causal=False)
        self.feed_forward = feed_forward_for(parameters, f"{name}.feed_forward", shape)

    def __call__(self, x: Array, source: Sentences, run: Run) -> tuple[Array, Backward]:
        x, attention_backward = self.attention(x, source, seen=source, run=run)
        x, feed_forward_backward = self.feed_forward(x, source, run)

        def backward(dx: Array) -> Array:
            return attention_backward(feed_forward_backward(dx))

        return x, backward


class DecoderLayer:
    """Causal self-attention, then attention to the source's keys and values, and then a feed-forward network."""

    def __init__(self, parameters: Parameters, name: str, shape: Architecture) -> None:
        self.attention = self_attention_for(parameters, f"{name}.attention", shape, causal=True)
        self.cross_attention = CrossAttention(parameters, f"{name}.cross_attention", shape)
        self.feed_forward = feed_forward_for(parameters, f"{name}.feed_forward", shape)

    def __call__(
        self, x: Array, k: Array, v: Array, target: Sentences, seen: Sentences, source: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        """`k` and `v` are this layer's part of the `Memory`. The `backward` returns the gradients of x, k and v.

        `target` lays out the rows of x, and `seen` the target tokens that they attend to, which a KV cache may hold.
        """
        x, attention_backward = self.attention(x, target, seen, run)
        x, cross_backward = self.cross_attention(x, k, v, target, source, run)
        x, feed_forward_backward = self.feed_forward(x, target, run)

        def backward(dx: Array) -> tuple[Array, Array, Array]:
            dx, dk, dv = cross_backward(feed_forward_backward(dx))
            return attention_backward(dx), dk, dv

        return x, backward


class Transformer:
    """Two embeddings, an encoder, a decoder, and an output layer with a score for every target token.

    Call `parameters.initialise` or `parameters.load` before using it. `smoothing` is the loss's label smoothing.
    """

    def __init__(self, shape: Architecture, smoothing: float = 0.0) -> None:
        self.shape = shape
        self.smoothing = smoothing
        self.parameters = parameters = Parameters()

        source_table, target_table = _add_embedding_tables(parameters, shape)
        self.source_embedding = Embedding("source", source_table, shape.sinusoids)
        self.target_embedding = Embedding("target", target_table, shape.sinusoids)

        self.encoder = [EncoderLayer(parameters, f"encoder.{n}", shape) for n in range(shape.encoder_layers)]
        self.decoder = [DecoderLayer(parameters, f"decoder.{n}", shape) for n in range(shape.decoder_layers)]
        # T5 has one table of relative position biases for each stack. For other models, these calls do nothing.
        share_distance_table(parameters, "encoder", [layer.attention for layer in self.encoder])
        share_distance_table(parameters, "decoder", [layer.attention for layer in self.decoder])

        # With pre-norm, the last layer's residual sum is unnormalised, so each stack ends with one more norm.
        needs_last_norm = shape.norm == "before"
        self.encoder_norm = norm_for(parameters, "encoder.norm", shape) if needs_last_norm else unchanged
        self.decoder_norm = norm_for(parameters, "decoder.norm", shape) if needs_last_norm else unchanged

        self.output_weight, self.output_bias = _add_output_layer(parameters, shape, target_table)
        caption_transformer(parameters, shape)  # Give the parts the titles that `whygrad explain` shows.

    def encode(self, ids: Array, source: Sentences, run: Run) -> tuple[Memory, Backward]:
        """Read the sources, and return the keys and values that each decoder layer will attend to."""
        x, embedding_backward = self.source_embedding(ids, source, run)  # [T, D]
        layer_backwards = []
        for layer in self.encoder:
            x, layer_backward = layer(x, source, run)
            layer_backwards.append(layer_backward)
        encoded, norm_backward = self.encoder_norm(x, run)
        memory = []
        projection_backwards = []
        for decoder_layer in self.decoder:
            keys_and_values, projection_backward = decoder_layer.cross_attention.project_source(encoded, run)
            memory.append(keys_and_values)
            projection_backwards.append(projection_backward)

        def backward(dmemory: Memory) -> None:
            # Every decoder layer read the encoder's output, so every one of them sends a gradient back to it.
            from_each_layer = [
                projection_backward(dk, dv)
                for projection_backward, (dk, dv) in zip(projection_backwards, dmemory, strict=True)
            ]
            first, *others = from_each_layer
            dencoded = sum(others, start=first)
            dx = norm_backward(dencoded)
            while layer_backwards:  # Letting go of a backward function frees the values that it kept.
                dx = layer_backwards.pop()(dx)
            embedding_backward(dx)

        return memory, backward

    def decode(
        self, ids: Array, memory: Memory, target: Sentences, seen: Sentences, source: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        """Return the vector of each target token after the last layer, which is what the output layer reads.

        `target` lays out the ids, and `seen` the target tokens that they attend to. The two differ only with a
        KV cache, when `ids` holds just the newest tokens.
        """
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

    def loss(self, batch: PairBatch, run: Run) -> tuple[Array, Backward]:
        """Return the mean cross-entropy, with teacher forcing.

        The decoder is shown the right translation so far, and is scored on the token that comes next.
        """
        weight = self.output_weight
        bias = self.output_bias
        memory, encode_backward = self.encode(batch.source_ids, batch.source, run)
        decoded, decode_backward = self.decode(
            batch.input_ids, memory, target=batch.target, seen=batch.target, source=batch.source, run=run
        )
        loss_arguments = (decoded, weight.value, bias.value, batch.target_ids, self.smoothing, run.total)
        if batch.candidates is None:
            loss, loss_backward = run.ops.output_loss(*loss_arguments)
        else:  # Sampled softmax scores only some of the vocabulary.
            loss, loss_backward = sampled_output_loss(run.ops, *loss_arguments, batch.candidates)

        def backward(dloss: float) -> None:
            ddecoded = loss_backward(dloss, run.gradient(weight), run.gradient(bias))
            dmemory = decode_backward(ddecoded)
            encode_backward(dmemory)
            if self.shape.frozen_token is not None:  # That token's embedding is never trained.
                run.gradient(self.target_embedding.table)[self.shape.frozen_token, :] = 0

        return loss, backward

    def start_decoding(
        self, sources: Sequence[list[int]], move: Callable[[Array], Array], run: Run
    ) -> Callable[..., tuple[Array, Array, Array]]:
        """Encode the sources once, and return the function that takes a beam search one token further.

        `move` takes an array to the model's device.
        """
        source = Sentences.packed([len(ids) for ids in sources])
        source_ids = np.fromiter(chain(*sources), np.int64)
        # Taking [0], here and below, lets go of the backward function and of the values that it holds.
        memory = self.encode(move(source_ids), source.moved(move), run)[0]

        def step(
            ids: Array, newest: Sentences, seen: Sentences, owners: Array, run: Run
        ) -> tuple[Array, Array, Array]:
            """Decode each hypothesis's newest id. Return the output layer's input, its weight and its bias.

            `newest` lays out those ids, and `seen` each hypothesis's rows in the KV cache. `owners` says which source
            each hypothesis translates. `run` here is a subclass of `Run` that holds the KV cache.
            """
            # Point each hypothesis at its source's rows in `memory`. With the owners [0, 0, 1], the first two both read
            # source 0. Cross-attention uses only a layout's `rows` and `lengths`, so any layout can supply the rest.
            template = newest.on_host  # the NumPy original of `newest`
            source_of_each = template._replace(rows=source.rows[owners], lengths=source.lengths[owners])
            decoded = self.decode(ids, memory, newest, seen, source_of_each.moved(move), run)[0]
            return decoded, self.output_weight.value, self.output_bias.value

        return step


def _add_embedding_tables(parameters: Parameters, shape: Architecture) -> tuple[Parameter, Parameter]:
    """Return the source's table and the target's, which may be the same one."""
    # An embedding is multiplied by √width, so this normal distribution gives its numbers a variance of 1.
    initialiser = xavier if shape.embedding_init == "xavier" else normal(shape.width**-0.5)
    target_table = parameters.add(
        "target.table", (shape.target_vocabulary, shape.width), initialiser, rows=TARGET_VOCABULARY_AXIS
    )
    if shape.shared_embedding:
        return target_table, target_table
    source_table = parameters.add(
        "source.table", (shape.source_vocabulary, shape.width), initialiser, rows=SOURCE_VOCABULARY_AXIS
    )
    return source_table, target_table


def _add_output_layer(
    parameters: Parameters, shape: Architecture, target_table: Parameter
) -> tuple[Parameter, Parameter]:
    """Return the output layer's weight, which may be the target's table, and its bias."""
    if shape.tied_output:
        weight = target_table
    else:
        weight = parameters.add("output.weight", target_table.shape, xavier, rows=TARGET_VOCABULARY_AXIS)
    if shape.biases:
        bias = parameters.add("output.bias", (shape.target_vocabulary,), zeros, rows=TARGET_VOCABULARY_AXIS)
    else:  # A stand-in of zeros is used, and is never trained.
        bias = parameters.absent("output.bias", shape.target_vocabulary)
    return weight, bias
