"""This module holds T5's relative position bias, which is its way to know the order of tokens.

Each head adds a learned bias to an attention score, chosen by the distance from the query to the key. Distances are
grouped into *buckets*, and the table of biases has a row for each bucket and a column for each head.

q, k and v hold a row for each token of a batch. `queries` and `keys` are their layouts, which say which rows make up
which sentence. The scores are [S, H, L, L]: sentence, head, query, key. The other steps are those of `attend`, in
attention.py, and each returns its output and a `backward`. `ops.at(name)` only names a step for `whygrad explain`.
"""

import math

from whygrad.core.arrays import Array, Backward, namespace, scatter_add
from whygrad.core.operation import Operations, described
from whygrad.core.sentences import Sentences
from whygrad.messages import Message
from whygrad.ops.attention import _axes, _columns, _visible

MAX_DISTANCE = 128  # in tokens. All greater distances share the last bucket.


def attend_by_distance(
    ops: Operations,
    q: Array,
    k: Array,
    v: Array,
    table: Array,
    queries: Sentences,
    keys: Sentences,
    causal: bool,
) -> tuple[Array, Backward]:
    """Do as `attend` does, and add the biases to the scores before they are masked."""
    bucket_count, heads = table.shape
    by_query, by_key, by_both = _axes(q, k)  # names for the axes, which only explanations use
    qs, q_backward = ops.at("query_heads", by_query).split_heads(q, queries, heads)
    ks, k_backward = ops.at("key_heads", by_key).split_heads(k, keys, heads)
    vs, v_backward = ops.at("value_heads", by_key).split_heads(v, keys, heads)
    scores, scores_backward = ops.at("scores", by_both).compare(qs, ks)
    buckets = _buckets(queries, keys, bucket_count, causal)
    biased, bias_backward = ops.at("biased").add_by_distance(scores, table, buckets)
    masked, mask_backward = ops.at("masked").mask(biased, _visible(queries, keys, causal))
    weights, softmax_backward = ops.at("weights").softmax(masked)
    mixed, mix_backward = ops.at("heads", by_query).mix(weights, vs)
    y, join_backward = ops.at("joined", (q, "")).join_heads(mixed, queries)

    def backward(dy: Array, dtable: Array) -> tuple[Array, Array, Array]:
        dweights, dvs = mix_backward(join_backward(dy))
        dbiased = mask_backward(softmax_backward(dweights))
        dqs, dks = scores_backward(bias_backward(dbiased, dtable))
        return q_backward(dqs), k_backward(dks), v_backward(dvs)

    return y, backward


@described(Message("each score, plus a learned bias for how far apart its tokens are"))
def add_by_distance(scores: Array, table: Array, buckets: Array) -> tuple[Array, Backward]:
    """y[s, h, i, j] = scores[s, h, i, j] + table[buckets[s, i, j], h].

    A number of the table is added wherever two tokens are that far apart, so its gradient is the sum over those.
    """
    xp = namespace(scores)
    biases = xp.permute_dims(table[buckets, :], (0, 3, 1, 2))  # [S, H, L, L]
    y = scores + xp.astype(biases, scores.dtype)

    def backward(dy: Array, dtable: Array) -> Array:
        by_pair = xp.reshape(xp.permute_dims(dy, (0, 2, 3, 1)), (-1, table.shape[1]))  # [S L L, H]
        scatter_add(dtable, xp.reshape(buckets, (-1,)), xp.astype(by_pair, dtable.dtype))
        return dy

    return y, backward


def _buckets(queries: Sentences, keys: Sentences, count: int, causal: bool) -> Array:
    """Return the bucket of each query and key, as [S, L, L]."""
    xp = namespace(keys.rows)
    # The first query's position is 0, except in decoding, where only the newest tokens have queries.
    first_query = (keys.lengths - queries.lengths)[:, None, None]
    # `_columns` gives the positions 0, 1, …, L − 1.
    back = first_query + _columns(queries)[:, None] - _columns(keys)  # how far the key lies before the query
    if causal:  # Later keys will be masked, so every bucket can serve for looking back.
        return _bucket_of_distance(xp.clip(back, 0, None), count)
    # The first half of the buckets is for looking back, and the second for looking ahead.
    half = count // 2
    is_ahead = xp.astype(back < 0, xp.int64)
    return _bucket_of_distance(xp.abs(back), half) + (count - half) * is_ahead


def _bucket_of_distance(distance: Array, count: int) -> Array:
    """Return each distance's bucket. The first half hold one distance each, and the rest widen logarithmically."""
    xp = namespace(distance)
    near = count // 2
    far_distance = xp.astype(xp.clip(distance, near, None), xp.float64)
    growth = xp.log(far_distance / near) / math.log(MAX_DISTANCE / near)  # 0 at `near`, 1 at MAX_DISTANCE
    # The 1e-9 keeps a whole number from being rounded down to the bucket before.
    far_bucket = near + xp.astype(growth * (count - near) + 1e-9, xp.int64)
    return xp.where(distance < near, distance, xp.clip(far_bucket, None, count - 1))
