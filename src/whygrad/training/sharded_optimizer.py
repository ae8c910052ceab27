"""This module spreads an optimiser's work over processes and threads, without changing its result.

Each process updates one *shard* of the weights, as in ZeRO, and then sends it to the others. Within a process, each
worker thread updates a slice of that shard. The update rules themselves are those of `Optimizer`. The weights lie in
one flat array, and a `ParameterGroup` is a slice of it with one update rule.
"""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from whygrad.core.arrays import Array, namespace
from whygrad.core.operation import Operations
from whygrad.core.parameters import Parameters
from whygrad.training.data_parallel import DataParallel
from whygrad.training.optimizers import Optimizer, ParameterGroup, sum_squares
from whygrad.training.process_group import ProcessGroup
from whygrad.training.recipe import Recipe

# On a CPU, weights are updated in *blocks* of about this size, which stay in the processor's cache throughout.
WEIGHTS_PER_BLOCK = 1 << 17


class ShardedOptimizer(Optimizer):
    """This is an `Optimizer` whose work is done by the threads and the processes of a `DataParallel`."""

    def __init__(
        self, parameters: Parameters, recipe: Recipe, ops: Operations, parallel: DataParallel
    ) -> None:
        super().__init__(parameters, recipe, ops)
        self.parallel = parallel
        # On GPUs, exchanging shards costs more than it saves. Each process then does the whole update, as if alone.
        is_sharded = parallel.process_group.shards_optimizer
        self.process_group = parallel.process_group if is_sharded else ProcessGroup()

        groups_by_rank = _split_groups(self.groups, self.process_group.size)
        self.shards = [[group.span for group in groups] for groups in groups_by_rank]
        self._own_groups = groups_by_rank[self.process_group.rank]
        # The number of workers can change from batch to batch, so the division is cached for each number.
        self._blocks_by_worker = cache(self._split_own_groups)

    def measure_norm(self, gradient: Array) -> Array:
        blocks = self._blocks_by_worker(self.parallel.workers)
        squares = sum(self.parallel.on_each_worker(lambda worker: sum_squares(gradient, blocks[worker])))
        self.process_group.all_reduce(squares)
        return namespace(gradient).sqrt(squares)[0]

    def update(self, gradient: Array, scale: Array | None, rate: float, step: int) -> None:
        blocks = self._blocks_by_worker(self.parallel.workers)

        def update_blocks(worker: int) -> None:
            for block in blocks[worker]:
                self.update_group(block, gradient, scale, rate, step)

        self.parallel.on_each_worker(update_blocks)
        self.process_group.all_gather(self.parameters.flat, self.shards)

    def gather_state(self) -> None:
        """Give every process the whole of the optimiser's state, which validating and saving need."""
        for array in self.state.values():
            self.process_group.all_gather(array, self.shards)

    def _split_own_groups(self, workers: int) -> list[list[ParameterGroup]]:
        """Divide this process's shard among the workers, and return a list of blocks for each worker."""
        groups_by_worker = _split_groups(self._own_groups, workers)
        if not isinstance(self.parameters.flat, np.ndarray):  # Only a CPU gains from small blocks.
            return groups_by_worker
        return [_split_into_blocks(groups) for groups in groups_by_worker]


def _split_groups(groups: list[ParameterGroup], count: int) -> list[list[ParameterGroup]]:
    """Return `count` lists, each with about an equal slice of every group. Empty slices are left out."""
    shares: list[list[ParameterGroup]] = [[] for _ in range(count)]
    for group in groups:
        for share, piece in zip(shares, _split_group(group, count), strict=True):
            if piece.size:
                share.append(piece)
    return shares


def _split_into_blocks(groups: list[ParameterGroup]) -> list[ParameterGroup]:
    """Cut each group into blocks that fit the cache, or into single matrices if those are larger."""
    blocks = []
    for group in groups:
        count = math.ceil(group.size / max(WEIGHTS_PER_BLOCK, group.rule.unit_size))
        blocks += [block for block in _split_group(group, count) if block.size]
    return blocks


def _split_group(group: ParameterGroup, count: int) -> list[ParameterGroup]:
    """Cut a group into `count` slices of about equal size, never through one of Muon's matrices."""
    unit_size = group.rule.unit_size  # a whole matrix for Muon, and otherwise one weight
    units = group.size // unit_size
    cuts = [group.span.start + unit_size * (units * n // count) for n in range(count + 1)]
    return [ParameterGroup(slice(start, stop), group.rule) for start, stop in pairwise(cuts)]
