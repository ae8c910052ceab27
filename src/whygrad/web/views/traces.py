"""This module is an LRU cache of explanations, so that a click on another number of a page does not rerun the model.

An *explanation* holds a *trace*, the record of every value and gradient of one example's forward and backward pass, and
can write out the arithmetic behind any of them. A *stage* is one named array of a trace. An explanation that is wanted
after it was evicted is simply made again.
"""

import gc
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from whygrad.insight.explain.explanation import Explanation
from whygrad.web.server.replies import Json

MAX_TRACES = 40
MAX_TOTAL_BYTES = 400_000_000
# A trace has reference cycles, and too few objects to set off Python's collector. So the collector is run by hand
# whenever this number of bytes has been evicted.
BYTES_BETWEEN_COLLECTIONS = MAX_TOTAL_BYTES // 4
# A stage holds about four arrays of its size: its value, its gradient, the shares of that gradient from the operations
# that read it, and what its own operation keeps for the backward pass.
ARRAYS_PER_STAGE = 4

SomeExplanation = TypeVar("SomeExplanation", bound=Explanation)


class Traced(NamedTuple, Generic[SomeExplanation]):
    """An example's explanation, with a summary of the example for the page, such as the model's answer to it."""

    explanation: SomeExplanation
    summary: Json


class TraceCache(Generic[SomeExplanation]):
    """This cache holds the explanations of one page's model. It is safe to use from several threads."""

    def __init__(self) -> None:
        # The most recently used entry comes last.
        self._traces: OrderedDict[Hashable, Traced[SomeExplanation]] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}  # in bytes
        self._uncollected_bytes = 0
        self._lock = Lock()
        self._tracing_lock = Lock()

    def get(self, key: Hashable, trace: Callable[[], Traced[SomeExplanation]]) -> Traced[SomeExplanation]:
        """Return the entry for a key, and call `trace` to make it if there is none.

        Only one entry is made at a time, which bounds the memory that many visitors can take.
        """
        traced = self._look_up(key)
        if traced:
            return traced
        with self._tracing_lock:
            traced = self._look_up(key)  # Another thread may have made it while this one waited.
            if not traced:
                traced = trace()
                self._add(key, traced)
            return traced

    def _look_up(self, key: Hashable) -> Traced[SomeExplanation] | None:
        with self._lock:
            if key not in self._traces:
                return None
            self._traces.move_to_end(key)
            return self._traces[key]

    def _add(self, key: Hashable, traced: Traced[SomeExplanation]) -> None:
        """Add an entry, after evicting the least recently used ones until there is room for it."""
        size = _estimate_bytes(traced.explanation)
        with self._lock:
            while self._traces and not self._has_room(size):
                oldest_key = next(iter(self._traces))
                del self._traces[oldest_key]
                self._uncollected_bytes += self._sizes.pop(oldest_key)
            self._traces[key] = traced
            self._sizes[key] = size
        if self._uncollected_bytes > BYTES_BETWEEN_COLLECTIONS:
            self._uncollected_bytes = 0
            gc.collect()

    def _has_room(self, size: int) -> bool:
        return len(self._traces) < MAX_TRACES and sum(self._sizes.values()) + size <= MAX_TOTAL_BYTES


def _estimate_bytes(explanation: Explanation) -> int:
    """Estimate the memory that an explanation takes, apart from the parameters, which belong to the model."""
    stages = [record for record in explanation.trace.values() if record.operation != "parameter"]
    return ARRAYS_PER_STAGE * sum(np.asarray(record.value).nbytes for record in stages)
