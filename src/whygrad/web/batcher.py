"""Translating the texts of many requests together."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi import HTTPException

from whygrad.localize.passages import Passage, text_of
from whygrad.tasks.translation.translator import Translator

MOST_WAITING = 500  # requests
BATCH_CHARACTERS = 10_000  # after which a batch takes no more requests


class Order(NamedTuple):
    texts: Sequence[Any]  # texts, or a document's passages
    candidates: int  # for each text; 0 for passages
    answer: asyncio.Future[list[Any]]


class Batcher:
    """Whatever arrives while one batch is being translated makes up the next. So a lone request never waits."""

    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self._waiting: deque[Order] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def translate(self, texts: list[str], count: int) -> list[list[str]]:
        """The `count` best translations of each text."""
        return await self._ordered(texts, count)

    async def translate_passages(self, passages: Sequence[Passage]) -> list[Passage]:
        """A batch at a time, so that a long document lets other requests in between."""
        done: list[Passage] = []
        while len(done) < len(passages):
            stop, size = len(done), 0
            while stop < len(passages) and size < BATCH_CHARACTERS:
                stop, size = stop + 1, size + len(text_of(passages[stop]))
            done += await self._ordered(passages[len(done) : stop], 0)
        return done

    async def _ordered(self, texts: Sequence[Any], count: int) -> list[Any]:
        if len(self._waiting) >= MOST_WAITING:
            raise HTTPException(429, f"Slowdown: {MOST_WAITING} requests are waiting already.")
        order = Order(texts, count, asyncio.get_running_loop().create_future())
        self._waiting.append(order)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(order.answer)

    async def _work(self) -> None:
        while self._waiting:
            orders, size = [], 0
            while self._waiting and size < BATCH_CHARACTERS:
                orders.append(self._waiting.popleft())
                size += sum(len(t if isinstance(t, str) else text_of(t)) for t in orders[-1].texts)
            await self._serve(orders)

    async def _serve(self, orders: list[Order]) -> None:
        try:
            answers = await asyncio.to_thread(self._answers, orders)
        except Exception as fault:
            if len(orders) == 1:
                return orders[0].answer.set_exception(fault)
            for order in orders:  # so that only the one at fault fails
                await self._serve([order])
        else:
            for order, answer in zip(orders, answers, strict=True):
                order.answer.set_result(answer)

    def _answers(self, orders: list[Order]) -> list[list[Any]]:
        texts = [text for order in orders if order.candidates for text in order.texts]
        passages = [passage for order in orders if not order.candidates for passage in order.texts]
        found = iter(
            self.translator.n_best(texts, max(order.candidates for order in orders)) if texts else ()
        )
        assessed = iter(self.translator.assess(passages) if passages else ())
        return [
            [[c.text for c in next(found)[:count]] if count else next(assessed).parts for _ in own]
            for own, count, _ in orders
        ]
