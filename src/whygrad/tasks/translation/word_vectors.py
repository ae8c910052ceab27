"""This module gives a new translator its first embeddings, from counts of which tokens occur together.

A run that reads a large corpus once or twice meets most words only a few times. Counting is far cheaper than
training, and already puts a word beside its translations and its synonyms. The method is that of Levy, Goldberg and
Dagan (2015): positive pointwise mutual information (PPMI), reduced to the model's width by a truncated SVD.
"""

import numpy as np
from scipy import sparse

from whygrad.models.transformer import Transformer
from whygrad.tasks.translation.batches import TokenizedCorpus, TokenizedSentences

MAX_PAIRS = 600_000  # Counting these takes about a minute.
TOKENS_PER_BLOCK = 1000  # the number of tokens whose counts are held at once, which bounds the memory
CONTEXT_SMOOTHING = 0.75  # Without this power, the rarest contexts would have the highest PMI.
PAIR_SHIFT = 1.0  # This is subtracted from the PMI within sentence pairs, where a lower one is mostly chance.
# The weight of the adjacent tokens, which tell a word's grammar. The whole pair, which tells its meaning, has weight 1.
NEIGHBOUR_WEIGHT = 0.7
RANDOM_WEIGHT = 0.25  # This much of the random embedding stays, so that tokens of like use can be told apart.
# Each of these two makes the randomised SVD more exact.
SVD_SPARE_COLUMNS = 16
SVD_POWER_ITERATIONS = 3
SINGULAR_VALUE_POWER = 0.25  # A small power keeps the first few directions from drowning the rest.


def initialise_embeddings(model: Transformer, corpus: TokenizedCorpus, seed: int) -> None:
    """Set the model's embedding tables from `corpus`, which holds one direction's pairs."""
    shape = model.shape
    # With two vocabularies, the source's tokens are numbered after the target's.
    source_offset = 0 if shape.shared_embedding else shape.target_vocabulary
    size = source_offset + shape.source_vocabulary
    chosen = corpus.usable[:: 1 + len(corpus.usable) // MAX_PAIRS]
    target_counts, target_bigrams = _count_occurrences(corpus.target, chosen, offset=0, size=size)
    source_counts, source_bigrams = _count_occurrences(corpus.source, chosen, offset=source_offset, size=size)
    bigrams = source_bigrams + target_bigrams

    # A token's three kinds of context are the tokens of its sentence pair, the next token, and the one before.
    contexts = [
        _pair_ppmi(source_counts + target_counts),
        NEIGHBOUR_WEIGHT * _ppmi(bigrams, bigrams.sum(axis=0)),
        NEIGHBOUR_WEIGHT * _ppmi(bigrams.T, bigrams.sum(axis=1)),
    ]
    vectors = _reduce_by_svd(sparse.hstack(contexts, format="csr"), shape.width, np.random.default_rng(seed))

    _blend_into(model.target_embedding.table.value, vectors[: shape.target_vocabulary])
    if not shape.shared_embedding:
        _blend_into(model.source_embedding.table.value, vectors[source_offset:])


def initialise_output_bias(model: Transformer, corpus: TokenizedCorpus) -> None:
    """Let the untrained model predict each token as often as the targets have it."""
    counts = corpus.target.count_tokens()
    model.output_bias.value[:] = np.log(counts / counts.sum() + 1e-7)  # finite for an unused token too


def _count_occurrences(
    side: TokenizedSentences, chosen: np.ndarray, offset: int, size: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the counts [sentences, tokens] and the bigram counts [tokens, tokens] of the chosen sentences.

    `offset` is added to each id, and `size` is the number of tokens in both vocabularies.
    """
    ids, sentences = side.take(chosen)
    ids += offset
    ones = np.ones(len(ids), np.float32)
    in_sentences = sparse.csr_array((ones, (sentences.sentence, ids)), shape=(len(chosen), size))
    bigrams = sparse.csr_array((ones[1:], (ids[:-1], ids[1:])), shape=(size, size))
    return in_sentences, bigrams


def _pair_ppmi(counts: sparse.csr_array) -> sparse.csr_array:
    """Return the PPMI of each token with the tokens of its sentence pairs. Long and short pairs weigh the same."""
    is_present = counts.sign()  # [pairs, tokens]
    shares = sparse.diags_array(1 / is_present.sum(axis=1)) @ is_present
    totals = is_present.sum(axis=0)
    by_token = is_present.T.tocsr()
    starts = range(0, len(totals), TOKENS_PER_BLOCK)
    return sparse.vstack(
        [_ppmi(by_token[n : n + TOKENS_PER_BLOCK] @ shares, totals, PAIR_SHIFT) for n in starts]
    )


def _ppmi(counts: sparse.csr_array, context_totals: np.ndarray, shift: float = 0.0) -> sparse.csr_array:
    """Turn each row of counts into max(0, ln P(context | token) / P(context) − shift), scaled to length 1."""
    smoothed = context_totals.astype(np.float64) ** CONTEXT_SMOOTHING
    cells = counts.tocoo()
    given_token = cells.data / counts.sum(axis=1)[cells.row]
    by_chance = smoothed[cells.col] / smoothed.sum()
    pmi = np.log(given_token / by_chance) - shift

    is_positive = pmi > 0
    values = pmi[is_positive]
    rows = cells.row[is_positive]
    columns = cells.col[is_positive]
    row_norms = np.sqrt(np.bincount(rows, weights=values**2))
    values /= row_norms[rows]
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=counts.shape)


def _reduce_by_svd(matrix: sparse.csr_array, width: int, rng: np.random.Generator) -> np.ndarray:
    """Reduce each row to `width` numbers, by a randomised SVD (Halko, Martinsson and Tropp 2011)."""
    basis = rng.standard_normal((matrix.shape[0], width + SVD_SPARE_COLUMNS), np.float32)
    for _ in range(SVD_POWER_ITERATIONS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis)).Q
    _, singular_values, directions = np.linalg.svd(matrix.T @ basis, full_matrices=False)
    vectors = (basis @ directions.T * singular_values**SINGULAR_VALUE_POWER)[:, :width]
    is_used = np.diff(matrix.indptr) > 0  # whether the row has any entry
    # Centre the vectors of the tokens that occur. The others get zeros, and so keep their random embeddings.
    vectors[is_used] -= vectors[is_used].mean(axis=0)
    vectors[~is_used] = 0
    # A random rotation spreads the strong directions over all the columns.
    rotation = np.linalg.qr(rng.standard_normal((width, width), np.float32)).Q
    return vectors @ rotation[: vectors.shape[1]]


def _blend_into(table: np.ndarray, vectors: np.ndarray) -> None:
    """Replace each random row of the table with a unit vector that is mostly the counted one."""
    table[:] = _unit_rows(_unit_rows(vectors) + RANDOM_WEIGHT * _unit_rows(table))


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
