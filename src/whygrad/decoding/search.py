"""Choosing tokens one after another: by beam search, or by drawing each. Either can be greedy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import Array, namespace, to_numpy
from whygrad.core.run import Run, scramble
from whygrad.core.sentences import Sentences
from whygrad.ops.activations import softmax
from whygrad.text.tokenizers import Tokenizer

# A draw is among so many of the likeliest tokens, and of those, the ones above this chance.
DRAWN_FROM, RARE = 10, 0.02


class Hypothesis(NamedTuple):
    ids: list[int]  # closed by the end token, unless the length cap came first
    log_probability: float
    score: float  # what hypotheses are ranked by
    steps: Sequence[float] = ()  # each token's log-probability, if a search found it

    @classmethod
    def scored(
        cls, ids: list[int], log_probability: float, penalty: float, steps: Sequence[float] = ()
    ) -> "Hypothesis":
        """Every further token lowers the probability, so without the penalty the shortest would win."""
        return cls(ids, log_probability, log_probability / len(ids) ** penalty, steps)


# What a search needs of a model. It is given each hypothesis's newest id, where that stands, the rows of its past,
# and which of the inputs it belongs to. It returns the rows that the output layer reads, and that layer's weights.
Writer = Callable[[Array, Sentences, Sentences, np.ndarray, Run], tuple[Array, Array, Array]]


@dataclass
class SearchRun(Run):
    """Keeps the keys and values of earlier tokens. Rows are only ever appended: a hypothesis knows
    which rows are its own past, so reordering the beam copies nothing."""

    used: int = 0
    room: int = 0  # rows that will be needed, if that is known
    cache: dict[str, Array] = field(default_factory=dict)

    def remember(self, name: str, rows: Array) -> Array:
        old, end = self.cache.get(name, rows[:0]), self.used + rows.shape[0]
        if end > old.shape[0]:
            room = self.room if end <= self.room else max(2 * end, 16 * rows.shape[0])
            self.cache[name] = namespace(rows).empty(
                (room, rows.shape[1]), dtype=rows.dtype, device=rows.device
            )
            self.cache[name][: self.used] = old[: self.used]
        self.cache[name][self.used : end] = rows
        return self.cache[name]


class Spellings:
    """Subwords can spell one text in several ways, which would fill the beam with copies. Only the first
    hypothesis to reach a text goes on, or of several in one step, the likeliest."""

    def __init__(self, tokens: Tokenizer, sentences: int) -> None:
        self.factors, self.terms = tokens.hashes
        # A hash for each live hypothesis.
        self.texts = scramble(np.arange(1, sentences + 1)).astype(np.uint64)
        self.reached = np.array([2**64 - 1], np.uint64)  # in order

    def without_copies(self, totals: np.ndarray, choices: np.ndarray) -> np.ndarray:
        longer = (self.texts[:, None] * self.factors[choices] + self.terms[choices]).ravel()
        order, totals = np.argsort(longer), totals.copy()
        longer, flat = longer[order], totals.reshape(-1)
        flat[order[self.reached[np.searchsorted(self.reached, longer)] == longer]] = -np.inf
        # The likelier of two goes on to meet the next.
        for place in np.flatnonzero(longer[1:] == longer[:-1]).tolist():
            winner, loser = sorted(order[place : place + 2].tolist(), key=lambda cell: (-flat[cell], cell))
            flat[loser], order[place + 1] = -np.inf, winner
        return totals

    def extend(self, parent: np.ndarray, chosen: np.ndarray, done: np.ndarray) -> None:
        texts = self.texts[parent] * self.factors[chosen] + self.terms[chosen]
        # A stable sort only has to merge the two.
        self.reached, self.texts = (
            np.sort(np.append(self.reached, np.sort(texts)), kind="stable"),
            texts[~done],
        )


def search(
    write: Writer, device: Device, tokens: Tokenizer, caps: Sequence[int], beam: int, penalty: float,
    seeds: Sequence[int] | None = None,
) -> list[list[Hypothesis]]:  # fmt: skip
    """Up to `beam` hypotheses for each input, of at most its cap in tokens: the best first, and the unended last.

    Each sentence has `beam` places. At every step the likeliest continuations fill the free ones, and
    a hypothesis that ends keeps its place for good. So the work shrinks as the search goes on.

    With a seed for each input, the hypotheses are `beam` random draws instead. Those that agree so far go together.
    """
    run, move, write = (
        SearchRun(device.ops),
        device.move,
        device.ops.many_streams(write, max(caps, default=0)),
    )
    banned = move(np.array([*tokens.banned, tokens.end]))
    ended: list[list[Hypothesis]] = [[] for _ in caps]
    free, cap = np.full(len(caps), beam), np.asarray(caps)
    spellings = Spellings(tokens, len(caps)) if beam > 1 and tokens.kind == "subword" and not seeds else None
    options = min(DRAWN_FROM if seeds else beam, len(tokens))

    # One entry for each live hypothesis, grouped by sentence.
    sentence, score = np.arange(len(caps)), np.zeros(len(caps))
    draws, luck = np.full(len(caps), beam if seeds else 1), scramble(np.array(seeds or caps, np.int64))
    ids = np.full((len(caps), 1), tokens.start)
    steps = np.zeros((len(caps), 0), np.float32)
    past = np.zeros((len(caps), 0), np.int64)  # its rows in the cache
    while count := len(sentence):
        step, each = past.shape[1], np.arange(count)
        past = np.column_stack([past, run.used + each])
        newest = Sentences(each[:, None], np.full(count, 1), each, np.full(count, step))
        seen = newest._replace(rows=past, lengths=np.full(count, step + 1))
        x, *output = write(move(ids[:, -1]), newest.moved(move), seen.moved(move), sentence, run)
        run.used += count
        # The end token is banned at the first step: no translation is empty.
        best = device.ops.best_tokens(x, *output, banned[:-1] if step else banned, options)
        choices, log_probabilities = map(to_numpy, best)

        totals = score[:, None] + log_probabilities
        if spellings:
            totals = spellings.without_copies(totals, choices)
        if seeds:
            parent, choice, draws = _drawn(log_probabilities, draws, luck / 2**32)
            luck = scramble(luck[parent] + choices[parent, choice] + 1)
        else:
            parent, choice = _likeliest(totals, sentence, free)
            draws, luck = draws[parent], luck[parent]
        sentence, score, past = sentence[parent], totals[parent, choice], past[parent]
        ids = np.column_stack([ids[parent], choices[parent, choice]])
        steps = np.column_stack([steps[parent], log_probabilities[parent, choice]])
        done = (ids[:, -1] == tokens.end) | (step + 1 >= cap[sentence])
        if spellings:
            spellings.extend(parent, ids[:, -1], done)
        for owner, path, total, by_token, times in zip(
            *(a[done].tolist() for a in (sentence, ids[:, 1:], score, steps, draws)), strict=True
        ):
            ended[owner] += [Hypothesis.scored(path, total, penalty, by_token)] * times
        np.subtract.at(free, sentence[done], 1)
        live = (a[~done] for a in (sentence, score, ids, steps, past, draws, luck))
        sentence, score, ids, steps, past, draws, luck = live
    return [sorted(found, key=lambda h: (h.ids[-1] != tokens.end, -h.score)) for found in ended]


def _likeliest(totals: Array, sentence: Array, free: Array) -> tuple[Array, Array]:
    """The rows and columns of the best cells of `totals`: for each sentence, as many as it has free places."""
    if totals.shape[1] == 1:
        return np.divmod(np.flatnonzero(totals > -np.inf), 1)
    owner, flat = np.repeat(sentence, totals.shape[1]), totals.ravel()
    order = np.lexsort((-flat, owner))
    rank = np.arange(len(order)) - np.searchsorted(owner, owner)
    return np.divmod(order[(rank < free[owner]) & (flat[order] > -np.inf)], totals.shape[1])


def _drawn(log_probabilities: Array, draws: Array, luck: Array) -> tuple[Array, Array, Array]:
    """Shares each row's draws out among its columns, as evenly as their chances allow. Rare ones get none."""
    chances = np.nan_to_num(np.exp(log_probabilities.astype(np.float64)))
    chances[:, 1:] *= chances[:, 1:] >= RARE
    ends = np.cumsum(chances, axis=1)
    shares = np.diff(
        np.floor(ends / np.maximum(ends[:, -1:], 1e-300) * draws[:, None] + luck[:, None]), prepend=0
    )
    rows, columns = np.nonzero(shares)
    return rows, columns, shares[rows, columns].astype(np.int64)


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0  # Scores are divided by it. At 0, the likeliest token is always taken.
    top_k: int | None = None  # Only so many of the likeliest are in the draw,
    top_p: float | None = None  # and of those, only the fewest that hold this share of the probability.

    def odds(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids that are in the draw, and the chance of each."""
        if not self.temperature:
            return np.array([logits.argmax()]), np.ones(1)
        ids = np.arange(len(logits))
        if self.top_k and self.top_k < len(logits):
            ids = np.sort(np.argpartition(-logits, self.top_k - 1)[: self.top_k])
        with np.errstate(over="ignore"):
            chances = softmax((logits[ids] - logits.max()).astype(np.float64) / self.temperature)[0]
        if self.top_p and self.top_p < 1:
            # Those below this cannot be needed, even all together, and sorting them would take long.
            near = np.flatnonzero(chances >= (1 - self.top_p) / len(ids))
            falling = near[np.argsort(-chances[near], kind="stable")]
            kept = falling[: np.searchsorted(np.cumsum(chances[falling]), self.top_p) + 1]
            ids, chances = ids[kept], chances[kept] / chances[kept].sum()
        return ids, chances


def sample(
    read: Callable[[Array, Sentences, Sentences, Run], tuple[Array, Array, Array]],
    device: Device,
    prompt: Sequence[int],
    count: int,
    context: int,
    choose: Callable[[np.ndarray], int],
    threads: int = 1,
) -> Iterator[int]:
    """The `count` tokens that follow the prompt, each chosen from the logits after the one before.

    Only the newest token goes through the model. When the context is full, it reads the later half afresh.
    """
    run, move, text = SearchRun(device.ops, room=min(context, len(prompt) + count)), device.move, list(prompt)
    write = device.ops.one_stream(lambda ids, new, seen, _, run: read(ids, new, seen, run), run.room, threads)
    for _ in range(count):
        if len(text) > context:
            text, run.used = text[-max(1, context // 2) :], 0
        seen = Sentences.packed([len(text)])
        newest = Sentences.packed([len(text) - run.used])._replace(positions=seen.positions[run.used :])
        logits = write(
            move(np.array(text[run.used :])), newest.moved(move), seen.moved(move), newest.sentence, run
        )
        run.used = len(text)
        text.append(choose(logits))
        yield text[-1]
