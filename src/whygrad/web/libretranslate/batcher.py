"""This module translates the texts of many requests together, which is known as dynamic batching.

Whatever arrives while one batch is being translated makes up the next. So a lone request starts at once.
A *passage* is one unit of a document, such as a paragraph, as a list of strings and inline markup.
"""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fastapi import HTTPException

from whygrad.localize.passages import Passage, text_of
from whygrad.messages import Message
from whygrad.tasks.translation.translator import Translator

MAX_WAITING_JOBS = 500
BATCH_CHARACTERS = 10_000  # A batch takes no more jobs once it has this number of characters.


@dataclass(frozen=True)
class _Job:
    """What one request wants translated: plain texts, or passages of a document."""

    texts: Sequence[str] = ()
    n_best: int = 0  # how many translations of each text are wanted
    passages: Sequence[Passage] = ()

    @property
    def characters(self) -> int:
        in_texts = sum(len(text) for text in self.texts)
        return in_texts + sum(len(text_of(passage)) for passage in self.passages)


class _Result(NamedTuple):
    """A job's translations."""

    candidates: list[list[str]]  # of each text, the best first
    passages: list[Passage]


class _Waiting(NamedTuple):
    """A job in the queue, with the future that its request awaits."""

    job: _Job
    future: asyncio.Future[_Result]


class Batcher:
    """This class queues jobs for one translator, and translates a batch at a time in a thread."""

    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self._queue: deque[_Waiting] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def translate_texts(self, texts: list[str], count: int) -> list[list[str]]:
        """Return the `count` best translations of each text."""
        result = await self._submit(_Job(texts=texts, n_best=count))
        return result.candidates

    async def translate_passages(self, passages: Sequence[Passage]) -> list[Passage]:
        """Translate a document's passages a batch at a time, so that other requests can get in between."""
        translations = []
        for chunk in _split_into_batches(passages):
            result = await self._submit(_Job(passages=chunk))
            translations += result.passages
        return translations

    async def _submit(self, job: _Job) -> _Result:
        """Queue a job, start the worker if it is not running, and wait for the result."""
        if len(self._queue) >= MAX_WAITING_JOBS:
            busy = Message("Slowdown: {count} requests are waiting already.", count=MAX_WAITING_JOBS)
            raise HTTPException(429, busy)
        future: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(job, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain_queue())
        # If the request is cancelled, the future must stay open, since the worker is still going to set it.
        return await asyncio.shield(future)

    async def _drain_queue(self) -> None:
        while self._queue:
            await self._run_batch(self._take_batch())

    def _take_batch(self) -> list[_Waiting]:
        """Take jobs from the front of the queue until they fill a batch."""
        batch = []
        characters = 0
        while self._queue and characters < BATCH_CHARACTERS:
            waiting = self._queue.popleft()
            batch.append(waiting)
            characters += waiting.job.characters
        return batch

    async def _run_batch(self, batch: list[_Waiting]) -> None:
        """Translate a batch, and set its futures. If it fails, run its jobs singly, so that only a bad one fails."""
        try:
            results = await asyncio.to_thread(self._translate, [waiting.job for waiting in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            else:
                for waiting in batch:
                    await self._run_batch([waiting])
        else:
            for waiting, result in zip(batch, results, strict=True):
                waiting.future.set_result(result)

    def _translate(self, jobs: list[_Job]) -> list[_Result]:
        """Translate all the jobs' texts in one call and their passages in another, and deal the results out."""
        texts: list[str] = []
        passages: list[Passage] = []
        for job in jobs:
            texts += job.texts
            passages += job.passages
        most_candidates = max(job.n_best for job in jobs)
        n_best_lists = iter(self.translator.n_best(texts, most_candidates) if texts else ())
        # `assess` translates passages and rates its confidence. Only the translations, its `parts`, are used here.
        assessments = iter(self.translator.assess(passages) if passages else ())

        # Each job takes its own results from the front of those two iterators.
        results = []
        for job in jobs:
            candidates = []
            for _ in job.texts:
                best = next(n_best_lists)[: job.n_best]
                candidates.append([candidate.text for candidate in best])
            translated_passages = [next(assessments).parts for _ in job.passages]
            results.append(_Result(candidates, translated_passages))
        return results


def _split_into_batches(passages: Sequence[Passage]) -> Iterator[list[Passage]]:
    """Yield consecutive passages in lists, ending each list as soon as it has a batch's worth of characters."""
    chunk = []
    characters = 0
    for passage in passages:
        chunk.append(passage)
        characters += len(text_of(passage))
        if characters >= BATCH_CHARACTERS:
            yield chunk
            chunk = []
            characters = 0
    if chunk:
        yield chunk
