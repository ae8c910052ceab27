"""This module holds the sub-layers that a Transformer is stacked from: feed-forward networks and attention.

Each has a norm and a residual connection around it. Like every layer, it returns its output and a function `backward`.
Wherever a value is used more than once on the way forward, `backward` adds up the gradients of its uses. Other kinds of
self-attention are in `attention_variants.py`.

`shape` holds the model's sizes and options. x has a row for each token, and `Sentences` groups the rows by sentence.
`run` is the context of one pass: the operations to call, the dropout, and the buffer that gradients are added into.
`run.ops.at(name)` only names a step, and `captions` only describes one, for `whygrad explain` to show.
"""

from whygrad.core.arrays import Array, Backward
from whygrad.core.initialisers import zeros
from whygrad.core.parameters import Parameters
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.layers import captions
from whygrad.layers.architecture import LayerSettings
from whygrad.layers.basic import Dense, LayerNorm, unchanged
from whygrad.messages import Message


def norm_for(parameters: Parameters, name: str, shape: LayerSettings) -> LayerNorm:
    """Make the kind of norm that the shape asks for."""
    return LayerNorm(
        parameters, name, shape.width, shape.norm_operation, shape.norm_parameters, shape.norm_epsilon
    )


class Sublayer:
    """The frame around a branch f: x + f(norm(x)), or norm(x + f(x)) when the norm comes after.

    x forks, into the branch and round it, so its gradient is the sum of what comes back along both.
    A subclass calls `enter`, then its branch, then `leave`, which returns after(x + branch). With pre-norm, `enter` is
    the norm and `after` does nothing. With post-norm, it is the other way round.
    """

    def __init__(self, parameters: Parameters, name: str, shape: LayerSettings) -> None:
        self.name = name
        norm = norm_for(parameters, f"{name}.norm", shape)
        self.bias_initialiser = zeros if shape.biases else None  # for the branch's dense layers
        self.enter = norm if shape.norm == "before" else unchanged
        self.after = norm if shape.norm == "after" else unchanged

    def leave(self, x: Array, branch: Array, sentences: Sentences, run: Run) -> tuple[Array, Backward]:
        """Add the branch's result to x, with dropout, and normalise the sum if the norm comes after."""
        noise = run.noise(self.name, sentences.first_row)  # the dropout rate, and what decides its mask
        total, sum_backward = run.ops.at(self.name).residual(x, branch, noise)
        y, after_backward = self.after(total, run)

        def backward(dy: Array) -> tuple[Array, Array]:
            return sum_backward(after_backward(dy))

        return y, backward


class FeedForward(Sublayer):
    """Two dense layers, on each token by itself."""

    def __init__(self, parameters: Parameters, name: str, shape: LayerSettings) -> None:
        super().__init__(parameters, name, shape)
        self.hidden = Dense(
            parameters,
            f"{name}.hidden",
            shape.width,
            shape.ffn,
            shape.activation,
            biases=self.bias_initialiser,
        )
        self.output = Dense(
            parameters, f"{name}.output", shape.ffn, shape.width, biases=self.bias_initialiser
        )
        captions.caption_feed_forward(parameters, name)

    def __call__(self, x: Array, sentences: Sentences, run: Run) -> tuple[Array, Backward]:
        """The branch is output(hidden(x)), where the layer `hidden` includes the activation."""
        branch_input, enter_backward = self.enter(x, run)
        hidden, hidden_backward = self.hidden(branch_input, run)
        branch, output_backward = self.output(hidden, run)
        y, leave_backward = self.leave(x, branch, sentences, run)

        def backward(dy: Array) -> Array:
            dskip, dbranch = leave_backward(dy)
            return dskip + enter_backward(hidden_backward(output_backward(dbranch)))

        return y, backward


class GatedFeedForward(Sublayer):
    """A feed-forward network with two parallel hidden layers, as in SwiGLU. One, activated, multiplies the other."""

    def __init__(self, parameters: Parameters, name: str, shape: LayerSettings) -> None:
        super().__init__(parameters, name, shape)
        self.activation = shape.activation
        self.gate = Dense(parameters, f"{name}.gate", shape.width, shape.ffn, biases=self.bias_initialiser)
        self.hidden = Dense(
            parameters, f"{name}.hidden", shape.width, shape.ffn, biases=self.bias_initialiser
        )
        self.output = Dense(
            parameters, f"{name}.output", shape.ffn, shape.width, biases=self.bias_initialiser
        )
        captions.caption_gated_feed_forward(parameters, name)

    def __call__(self, x: Array, sentences: Sentences, run: Run) -> tuple[Array, Backward]:
        """The branch is output(activation(gate(x)) × hidden(x))."""
        branch_input, enter_backward = self.enter(x, run)
        gate, gate_backward = self.gate(branch_input, run)
        hidden, hidden_backward = self.hidden(branch_input, run)
        product, gated_backward = run.ops.at(self.name).gated(gate, hidden, self.activation)
        branch, output_backward = self.output(product, run)
        y, leave_backward = self.leave(x, branch, sentences, run)

        def backward(dy: Array) -> Array:
            dskip, dbranch = leave_backward(dy)
            dgate, dhidden = gated_backward(output_backward(dbranch))
            return dskip + enter_backward(gate_backward(dgate) + hidden_backward(dhidden))

        return y, backward


def feed_forward_for(
    parameters: Parameters, name: str, shape: LayerSettings
) -> FeedForward | GatedFeedForward:
    """Make the kind of feed-forward network that the shape asks for."""
    if shape.gated:
        return GatedFeedForward(parameters, name, shape)
    return FeedForward(parameters, name, shape)


class Attention(Sublayer):
    """The dense layers that self-attention and cross-attention both have."""

    title: Message  # the heading that `whygrad explain` shows, which each subclass sets

    def __init__(self, parameters: Parameters, name: str, shape: LayerSettings, causal: bool = False) -> None:
        super().__init__(parameters, name, shape)
        self.shape = shape
        self.causal = causal
        self.heads = shape.heads
        self.key_heads = shape.key_heads or shape.heads  # Grouped-query attention has fewer of these.
        width = shape.width
        query_width = self.heads * shape.width_of_head
        key_width = self.key_heads * shape.width_of_head
        activation = "relu" if shape.relu_on_qkv else "linear"
        self.query = Dense(
            parameters, f"{name}.query", width, query_width, activation, biases=self.bias_initialiser
        )
        self.key = Dense(
            parameters, f"{name}.key", width, key_width, activation, biases=self.bias_initialiser
        )
        self.value = Dense(
            parameters, f"{name}.value", width, key_width, activation, biases=self.bias_initialiser
        )
        self.output = (
            Dense(parameters, f"{name}.output", query_width, width, biases=self.bias_initialiser)
            if shape.output_projection
            else unchanged
        )
        captions.caption_attention(parameters, name, self.title, shape.relu_on_qkv)


class SelfAttention(Attention):
    """Each token looks at the tokens of its own sentence: all of them, or if causal, those up to itself."""

    title = captions.SELF_ATTENTION

    def __call__(self, x: Array, sentences: Sentences, seen: Sentences, run: Run) -> tuple[Array, Backward]:
        """`sentences` lays out the rows of x, and `seen` the tokens that they look at.

        The two are the same, except in decoding, where x holds only the newest tokens.
        """
        branch_input, enter_backward = self.enter(x, run)
        q, query_backward = self.query(branch_input, run)
        k, key_backward = self.key(branch_input, run)
        v, value_backward = self.value(branch_input, run)
        attended, attend_backward = self.attend(q, k, v, sentences, seen, run)
        branch, output_backward = self.output(attended, run)
        y, leave_backward = self.leave(x, branch, sentences, run)

        def backward(dy: Array) -> Array:
            dskip, dbranch = leave_backward(dy)
            dq, dk, dv = attend_backward(output_backward(dbranch))
            return dskip + enter_backward(query_backward(dq) + key_backward(dk) + value_backward(dv))

        return y, backward

    def attend(
        self, q: Array, k: Array, v: Array, sentences: Sentences, seen: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        """Return softmax(Q Kᵀ / √d) V for each head. Other kinds of self-attention override this."""
        k, v = self.with_earlier_tokens(k, v, run)
        return run.ops.at(self.name).attend(q, k, v, sentences, seen, self.heads, self.causal)

    def with_earlier_tokens(self, k: Array, v: Array, run: Run) -> tuple[Array, Array]:
        """If `run` is a KV cache, append k and v to it and return all its keys and values. Otherwise return k and v."""
        return run.remember(self.key.name, k), run.remember(self.value.name, v)


class CrossAttention(Attention):
    """Each target token looks at the source sentence."""

    title = captions.CROSS_ATTENTION

    def project_source(self, encoded: Array, run: Run) -> tuple[tuple[Array, Array], Backward]:
        """Return the source's keys and values. This is its own method so that decoding computes them only once."""
        k, key_backward = self.key(encoded, run)
        v, value_backward = self.value(encoded, run)

        def backward(dk: Array, dv: Array) -> Array:
            return key_backward(dk) + value_backward(dv)

        return (k, v), backward

    def __call__(
        self, x: Array, k: Array, v: Array, target: Sentences, source: Sentences, run: Run
    ) -> tuple[Array, Backward]:
        """`k` and `v` come from `project_source`. The `backward` returns the gradients of x, k and v."""
        branch_input, enter_backward = self.enter(x, run)
        q, query_backward = self.query(branch_input, run)
        ops = run.ops.at(self.name)
        attended, attend_backward = ops.attend(q, k, v, target, source, self.heads, self.causal)
        branch, output_backward = self.output(attended, run)
        y, leave_backward = self.leave(x, branch, target, run)

        def backward(dy: Array) -> tuple[Array, Array, Array]:
            dskip, dbranch = leave_backward(dy)
            dq, dk, dv = attend_backward(output_backward(dbranch))
            return dskip + enter_backward(query_backward(dq)), dk, dv

        return y, backward
