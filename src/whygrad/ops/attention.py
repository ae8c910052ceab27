"""This module works out multi-head attention, softmax(Q Kᵀ / √d) V, in the textbook's padded form.

The T tokens of a batch come packed, as [T, D]. They are spread out to [S, H, L, d] (sentence, head, position, column)
and packed again at the end. q, k and v hold the numbers. The arguments `queries` and `keys` are only their layouts:
each is a `Sentences`, which says which rows make up which sentence.

Each operation returns its output, and a function `backward` from ∂loss/∂output to ∂loss/∂input. `ops.at(name, axes)`
only names a step and its axes for `whygrad explain`, and changes no arithmetic.
"""

import math

from whygrad.core.arrays import HEAD_AXIS, SENTENCE_AXIS, Array, Backward, namespace
from whygrad.core.operation import Axes, Operations, described
from whygrad.core.sentences import Sentences
from whygrad.messages import Message


def attend(
    ops: Operations,
    q: Array,
    k: Array,
    v: Array,
    queries: Sentences,
    keys: Sentences,
    heads: int,
    causal: bool,
) -> tuple[Array, Backward]:
    """Each query takes a weighted mean of its sentence's values; the keys most like it weigh most."""
    by_query, by_key, by_both = _axes(q, k)
    qs, q_backward = ops.at("query_heads", by_query).split_heads(q, queries, heads)  # [S, H, L, d]
    ks, k_backward = ops.at("key_heads", by_key).split_heads(k, keys, heads)
    vs, v_backward = ops.at("value_heads", by_key).split_heads(v, keys, heads)
    scores, scores_backward = ops.at("scores", by_both).compare(qs, ks)  # [S, H, L, L]
    masked, mask_backward = ops.at("masked").mask(scores, _visible(queries, keys, causal))
    weights, softmax_backward = ops.at("weights").softmax(masked)
    mixed, mix_backward = ops.at("heads", by_query).mix(weights, vs)  # [S, H, L, d]
    y, join_backward = ops.at("joined", (q, "")).join_heads(mixed, queries)  # [T, D]

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dweights, dvs = mix_backward(join_backward(dy))
        dqs, dks = scores_backward(mask_backward(softmax_backward(dweights)))
        return q_backward(dqs), k_backward(dks), v_backward(dvs)

    return y, backward


def attend_in_groups(
    ops: Operations,
    q: Array,
    k: Array,
    v: Array,
    queries: Sentences,
    keys: Sentences,
    heads: int,
    causal: bool,
) -> tuple[Array, Backward]:
    """Grouped-query attention: there are fewer heads of keys and values, and each serves a group of query heads."""
    head_width = q.shape[1] // heads
    times = q.shape[1] // k.shape[1]  # the number of query heads that share each key head
    ks, k_backward = ops.at("key_repeated").repeat_heads(k, head_width, times)  # [T, D]
    vs, v_backward = ops.at("value_repeated").repeat_heads(v, head_width, times)
    y, attend_backward = ops.attend(q, ks, vs, queries, keys, heads, causal)

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        dq, dks, dvs = attend_backward(dy)
        return dq, k_backward(dks), v_backward(dvs)

    return y, backward


@described(Message("each head, repeated for the group of queries that shares it"))
def repeat_heads(x: Array, head_width: int, times: int) -> tuple[Array, Backward]:
    """Each head comes `times` times in a row. A number goes to several places, so its gradient is the sum of theirs."""
    xp = namespace(x)
    rows = x.shape[0]
    by_head = xp.reshape(x, (rows, -1, head_width))  # [T, key heads, d]
    y = xp.reshape(xp.stack([by_head] * times, axis=2), (rows, -1))  # [T, D]

    def backward(dy: Array) -> Array:
        return xp.reshape(xp.sum(xp.reshape(dy, (rows, -1, times, head_width)), axis=2), x.shape)

    return y, backward


@described(Message("Q Kᵀ / √d: how well each query matches each key"))
def compare(q: Array, k: Array) -> tuple[Array, Backward]:
    """scores = Q Kᵀ / √d: every query's dot product with every key."""
    scale = 1 / math.sqrt(q.shape[-1])
    scores = q @ k.mT * scale

    def backward(dscores: Array) -> tuple[Array, Array]:
        return dscores @ k * scale, dscores.mT @ q * scale

    return scores, backward


@described(Message("−∞ wherever a token may not look"))
def mask(scores: Array, allowed: Array) -> tuple[Array, Backward]:
    """A forbidden score becomes −∞, which softmax turns into exactly 0. It gets no gradient."""
    xp = namespace(scores)
    y = xp.where(allowed, scores, -math.inf)

    def backward(dy: Array) -> Array:
        return xp.where(allowed, dy, 0.0)

    return y, backward


@described(Message("the values, mixed in those shares"))
def mix(weights: Array, v: Array) -> tuple[Array, Backward]:
    """y = weights V."""
    y = weights @ v

    def backward(dy: Array) -> tuple[Array, Array]:
        return dy @ v.mT, weights.mT @ dy

    return y, backward


@described(Message("the same numbers, shared out among the heads"))
def split_heads(x: Array, sentences: Sentences, heads: int) -> tuple[Array, Backward]:
    """[T, D] → [S, H, L, d]: each head takes d of the columns. Numbers only move, so gradients move back."""
    y = _padded(x, sentences, heads)

    def backward(dy: Array) -> Array:
        return _packed(dy, sentences)

    return y, backward


@described(Message("the heads, side by side again"))
def join_heads(x: Array, sentences: Sentences) -> tuple[Array, Backward]:
    """[S, H, L, d] → [T, D]: the heads side by side, without the padding."""
    y = _packed(x, sentences)

    def backward(dy: Array) -> Array:
        return _padded(dy, sentences, x.shape[1])

    return y, backward


def _axes(q: Array, k: Array) -> tuple[Axes, Axes, Axes]:
    """Name the axes of the queries' heads, of the keys' heads, and of the scores, for explanations.

    An array, such as q, stands for the name of its own first axis, and "" leaves an axis unnamed.
    """
    by_query = (SENTENCE_AXIS, HEAD_AXIS, q, "")
    by_key = (SENTENCE_AXIS, HEAD_AXIS, k, "")
    by_both = (SENTENCE_AXIS, HEAD_AXIS, q, k)
    return by_query, by_key, by_both


def _visible(queries: Sentences, keys: Sentences, causal: bool) -> Array:
    """Return the mask, [S, 1, L, L]: whether query i may look at key j. It depends on the lengths alone."""
    i = _columns(queries)[:, None]
    j = _columns(keys)[None, :]
    query_count = queries.lengths[:, None, None, None]
    key_count = keys.lengths[:, None, None, None]
    # Padding keys are masked. Padding queries are not, since their results are thrown away.
    # `i >= 0` is always true, and only broadcasts the mask to a row for each query.
    allowed = (i >= 0) & (j < key_count)
    if causal:
        # Query i is at position i + key_count − query_count. The two counts differ only in decoding, where there are
        # keys for all the tokens so far, but queries for only the newest.
        allowed = allowed & (j <= i + key_count - query_count)
    return allowed


def _columns(sentences: Sentences) -> Array:
    """Return 0, 1, …, L − 1: the places in a padded sentence."""
    return namespace(sentences.rows).arange(sentences.rows.shape[1], device=sentences.rows.device)


def _padded(x: Array, sentences: Sentences, heads: int) -> Array:
    """Turn [T, D] into [S, H, L, d], with zeros past the end of each sentence."""
    xp = namespace(x)
    is_token = _columns(sentences) < sentences.lengths[:, None]  # [S, L]
    padded = xp.zeros((*is_token.shape, x.shape[1]), dtype=x.dtype, device=x.device)
    if x.shape[0]:  # An empty x has no row to index.
        padded = xp.where(is_token[:, :, None], x[sentences.rows, :], padded)  # [S, L, D]
    return xp.permute_dims(xp.reshape(padded, (*is_token.shape, heads, -1)), (0, 2, 1, 3))


def _packed(x: Array, sentences: Sentences) -> Array:
    """Turn [S, H, L, d] into [T, D], dropping the padding."""
    # A token's index along L is its position less that of its sentence's first row. That `first` is 0, except in
    # decoding, where the batch holds only a sentence's newest tokens.
    first = sentences.positions[sentences.rows[sentences.sentence, 0]]
    by_token = x[sentences.sentence, :, sentences.positions - first, :]  # [T, H, d]
    return namespace(x).reshape(by_token, (by_token.shape[0], x.shape[1] * x.shape[3]))
