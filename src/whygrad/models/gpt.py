"""This module defines `GPT`: the Transformer's decoder alone, which reads a text and predicts each next token.

The one class serves as GPT-2 and as Llama. Its *shape*, or configuration, chooses the sub-layers, which come from
`whygrad.layers`. Each layer returns its output and a function `backward`, from ∂loss/∂output to ∂loss/∂input.

A batch is packed: its T tokens lie in one array with no padding, and `Sentences` says where each text is.
`run` is the context of one pass: the operations to call, the dropout, and the buffer that gradients are added into.
"""

import math
from dataclasses import dataclass

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import normal
from whygrad.core.parameters import Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.layers.architecture import LayerSettings, ShapeError
from whygrad.layers.attention_variants import self_attention_for
from whygrad.layers.basic import TextEmbedding
from whygrad.layers.sublayers import feed_forward_for, norm_for
from whygrad.messages import Message
from whygrad.models.captions import caption_gpt
from whygrad.models.windows import WindowBatch

# The names under which `whygrad explain` shows the axis of a text's tokens, and that of the vocabulary.
TEXT_AXIS = "text"
VOCABULARY_AXIS = "vocabulary"
INITIAL_DEVIATION = 0.02  # the standard deviation of the initial weights, as in GPT-2


@dataclass(frozen=True)
class GPTShape(LayerSettings):
    """The shape of a language model. The defaults choose GPT-2's kinds of layer, and the comments give Llama's."""

    vocabulary: int = 256
    context: int = 256  # the most tokens that it reads at once
    width: int = 128
    ffn: int = 512  # the neurons in a feed-forward network's hidden layer
    heads: int = 4
    layers: int = 4
    key_heads: int | None = None  # Llama: fewer than `heads`, for grouped-query attention
    head_width: int | None = None  # None means width / heads.
    rotary_base: float | None = None  # Llama: 10,000 or more, for rotary positions in place of learned ones
    norm_operation: str = "layer_norm"  # Llama: "rms_norm"
    norm_parameters: int = 2  # a gain and a bias. Llama: 1, only a gain
    norm_epsilon: float = 1e-5
    activation: str = "gelu_tanh"  # Llama: "swish"
    gated: bool = False  # Llama: True
    biases: bool = True  # Llama: False
    tied_output: bool = True  # the table of tokens is also the output layer's weights

    def __post_init__(self) -> None:
        self.check_heads()
        if self.rotary_base and self.width_of_head % 2:
            raise ShapeError.with_advice(
                Message(
                    "Rotary positions turn pairs of numbers, and a head has {width}", width=self.width_of_head
                ),
                Message("Change {--width} or {--heads} so that it has an even number."),
            )


class GPTLayer:
    """Causal self-attention, and then a feed-forward network."""

    def __init__(self, parameters: Parameters, name: str, shape: GPTShape) -> None:
        self.attention = self_attention_for(parameters, f"{name}.attention", shape, causal=True)
        self.feed_forward = feed_forward_for(parameters, f"{name}.feed_forward", shape)
        # Every sub-layer's branch adds to the same residual stream, so a deeper model starts each branch's output
        # weights smaller.
        branch_count = 2 * shape.layers  # Each layer has an attention and a feed-forward network.
        small_initialiser = normal(INITIAL_DEVIATION / math.sqrt(branch_count))
        for branch in (self.attention, self.feed_forward):
            parameters[f"{branch.name}.output.weight"].initialiser = small_initialiser

    def __call__(self, x: Array, text: Sentences, seen: Sentences, run: Run) -> tuple[Array, Backward]:
        """`text` lays out the rows of x, and `seen` the tokens that they attend to, which a KV cache may hold."""
        x, attention_backward = self.attention(x, text, seen, run)
        x, feed_forward_backward = self.feed_forward(x, text, run)

        def backward(dx: Array) -> Array:
            return attention_backward(feed_forward_backward(dx))

        return x, backward


class GPT:
    """An embedding, a stack of layers, a last norm, and an output layer with a score for every token.

    Call `parameters.initialise` or `parameters.load` before using it.
    """

    def __init__(self, shape: GPTShape) -> None:
        self.shape = shape
        self.parameters = parameters = Parameters()
        initialiser = normal(INITIAL_DEVIATION)
        table_shape = (shape.vocabulary, shape.width)

        table = parameters.add("text.table", table_shape, initialiser, rows=VOCABULARY_AXIS)
        position_table = None
        if not shape.rotary_base:  # Without rotary positions, each position has a learned vector.
            position_table = parameters.add("text.places", (shape.context, shape.width), initialiser)
        self.embedding = TextEmbedding(TEXT_AXIS, table, position_table)

        self.layers = [GPTLayer(parameters, f"layer.{n}", shape) for n in range(shape.layers)]
        self.norm = norm_for(parameters, "norm", shape)  # Pre-norm layers leave their output unnormalised.

        if shape.tied_output:
            self.output_weight = table
        else:
            self.output_weight = parameters.add(
                "output.weight", table_shape, initialiser, rows=VOCABULARY_AXIS
            )
        # A GPT has no output bias, so this stand-in stays zero.
        self.output_bias = parameters.absent("output.bias", shape.vocabulary)
        # Give the parts the titles that `whygrad explain` shows.
        caption_gpt(parameters, shape.layers, has_learned_positions=position_table is not None)

    def decode(self, ids: Array, text: Sentences, run: Run) -> tuple[Array, Backward]:
        """Return the vector of each token after the last norm, which is what the output layer reads."""
        x, embedding_backward = self.embedding(ids, text, run)  # [T, D]
        layer_backwards = []
        for layer in self.layers:
            x, layer_backward = layer(x, text, seen=text, run=run)
            layer_backwards.append(layer_backward)
        decoded, norm_backward = self.norm(x, run)

        def backward(ddecoded: Array) -> None:
            dx = norm_backward(ddecoded)
            while layer_backwards:  # Letting go of a backward function frees the values that it kept.
                dx = layer_backwards.pop()(dx)
            embedding_backward(dx)

        return decoded, backward

    def loss(self, batch: WindowBatch, run: Run) -> tuple[Array, Backward]:
        """Return the mean cross-entropy. The model is shown the text so far, and is scored on the next token."""
        weight = self.output_weight
        bias = self.output_bias
        # `batch.windows` is the `Sentences` of the batch, each of whose texts is a stretch of the corpus.
        decoded, decode_backward = self.decode(batch.input_ids, batch.windows, run)
        smoothing = 0.0  # no label smoothing
        loss, loss_backward = run.ops.output_loss(
            decoded, weight.value, bias.value, batch.target_ids, smoothing, run.total
        )

        def backward(dloss: float) -> None:
            decode_backward(loss_backward(dloss, run.gradient(weight), run.gradient(bias)))

        return loss, backward

    def infer(self, ids: Array, text: Sentences, seen: Sentences, run: Run) -> tuple[Array, Array, Array]:
        """Run forward alone, keeping nothing for a backward pass.

        Return the rows that the output layer reads, and that layer's weight and bias, so that the caller can work
        out only the logits that it needs. `text` lays out the ids, and `seen` the tokens that they attend to. The two
        differ only with a KV cache, when `ids` holds just the newest tokens.
        """
        # Taking [0] lets go of each backward function at once, and of the values that it holds.
        x = self.embedding(ids, text, run)[0]
        for layer in self.layers:
            x = layer(x, text, seen, run)[0]
        return self.norm(x, run)[0], self.output_weight.value, self.output_bias.value


def parameter_count(shape: GPTShape) -> int:
    """Count the parameters of a model of this shape, without taking any memory for them."""
    return GPT(shape).parameters.size
