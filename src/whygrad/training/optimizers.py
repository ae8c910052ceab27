"""SGD, AdamW and Muon. The arithmetic is in ops/updates.py; this decides which parameters get which."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.arrays import Array, namespace
from whygrad.core.operation import Operations
from whygrad.core.parameters import Parameter, Parameters
from whygrad.training.process_group import Ranks
from whygrad.training.recipe import Recipe

PIECE = 1 << 17  # numbers


class Part(NamedTuple):
    """A stretch of the flat buffer that is updated by one rule."""

    span: slice
    rule: str
    decay: float
    shape: tuple[int, ...]  # of each matrix, for Muon


def _cut(whole: Part, unit: int, count: int) -> list[Part]:
    units = (whole.span.stop - whole.span.start) // unit
    cuts = (whole.span.start + unit * (units * n // count) for n in range(count + 1))
    return [whole._replace(span=slice(start, stop)) for start, stop in pairwise(cuts)]


class Optimizer:
    def __init__(
        self, parameters: Parameters, recipe: Recipe, ops: Operations, ranks: Ranks | None = None
    ) -> None:
        self.parameters, self.recipe, self.ops = parameters, recipe, ops
        moments = () if recipe.optimizer == "sgd" else ("first", "second")
        self.state = {name: namespace(parameters.flat).zeros_like(parameters.flat) for name in moments}
        if recipe.average:
            self.state["average"] = namespace(parameters.flat).asarray(parameters.flat, copy=True)
        self._shared_out, self.ranks = (
            cache(self._parts),
            ranks if ranks and ranks.shares_updates else Ranks(),
        )
        groups = list(self._groups())
        by_rank = list(zip(*(_cut(*group, self.ranks.count) for group in groups), strict=True))
        self._own = list(zip(by_rank[self.ranks.rank], (unit for _, unit in groups), strict=True))
        # What each process updates. The others need only its weights, unless the run is to be saved.
        self.spans = [[part.span for part in parts if part.span.stop > part.span.start] for parts in by_rank]

    def update(
        self, gradients: Array, rate: float, step: int, worker: int = 0, workers: int = 1, scale: Any = None
    ) -> None:
        """One worker's part of a step, which counts from 1. The gradient is first multiplied by `scale`."""
        for part in self._shared_out(workers)[worker]:
            if scale is not None:
                gradients[part.span] *= scale
            self._update(part, gradients, rate, step)
            if self.recipe.average:
                share = 1 / max(1.0, self.recipe.average * step)
                self.ops.blend(self.state["average"][part.span], self.parameters.flat[part.span], share)

    def squares(self, gradients: Array, worker: int, workers: int) -> Array:
        """The sum of the squares of that worker's gradients."""
        spans = (part.span for part in self._shared_out(workers)[worker])
        return sum(
            (gradients[span] @ gradients[span] for span in spans),
            namespace(gradients).zeros_like(gradients[:1]),
        )

    def gather(self) -> None:
        for buffer in self.state.values():
            self.ranks.spread(buffer, self.spans)

    def _parts(self, count: int) -> list[list[Part]]:
        """This process's work in one step, as `count` lists that threads can do at the same time.

        In the memory of a processor, a piece is small enough to stay in the cache for all that is done to it.
        """
        lists: list[list[Part]] = [[] for _ in range(count)]
        for whole, unit in self._own:
            for parts, share in zip(lists, _cut(whole, unit, count), strict=True):
                size = share.span.stop - share.span.start
                pieces = (
                    -(-size // max(PIECE, unit))
                    if isinstance(self.parameters.flat, np.ndarray)
                    else min(1, size)
                )
                parts += (p for p in _cut(share, unit, max(1, pieces)) if p.span.stop > p.span.start)
        return lists

    def _groups(self) -> Iterator[tuple[Part, int]]:
        """Each run of parameters that share a rule, and the size of the pieces that it may be cut into."""
        for (shape, decay), run in groupby(self.parameters.in_buffer_order(), self._treatment):
            members = list(run)
            span = slice(members[0].start, members[-1].start + members[-1].size)
            rule = "adam" if self.recipe.optimizer == "muon" and not shape else self.recipe.optimizer
            yield Part(span, rule, decay, shape), members[0].size if shape else 1

    def _treatment(self, parameter: Parameter) -> tuple[tuple[int, ...], float]:
        """Give the parameter's shape if Muon updates it, and its weight decay."""
        recipe = self.recipe
        shape = parameter.shape if recipe.optimizer == "muon" and parameter.hidden else ()
        if len(parameter.shape) < 2:
            return shape, 0.0
        if not parameter.hidden and recipe.table_decay is not None:
            return shape, recipe.table_decay
        return shape, recipe.weight_decay

    def _update(self, part: Part, gradients: Array, rate: float, step: int) -> None:
        value, gradient = self.parameters.flat[part.span], gradients[part.span]
        if part.rule == "sgd":
            value -= rate * (gradient + part.decay * value if part.decay else gradient)
        elif part.rule == "adam":
            first, second = self.state["first"][part.span], self.state["second"][part.span]
            self.ops.adam(value, first, second, gradient, rate, part.decay, self.recipe.betas, step)
        else:
            stacks = (
                flat.reshape((-1, *part.shape)) for flat in (value, self.state["first"][part.span], gradient)
            )
            value, velocity, gradient = stacks
            self.ops.muon(value, velocity, gradient, rate, part.decay, self.recipe.momentum)
