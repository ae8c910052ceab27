"""A model with its tokenizers on a device: searches and scores of many sentences, in batches over the cores."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import Device, memory_errors, memory_reported
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Run
from whygrad.decoding.search import Hypothesis, search
from whygrad.errors import InputError
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation.mbr import DRAWS, UNSURE, by_agreement
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.tokenizers import Tokenizer
from whygrad.training.threads import core_count, threads

LONGEST_TOKEN = 32  # characters; no sentence has more than so many for each of its tokens
FEW = 4  # sentences, which do not repay packing the weights
SHARED_FROM = 10**9  # parameters × size. With less, threads would only wait for each other's Python.
SHORT_JOB = 300  # about twenty sentences


class Decoder:
    # A device to go over to, once there is enough work to repay opening it.
    faster: Callable[[], Device] | None = None
    _work = 0

    @memory_reported("use a smaller model")
    def __init__(
        self,
        model: Transformer,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        usage: TranslatorConfig,
        description: dict[str, Any] | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.model, self.source_tokenizer, self.target_tokenizer = model, source_tokenizer, target_tokenizer
        self.usage, self.description = usage, description or {}
        self.device = device or open_device("cpu")
        self.threads = (threads or core_count()) if self.device.threaded else 1
        self.device.place(model.parameters)

    def hypotheses(
        self,
        sources: list[list[int]],
        caps: list[int],
        beam: int,
        penalty: float | None = None,
        drawn: bool = False,
        device: Device | None = None,
    ) -> list[list[Hypothesis]]:
        """One search, from token ids to token ids. If they are `drawn`, a source's own ids decide its luck."""
        device = device or self.device
        write = self.model.writer(sources, device.move, Run(device.ops))
        penalty = self.usage.length_penalty if penalty is None else penalty
        seeds = [crc32(np.array(ids, np.int32).tobytes()) for ids in sources] if drawn else None
        return search(write, device, self.target_tokenizer, caps, beam, penalty, seeds)

    def searched(
        self, sources: list[list[int]], beam: int, penalty: float, batch: int | None, drawn: bool = False
    ) -> list[list[Hypothesis]]:
        """As many searches as these sentences need."""
        sizes = [len(ids) * (beam + 1) // 4 + 1 for ids in sources]
        self._count_work(sum(sizes))
        device = (
            replace(self.device, ops=self.device.ops.with_fixed_weights())
            if len(sources) > FEW
            else self.device
        )

        def one(chosen: list[int]) -> list[list[Hypothesis]]:
            ids = [sources[n] for n in chosen]
            return self.hypotheses(
                ids, [self.usage.cap(len(source)) for source in ids], beam, penalty, drawn, device
            )

        # The longest sentences cost more for each token, since their last steps have few rows.
        found = self._in_batches(
            one, [size + size * len(ids) // 48 for size, ids in zip(sizes, sources, strict=True)], batch
        )
        if not (drawn or all(found)):
            raise InputError(
                "This model's numbers are not finite, so it cannot translate. Train it again.",
                "这个模型里有不是有限值的数，所以无法翻译。请重新训练。",
            )
        return found

    def agreed(
        self, sources: list[list[int]], beam: int, penalty: float, batch: int | None
    ) -> list[list[Hypothesis]]:
        """The same, except that where a model of few pairs is unsure, its candidates are ranked by consensus."""
        found = self.searched(sources, beam, penalty, batch)
        if self.usage.consensus and beam > 1:
            unsure = [n for n, own in enumerate(found) if own[0].log_probability < UNSURE]
            for n, drawn in zip(
                unsure, self.searched([sources[n] for n in unsure], DRAWS, penalty, batch, True), strict=True
            ):
                found[n] = by_agreement(found[n], drawn, self.target_tokenizer)[: len(found[n])]
        return found

    def closed(self, source: list[int], found: Hypothesis, penalty: float) -> Hypothesis:
        """A hypothesis that ran into the length cap is nearly always going round in a loop. Keep one round."""
        if found.ids[-1] == self.target_tokenizer.end:
            return found
        ids = [*without_loop(found.ids), self.target_tokenizer.end]
        (steps,) = self._forced([source], [ids])
        return Hypothesis.scored(ids, float(steps.sum()), penalty, steps.tolist())

    def forced(self, sources: Sequence[list[int]], targets: Sequence[list[int]]) -> list[np.ndarray]:
        """For each pair, the log-probability of each of its target's tokens."""
        self._count_work(sum(map(len, targets)) // 4)
        return self._in_batches(
            lambda chosen: self._forced([sources[n] for n in chosen], [targets[n] for n in chosen]),
            [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)],
        )

    def fits(self, sentence: str) -> bool:
        most = self.usage.longest_source
        # A long line is halved again and again, and would be encoded at every size.
        return len(sentence) <= LONGEST_TOKEN * most and (
            len(sentence.encode(errors="replace")) < most - 1
            or len(self.source_tokenizer.encode(sentence)) <= most
        )

    def _count_work(self, size: int) -> None:
        self._work += size
        if self.faster and self._work > SHORT_JOB:
            self.device, self.faster = self.faster(), None

    def _forced(self, sources: list[list[int]], targets: list[list[int]]) -> list[np.ndarray]:
        on_host = PairBatch.of(sources, targets, self.target_tokenizer.start)
        batch, model, run = on_host.moved(self.device.move), self.model, Run(self.device.ops)
        memory = model.encode(batch.source_ids, batch.source, run)[0]
        x = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)[0]
        scores = run.ops.target_scores(
            x, model.output_weight.value, model.output_bias.value, batch.target_ids
        )
        return np.split(to_numpy(scores).astype(np.float64), np.cumsum(on_host.target.lengths)[:-1])

    @memory_reported("use a smaller --batch or --beam, or shorter sentences")
    def _in_batches(
        self, job: Callable[[list[int]], list[Any]], sizes: list[int], most: int | None = None
    ) -> list[Any]:
        """job(indices) → a result for each. Items of like size go together, so that they finish together,
        and each core takes whole batches."""
        room = max(2 * self.device.cells // self.model.shape.width, 1024)  # No backward pass needs room.
        rounds = math.ceil(sum(sizes) / room / self.threads)
        least = max(64, SHARED_FROM // self.model.parameters.size)
        room = max(math.ceil(sum(sizes) / max(1, rounds * self.threads)), least)
        batches: list[list[int]] = []
        filled = room
        for n in sorted(range(len(sizes)), key=lambda n: -sizes[n]):
            if filled >= room or len(batches[-1]) == most:
                batches.append([])
                filled = 0
            batches[-1].append(n)
            filled += sizes[n]

        def in_halves_if_need_be(chosen: list[int]) -> list[Any]:
            try:
                return job(chosen)
            except memory_errors():
                if len(chosen) == 1:
                    raise
            middle = len(chosen) // 2
            return in_halves_if_need_be(chosen[:middle]) + in_halves_if_need_be(chosen[middle:])

        # For a short job, even finding the matrix library would take longer.
        is_short = len(batches) < 2 and self.faster
        with nullcontext(map) if is_short else threads(self.threads) as each:
            results = {
                n: r
                for chosen, rs in zip(batches, each(in_halves_if_need_be, batches), strict=True)
                for n, r in zip(chosen, rs, strict=True)
            }
        return [results[n] for n in range(len(sizes))]


def without_loop(ids: list[int]) -> list[int]:
    """Cut just before the first stretch that repeats the one before it twice over, or once up to the end."""
    for start in range(1, len(ids)):
        for period in range(1, min(start, len(ids) - start) + 1):
            stop = min(start + 2 * period, len(ids))
            if ids[start:stop] == ids[start - period : stop - period]:
                return ids[:start]
    return ids
