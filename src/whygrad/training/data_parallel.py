"""The parallelism around a step: a batch is shared out over processes, then over threads, then into passes."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from whygrad.backends import open_device
from whygrad.backends.devices import memory_errors
from whygrad.core.arrays import Array, namespace
from whygrad.core.run import Batch
from whygrad.training.process_group import Ranks
from whygrad.training.threads import Map, threads

# With fewer rows than this, a thread's matrix products are too small to pay for its copy of the gradient.
LEAST_SHARE = 192

# Takes a share of a batch, adds its gradient into a buffer, and returns its part of the loss.
Pass = Callable[[Batch, Array], Array]


class Team:
    """A share bigger than `most_rows` is done in several passes, to bound the memory. If that runs out all the
    same, `most_rows` is halved. `place` moves a share to where the parameters are."""

    def __init__(
        self,
        threads: int = 1,
        ranks: Ranks | None = None,
        most_rows: int = 1 << 20,
        place: Callable[[Any], Batch] = lambda share: share,
        least_share: int = LEAST_SHARE,
    ) -> None:
        self.threads, self.ranks, self.most_rows = threads, ranks or Ranks(), most_rows
        self.place, self.least_share = place, least_share
        self.workers = 1  # threads that the last batch kept busy
        self._gradients: list[Array] = []  # one buffer for each
        self._map: Map = lambda job, items: list(map(job, items))

    @contextmanager
    def at_work(self) -> Iterator[None]:
        alone = self._map
        with threads(self.threads) as self._map:
            try:
                yield
            finally:
                self._map = alone

    def each(self, job: Callable[[int], Any]) -> list[Any]:
        """Calls it with each worker's number, all at the same time. A run that diverges shows in its loss."""
        return self._map(np.errstate(all="ignore")(job), range(self.workers))

    def add_up(
        self, one_pass: Pass, batch: Batch, like: Array, spans: Sequence[Sequence[slice]] = ()
    ) -> tuple[Array, Array]:
        """The loss and the gradient of the whole batch. With `spans` for each process, each gets only its own."""
        losses = self._passes(one_pass, batch, like)
        total, *others = self._gradients[: self.workers]

        def add_stretch(n: int) -> None:
            span = slice(len(total) * n // self.workers, len(total) * (n + 1) // self.workers)
            stretch = total[span]
            for other in others:
                stretch += other[span]

        if others:
            self.each(add_stretch)
        loss = namespace(like).reshape(sum(losses[1:], losses[0]), (1,))
        if len(spans) > 1:
            self.ranks.add_up_parts(total, spans)
        else:
            self.ranks.add_up(total)
        self.ranks.add_up(loss)
        return loss, total

    def _passes(self, one_pass: Pass, batch: Batch, like: Array) -> list[Array]:
        xp, shares = namespace(like), [self.place(share) for share in self._shares(batch)]
        self.workers = max(1, min(self.threads, len(shares)))
        self._gradients += [xp.zeros_like(like) for _ in range(self.workers - len(self._gradients))]

        def work(n: int) -> Array:
            gradients = self._gradients[n]
            gradients[...] = 0
            return sum(
                (one_pass(share, gradients) for share in shares[n :: self.workers]), xp.zeros_like(like[0])
            )

        try:
            return self.each(work)
        except memory_errors():
            self.most_rows = min(self.most_rows, max(share.size for share in shares)) // 2
            if not self.most_rows:
                raise
        return self._passes(one_pass, batch, like)

    def _shares(self, batch: Batch) -> list[Batch]:
        mine = batch.split(self.ranks.count)[self.ranks.rank :][:1]
        if not mine:
            return []
        workers = max(1, min(self.threads, mine[0].size // self.least_share))
        return list(mine[0].split(workers * math.ceil(mine[0].size / workers / self.most_rows)))


@contextmanager
def join_ranks(device: str = "cpu") -> Iterator[Ranks]:
    """The processes that torchrun started together with this one; or this one alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        yield Ranks()
        return
    from whygrad.training.torch_ranks import TorchRanks

    open_device(device)  # This picks the process's GPU, or says why there is none.
    ranks = TorchRanks(device)
    try:
        yield ranks
    finally:
        ranks.leave()
