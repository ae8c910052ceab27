"""This module runs a translation model on many sentences, from token ids to token ids.

It does beam search, minimum Bayes risk (MBR) decoding and the scoring of given targets (forced decoding). It splits the
work into batches that fit the memory, and shares those among the cores. It knows nothing of paragraphs, numbers or
markup: for those, a `Translator` hands a `Decoder` to the `localize` package.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar
from zlib import crc32

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import Device, out_of_memory_errors, report_out_of_memory
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Run
from whygrad.decoding.beam_search import Hypothesis, beam_search
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation import mbr
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.tokenizers import Tokenizer
from whygrad.training.threads import core_count, thread_pool

Result = TypeVar("Result")
# A job takes the indices of some sentences, and returns a result for each.
Job = Callable[[list[int]], list[Result]]

MAX_CHARACTERS_PER_TOKEN = 32  # A sentence is assumed to average no more characters a token than this.
# For more sentences than this, it pays to repack the weights into the layout that the fastest kernels read.
MAX_SENTENCES_WITHOUT_REPACKING = 4
# A sentence's cost is a rough measure of the work that it needs, in about the units of one token.
# Once the total cost is over this, about twenty sentences, a faster device is worth the time that it takes to open.
SHORT_TOTAL_COST = 300
MIN_BATCH_COST = 64  # Work is not divided into smaller batches than this just to occupy more threads.
MIN_BATCH_CAPACITY = 1024  # Any device is assumed to have room for a batch of this cost.
# This is the least work for a batch, in parameters × cost. With less, the threads would mostly wait for Python's global
# interpreter lock.
MIN_WORK_PER_BATCH = 10**9
COST_DOUBLING_TOKENS = 48  # In a sentence of this length, each token costs twice as much as in a short one.


class Decoder:
    """This is a whole encoder-decoder model with its tokenizers, placed on a device (a back end, such as the CPU's).

    `config` holds the settings for translating, such as its length limits. `description` says how it was trained.
    """

    @report_out_of_memory(Message("use a smaller model"))
    def __init__(
        self,
        model: Transformer,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        config: TranslatorConfig,
        description: dict[str, Any] | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.source_tokenizer = source_tokenizer
        self.target_tokenizer = target_tokenizer
        self.config = config
        self.description = description or {}
        self.device = device or open_device("cpu")
        self.threads = (threads or core_count()) if self.device.threaded else 1
        # A caller may start on a device that opens quickly, and set this to a function that opens a faster one. The
        # function is called, and then cleared, once there has been enough work to repay the wait.
        self.open_faster_device: Callable[[], Device] | None = None
        self._total_cost = 0
        self.device.place(model.parameters)

    def fits(self, sentence: str) -> bool:
        """Tell whether a sentence is short enough to be translated in one piece."""
        max_tokens = self.config.longest_source
        # The caller cuts up a long line by asking about many of its parts, so clear cases are decided without encoding.
        if len(sentence) > MAX_CHARACTERS_PER_TOKEN * max_tokens:
            return False
        # At worst each byte is a token, and there are a leading space and the end token besides.
        if len(sentence.encode(errors="replace")) < max_tokens - 1:
            return True
        return len(self.source_tokenizer.encode(sentence)) <= max_tokens

    def search_batch(
        self,
        sources: list[list[int]],
        max_lengths: list[int],
        beam: int,
        length_penalty: float | None = None,
        sample: bool = False,
        device: Device | None = None,
    ) -> list[list[Hypothesis]]:
        """Do one beam search for all these sources, on this thread. Return each one's hypotheses, the best first.

        With `sample`, the hypotheses are `beam` random samples. Each source is seeded by its own ids, so its samples do
        not depend on what else is in the batch.
        """
        device = device or self.device
        if length_penalty is None:
            length_penalty = self.config.length_penalty
        seeds = [crc32(np.array(ids, np.int32).tobytes()) for ids in sources] if sample else None
        step = self.model.start_decoding(sources, device.move, Run(device.ops))
        return beam_search(step, device, self.target_tokenizer, max_lengths, beam, length_penalty, seeds)

    def search(
        self,
        sources: list[list[int]],
        beam: int,
        length_penalty: float,
        batch: int | None,
        sample: bool = False,
    ) -> list[list[Hypothesis]]:
        """Do beam search, or sampling, for any number of sources: at most `batch` in each batch, on all threads."""
        # The cost grows with the length and the beam's width: 10 tokens cost 6 at a width of 1, and 16 at a width of 5.
        costs = [len(ids) * (beam + 1) // 4 + 1 for ids in sources]
        self._add_cost(sum(costs))
        device = self.device
        if len(sources) > MAX_SENTENCES_WITHOUT_REPACKING:
            device = replace(device, ops=device.ops.with_fixed_weights())

        def search_some(indices: list[int]) -> list[list[Hypothesis]]:
            chosen = [sources[index] for index in indices]
            max_lengths = [self.config.cap(len(ids)) for ids in chosen]  # of the translations
            return self.search_batch(chosen, max_lengths, beam, length_penalty, sample, device)

        # Long sentences cost more for each token, since their last steps run when most of the batch has finished.
        costs = [
            cost + cost * len(ids) // COST_DOUBLING_TOKENS for cost, ids in zip(costs, sources, strict=True)
        ]
        beams = self._run_in_batches(search_some, costs, batch)
        if not sample and not all(beams):  # A search finds nothing only if every score is NaN.
            raise InputError(
                Message("This model's numbers are not finite, so it cannot translate. Train it again.")
            )
        return beams

    def search_with_mbr(
        self, sources: list[list[int]], beam: int, length_penalty: float, batch: int | None
    ) -> list[list[Hypothesis]]:
        """Do beam search, and then MBR decoding where the model is unsure.

        `config.consensus` is the stored switch for MBR decoding. A beam of 1 asks for plain greedy decoding, with none.
        """
        beams = self.search(sources, beam, length_penalty, batch)
        if not self.config.consensus or beam == 1:
            return beams
        unsure = [index for index, hypotheses in enumerate(beams) if mbr.is_unsure(hypotheses[0])]
        unsure_sources = [sources[index] for index in unsure]
        all_samples = self.search(unsure_sources, mbr.SAMPLE_COUNT, length_penalty, batch, sample=True)
        for index, samples in zip(unsure, all_samples, strict=True):
            ranked = mbr.rerank(beams[index], samples, self.target_tokenizer)
            beams[index] = ranked[: len(beams[index])]
        return beams

    def force_end(self, source: list[int], hypothesis: Hypothesis, length_penalty: float) -> Hypothesis:
        """Give an end token to a hypothesis that ran into the length limit, and score it again.

        The `localize` package calls this if a search leaves it with such a hypothesis. One nearly always repeats
        itself, so the repeats are cut.
        """
        ids = [*cut_before_loop(hypothesis.ids), self.target_tokenizer.end]
        (log_probabilities,) = self._score_batch([source], [ids])
        return Hypothesis.scored(
            ids, float(log_probabilities.sum()), length_penalty, log_probabilities.tolist()
        )

    def score_targets(self, sources: Sequence[list[int]], targets: Sequence[list[int]]) -> list[np.ndarray]:
        """Return, for each pair, the log-probability of each of its target's tokens."""
        # Scoring is one pass, and is counted as a quarter of the cost of a search.
        self._add_cost(sum(map(len, targets)) // 4)

        def score_some(indices: list[int]) -> list[np.ndarray]:
            return self._score_batch(
                [sources[index] for index in indices], [targets[index] for index in indices]
            )

        costs = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        return self._run_in_batches(score_some, costs)

    def _score_batch(self, sources: list[list[int]], targets: list[list[int]]) -> list[np.ndarray]:
        """Score some pairs in one forward pass, with teacher forcing."""
        model = self.model
        run = Run(self.device.ops)
        on_host = PairBatch.of(sources, targets, self.target_tokenizer.start)
        batch = on_host.moved(self.device.move)
        memory, _ = model.encode(batch.source_ids, batch.source, run)
        # `memory` is what the encoder gives cross-attention. `seen` differs from `target` only with a KV cache.
        hidden, _ = model.decode(
            batch.input_ids, memory, target=batch.target, seen=batch.target, source=batch.source, run=run
        )
        scores = run.ops.target_scores(
            hidden, model.output_weight.value, model.output_bias.value, batch.target_ids
        )
        target_ends = np.cumsum(on_host.target.lengths)
        return np.split(to_numpy(scores).astype(np.float64), target_ends[:-1])

    def _add_cost(self, cost: int) -> None:
        """Count work that is about to be done, and change to the faster device once the total is large enough."""
        self._total_cost += cost
        if self.open_faster_device and self._total_cost > SHORT_TOTAL_COST:
            self.device = self.open_faster_device()
            self.open_faster_device = None

    @report_out_of_memory(Message("use a smaller {--batch} or {--beam}, or shorter sentences"))
    def _run_in_batches(
        self, job: Job[Result], costs: list[int], max_sentences: int | None = None
    ) -> list[Result]:
        """Run a job on sentences of these costs, in batches, and return the results in the sentences' order."""
        batches = _make_batches(costs, self._choose_batch_cost(sum(costs)), max_sentences)
        # While `open_faster_device` is set, little work has been done so far. A single batch then gets no thread pool:
        # just finding the BLAS library, to limit its threads, would take longer than the batch.
        skips_thread_pool = len(batches) < 2 and self.open_faster_device
        pool = nullcontext(map) if skips_thread_pool else thread_pool(self.threads)
        with pool as map_on_threads:
            results = chain.from_iterable(map_on_threads(partial(_run_within_memory, job), batches))
            results_by_index = dict(zip(chain.from_iterable(batches), results, strict=True))
        return [results_by_index[index] for index in range(len(costs))]

    def _choose_batch_cost(self, total_cost: int) -> int:
        """Return the cost at which a batch is full, so that batches fit the device and divide evenly among threads."""
        # `device.cells` is the most tokens × width that a training pass should hold.
        # With no backward pass to keep values for, a batch may be twice the size of one in training.
        capacity = max(2 * self.device.cells // self.model.shape.width, MIN_BATCH_CAPACITY)
        batches_per_thread = math.ceil(total_cost / capacity / self.threads)
        even_share = math.ceil(total_cost / max(1, batches_per_thread * self.threads))
        return max(even_share, MIN_BATCH_COST, MIN_WORK_PER_BATCH // self.model.parameters.size)


def _make_batches(costs: list[int], batch_cost: int, max_sentences: int | None) -> list[list[int]]:
    """Group the sentences' indices, the costliest first. Sentences of like cost share a batch and end together."""
    batches: list[list[int]] = []
    filled = 0
    for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
        if not batches or filled >= batch_cost or len(batches[-1]) == max_sentences:
            batches.append([])
            filled = 0
        batches[-1].append(index)
        filled += costs[index]
    return batches


def _run_within_memory(job: Job[Result], indices: list[int]) -> list[Result]:
    """Run a job on one batch. If the memory runs out, run it on each half."""
    try:
        return job(indices)
    except out_of_memory_errors():
        if len(indices) == 1:
            raise
    # This is outside the handler, so that the failed attempt's arrays have been freed.
    middle = len(indices) // 2
    return _run_within_memory(job, indices[:middle]) + _run_within_memory(job, indices[middle:])


def cut_before_loop(ids: list[int]) -> list[int]:
    """Cut the ids where they start to loop: where a phrase is at once repeated twice, or repeated up to the end.

    So "I am so so so glad" becomes "I am so", and "it is good is good" becomes "it is good".
    """
    for start in range(1, len(ids)):
        for period in range(1, min(start, len(ids) - start) + 1):
            stop = min(start + 2 * period, len(ids))
            if ids[start:stop] == ids[start - period : stop - period]:
                return ids[:start]
    return ids
