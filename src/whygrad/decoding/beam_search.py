"""This module does beam search for a batch of inputs. With a beam of 1, that is greedy decoding.

A *hypothesis* is one candidate output. Each input has `beam` *places* for hypotheses. At every step the likeliest
continuations fill the free places, and a hypothesis that ends keeps its place for good, so the work shrinks as the
search goes on. With a beam of 4, for example, once "Hello ." has ended, only the 3 likeliest continuations go on.

The same loop can draw random samples for a batch, which minimum Bayes risk (MBR) decoding and back-translation need.
Samples that are identical so far are stored as one hypothesis with a count, so many samples cost little more than a
few. Their random numbers come from `scramble`, a 32-bit hash.

The model is known only as a `DecodingStep`. Earlier tokens' keys and values are kept in a KV cache, with a row for
each token. A *layout* (`Sentences`) tells the model which rows belong to which hypothesis.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import Array, to_numpy
from whygrad.core.run import Run, scramble
from whygrad.core.sentences import Sentences
from whygrad.decoding.kv_cache import KVCache
from whygrad.text.tokenizers import Tokenizer

SAMPLING_TOP_K = 10  # Sampling draws from this number of the likeliest tokens.
MIN_SAMPLED_PROBABILITY = 0.02  # A less probable token is never sampled, unless it is the likeliest of all.

# One step of a model, for all live hypotheses. It takes their newest ids, a layout of those ids, a layout of the
# cache rows that each attends to, the input that each belongs to, and the KV cache (a kind of `Run`). It returns the
# hidden states, and the weight and bias of the output layer that turns them into logits.
DecodingStep = Callable[[Array, Sentences, Sentences, np.ndarray, Run], tuple[Array, Array, Array]]


class Hypothesis(NamedTuple):
    """A hypothesis is one output of a search, as token ids."""

    ids: list[int]  # The last is the end token, unless the length limit came first.
    log_probability: float
    score: float  # Hypotheses are ranked by this.
    steps: Sequence[float] = ()  # the log-probability of each step's token; empty if they were not recorded

    @classmethod
    def scored(
        cls, ids: list[int], log_probability: float, length_penalty: float, steps: Sequence[float] = ()
    ) -> "Hypothesis":
        """Make a hypothesis whose score is its log-probability, normalised for its length.

        Every further token lowers the probability, so without the length penalty the shortest would win.
        """
        score = log_probability / len(ids) ** length_penalty
        return cls(ids, log_probability, score, steps)


class _Live(NamedTuple):
    """These arrays describe the H hypotheses that have not ended, grouped by input, after L steps."""

    owners: np.ndarray  # [H] the input that each belongs to
    totals: np.ndarray  # [H] the total log-probability of its tokens so far
    ids: np.ndarray  # [H, 1 + L] the start token, and those chosen
    token_log_probs: np.ndarray  # [H, L] each chosen token's log-probability
    cache_rows: np.ndarray  # [H, L] the rows of the KV cache that hold its earlier tokens
    sample_counts: np.ndarray  # [H] how many samples it stands for; in beam search, 1
    random_bits: np.ndarray  # [H] 32 random bits, which decide the next tokens of its samples

    def select(self, index: np.ndarray) -> "_Live":
        return _Live(*[array[index] for array in self])


def beam_search(
    step: DecodingStep,
    device: Device,
    tokenizer: Tokenizer,
    max_lengths: Sequence[int],
    beam: int,
    length_penalty: float,
    seeds: Sequence[int] | None = None,
) -> list[list[Hypothesis]]:
    """Return up to `beam` hypotheses for each input: the best first, but those cut off by the limit last.

    `max_lengths` gives each input's limit in tokens. With a seed for each input, the hypotheses are `beam` random
    samples, and not the likeliest.
    """
    search = _Search(step, device, tokenizer, max_lengths, beam, seeds)
    finished: list[list[Hypothesis]] = [[] for _ in max_lengths]
    while len(search.live.owners):
        search.extend()
        _collect(search.take_finished(), length_penalty, finished)

    def rank(hypothesis: Hypothesis) -> tuple[bool, float]:
        is_cut_off = hypothesis.ids[-1] != tokenizer.end
        return is_cut_off, -hypothesis.score

    return [sorted(hypotheses, key=rank) for hypotheses in finished]


def _collect(ended: _Live, length_penalty: float, finished: list[list[Hypothesis]]) -> None:
    """Add each hypothesis that has ended to its input's list, once for each sample that it stands for."""
    for owner, ids, total, log_probs, sample_count in zip(
        ended.owners.tolist(),
        ended.ids[:, 1:].tolist(),  # without the start token
        ended.totals.tolist(),
        ended.token_log_probs.tolist(),
        ended.sample_counts.tolist(),
        strict=True,
    ):
        finished[owner] += [Hypothesis.scored(ids, total, length_penalty, log_probs)] * sample_count


class _Search:
    """This is the state of one search: the live hypotheses, their KV cache, and each input's free places."""

    def __init__(
        self,
        step: DecodingStep,
        device: Device,
        tokenizer: Tokenizer,
        max_lengths: Sequence[int],
        beam: int,
        seeds: Sequence[int] | None,
    ) -> None:
        input_count = len(max_lengths)
        # `wrap_batch_step` returns the step, or a faster equivalent that the device has for decoding a batch.
        self.step = device.ops.wrap_batch_step(step, max(max_lengths, default=0))
        self.device = device
        self.cache = KVCache(device.ops)
        self.end_token = tokenizer.end
        self.max_lengths = np.asarray(max_lengths)
        self.free_places = np.full(input_count, beam)
        self.is_sampling = bool(seeds)
        self.top_k = min(SAMPLING_TOP_K if self.is_sampling else beam, len(tokenizer))
        # The tokenizer bans some ids at every step. The first step also bans the end token, so that no output is empty.
        self.banned_at_first = device.move(np.array([*tokenizer.banned, tokenizer.end]))
        self.duplicate_filter: _DuplicateFilter | None = None
        # Only subwords can spell one text in several ways. Greedy decoding has no rivals, and samples may repeat.
        if beam > 1 and tokenizer.kind == "subword" and not self.is_sampling:
            self.duplicate_filter = _DuplicateFilter(tokenizer, input_count)
        self.live = _Live(
            owners=np.arange(input_count),
            totals=np.zeros(input_count),
            ids=np.full((input_count, 1), tokenizer.start),
            token_log_probs=np.zeros((input_count, 0), np.float32),
            cache_rows=np.zeros((input_count, 0), np.int64),
            sample_counts=np.full(input_count, beam if self.is_sampling else 1),
            random_bits=scramble(np.array(seeds or [0] * input_count, np.int64)),
        )

    def extend(self) -> None:
        """Replace the live hypotheses with their chosen continuations, each one token longer."""
        live = self.live
        new_rows = self.cache.used + np.arange(len(live.owners))
        cache_rows = np.column_stack([live.cache_rows, new_rows])
        tokens, log_probabilities = self._predict(cache_rows)  # both [H, top_k]
        totals = live.totals[:, None] + log_probabilities
        if self.duplicate_filter:
            totals = self.duplicate_filter.rule_out(totals, tokens)

        # A continuation is a row of `tokens`, which is its parent hypothesis, and a column.
        if self.is_sampling:
            parents, columns, sample_counts = _share_out_samples(
                log_probabilities, live.sample_counts, live.random_bits
            )
            # Hashing in the chosen token gives each continuation of one parent its own random bits. Adding 1 keeps the
            # sum above 0, a number that `scramble` leaves unchanged.
            random_bits = scramble(live.random_bits[parents] + tokens[parents, columns] + 1)
        else:
            parents, columns = _choose_likeliest(totals, live.owners, self.free_places)
            sample_counts = live.sample_counts[parents]
            random_bits = live.random_bits[parents]

        chosen = tokens[parents, columns]
        if self.duplicate_filter:
            self.duplicate_filter.extend(parents, chosen)
        self.live = _Live(
            owners=live.owners[parents],
            totals=totals[parents, columns],
            ids=np.column_stack([live.ids[parents], chosen]),
            token_log_probs=np.column_stack(
                [live.token_log_probs[parents], log_probabilities[parents, columns]]
            ),
            cache_rows=cache_rows[parents],
            sample_counts=sample_counts,
            random_bits=random_bits,
        )

    def take_finished(self) -> _Live:
        """Remove and return the hypotheses that have just ended, or reached their length limit."""
        live = self.live
        length = live.token_log_probs.shape[1]
        is_finished = (live.ids[:, -1] == self.end_token) | (length >= self.max_lengths[live.owners])
        is_live = ~is_finished
        finished = live.select(is_finished)
        np.subtract.at(self.free_places, finished.owners, 1)
        self.live = live.select(is_live)
        if self.duplicate_filter:
            self.duplicate_filter.keep(is_live)
        return finished

    def _predict(self, cache_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run the model for one step. Return each hypothesis's likeliest next tokens and their log-probabilities."""
        move = self.device.move
        count, length = cache_rows.shape
        indices = np.arange(count)
        # To the model, each hypothesis is a sentence of one new token, which attends to all its rows in the cache.
        new = Sentences(
            rows=indices[:, None],
            lengths=np.full(count, 1),
            sentence=indices,
            positions=np.full(count, length - 1),
        )
        past = new._replace(rows=cache_rows, lengths=np.full(count, length))
        newest_ids = move(self.live.ids[:, -1])
        hidden, weight, bias = self.step(
            newest_ids, new.moved(move), past.moved(move), self.live.owners, self.cache
        )
        self.cache.used += count
        # After the first step, the end token, which is last in the array, is no longer banned.
        banned = self.banned_at_first if length == 1 else self.banned_at_first[:-1]
        tokens, log_probabilities = self.device.ops.best_tokens(hidden, weight, bias, banned, self.top_k)
        return to_numpy(tokens), to_numpy(log_probabilities)


def _choose_likeliest(
    totals: np.ndarray, owners: np.ndarray, free_places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the best entries of `totals`: for each input, as many as it has free places.

    `totals` has a row for each hypothesis, and a column for each next token. An entry of −∞ is never chosen.
    """
    width = totals.shape[1]
    if width == 1:  # Greedy decoding has nothing to rank: each row goes on with its only column.
        rows = np.flatnonzero(totals > -np.inf)
        return rows, np.zeros_like(rows)
    entry_owners = np.repeat(owners, width)
    entry_totals = totals.ravel()
    order = np.lexsort((-entry_totals, entry_owners))  # by input, and within each the best first
    # The entries were grouped by input already, so `entry_owners` holds for the sorted entries too.
    # For the owners 0 0 0 1 1, the groups start at 0 0 0 3 3, and the ranks within them are 0 1 2 0 1.
    group_starts = np.searchsorted(entry_owners, entry_owners)
    ranks = np.arange(len(order)) - group_starts
    is_chosen = (ranks < free_places[entry_owners]) & (entry_totals[order] > -np.inf)
    rows, columns = np.divmod(order[is_chosen], width)
    return rows, columns


def _share_out_samples(
    log_probabilities: np.ndarray, sample_counts: np.ndarray, random_bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share each row's samples among its columns. Return the rows and columns that get any, and how many.

    This is systematic sampling: the samples stand evenly spaced along the cumulative probability, from one random
    offset. So each column gets its expected number, rounded up or down. For example, 4 samples and the probabilities
    0.6, 0.3 and 0.1 give the counts 2, 1, 1 or 2, 2, 0 or 3, 1, 0, depending on the offset.
    """
    # A model whose weights have diverged gives NaN, which counts as 0 here.
    probabilities = np.nan_to_num(np.exp(log_probabilities.astype(np.float64)))
    runners_up = probabilities[:, 1:]  # a view of all but column 0, which is the likeliest token
    runners_up[runners_up < MIN_SAMPLED_PROBABILITY] = 0
    cumulative = np.cumsum(probabilities, axis=1)
    cumulative /= np.maximum(cumulative[:, -1:], 1e-300)  # A broken model may give nothing any probability.
    offsets = random_bits / 2**32  # from 0 to 1
    counts_so_far = np.floor(cumulative * sample_counts[:, None] + offsets[:, None])
    counts = np.diff(counts_so_far, prepend=0)
    rows, columns = np.nonzero(counts)
    return rows, columns, counts[rows, columns].astype(np.int64)


class _DuplicateFilter:
    """This keeps a beam from filling with one text that is cut into subwords in several ways.

    For example, "in" + "to" and "into" spell the same text. Only the first hypothesis to reach a text goes on. If
    several reach it in one step, the likeliest goes on. Texts are compared by a rolling hash, which depends on their
    characters and not on where the tokens end.
    """

    def __init__(self, tokenizer: Tokenizer, input_count: int) -> None:
        # Appending token t turns a text's hash h into h * factors[t] + terms[t].
        self.factors, self.terms = tokenizer.hashes
        # Each live hypothesis has a hash. Each input starts from its own, so only texts of the same input match.
        self.hashes = scramble(np.arange(1, input_count + 1)).astype(np.uint64)
        # These are the hashes of all texts so far, sorted. The sentinel 2⁶⁴ − 1 keeps `searchsorted` inside the array.
        self.reached = np.array([2**64 - 1], np.uint64)

    def rule_out(self, totals: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Return a copy of `totals`, with minus infinity for each continuation that would be a duplicate."""
        hashes = (self.hashes[:, None] * self.factors[tokens] + self.terms[tokens]).ravel()
        entries = np.argsort(hashes)  # indices into the flattened `totals`, in the order of their hashes
        hashes = hashes[entries]
        totals = totals.copy()
        entry_totals = totals.reshape(-1)  # a view

        was_reached = self.reached[np.searchsorted(self.reached, hashes)] == hashes
        entry_totals[entries[was_reached]] = -np.inf

        # Sorting has made equal hashes neighbours. Of each such pair, the less likely is ruled out. The winner takes
        # the pair's second position, so that it also meets a third entry with the same hash, if there is one.
        for index in np.flatnonzero(hashes[1:] == hashes[:-1]).tolist():
            rivals = entries[index : index + 2].tolist()
            winner, loser = sorted(rivals, key=lambda entry: (-entry_totals[entry], entry))
            entry_totals[loser] = -np.inf
            entries[index + 1] = winner
        return totals

    def extend(self, parents: np.ndarray, tokens: np.ndarray) -> None:
        """Append the chosen tokens to their parents' texts, and note that those texts have been reached."""
        self.hashes = self.hashes[parents] * self.factors[tokens] + self.terms[tokens]
        # NumPy's stable sort is the faster here, because it only has to merge the two sorted halves.
        self.reached = np.sort(np.append(self.reached, np.sort(self.hashes)), kind="stable")

    def keep(self, is_live: np.ndarray) -> None:
        """Drop the hashes of the hypotheses that have ended."""
        self.hashes = self.hashes[is_live]
