"""This module is the PyTorch training loop that whygrad's is measured against.

It trains a *baseline* (`torch_transformer.py` or `torch_gpt.py`) in one of the modes of `torch_modes.py`. It always has
fused AdamW, and the same settings of the memory allocator as whygrad. For data parallelism, rank 0 runs this file as
a script for each other rank, and the ranks share their gradients in one all-reduce a step.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch._dynamo.utils import counters
from torch.fx.experimental import _config as symbolic_shapes_config
from torch_modes import TorchMode

from whygrad.training.threads import keep_freed_memory


class Baseline(NamedTuple):
    """This is a PyTorch model with one rank's endless supply of batches."""

    model: Any  # a module that returns the loss, and has `layers` and a `loss` method to compile one by one
    # The model's arguments, and the tokens of all the ranks.
    batches: Iterator[tuple[tuple[Tensor, ...], int]]
    has_dynamic_shapes: bool  # whether the batches differ in shape


# This is given a rank and the number of ranks. It is pickled, to be sent to the other ranks.
BuildBaseline = Callable[[int, int], Baseline]


def train_baseline(
    build: BuildBaseline, threads: int, mode: TorchMode, device: str = "cpu"
) -> Iterator[int | None]:
    """Take a step whenever asked, and yield its tokens, or None if any rank compiled something during it."""
    if not mode.ranks:
        torch.set_num_threads(threads)
        keep_freed_memory()
        return _take_steps(build(0, 1), mode, device, world_size=1)

    rendezvous = Path(mkdtemp(), "rendezvous").as_uri()
    for rank in range(1, threads):
        _start_rank(build, mode, rendezvous, rank, threads)
    return _train_as_rank(build, mode, rendezvous, 0, threads, device)


def _start_rank(*arguments: object) -> None:
    """Start a process that calls `_train_as_rank` with these arguments."""
    process = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdin is not None
    with process.stdin as pipe:
        pickle.dump(arguments, pipe)


def _train_as_rank(
    build: BuildBaseline, mode: TorchMode, rendezvous: str, rank: int, world_size: int, device: str = "cpu"
) -> Iterator[int | None]:
    torch.set_num_threads(1)
    keep_freed_memory()
    distributed.init_process_group("gloo", rendezvous, world_size=world_size, rank=rank)
    return _take_steps(build(rank, world_size), mode, device, world_size)


def _take_steps(baseline: Baseline, mode: TorchMode, device: str, world_size: int) -> Iterator[int | None]:
    """Run the training loop: forward, backward, all-reduce, clip, update."""
    model = baseline.model.to(device)
    if mode.compiled:
        _compile(baseline, mode.whole)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, betas=(0.9, 0.98), weight_decay=0.1, fused=True)

    for batch, tokens in baseline.batches:
        if mode.ranks:  # Without this, the other ranks would work on into the next contestant's turn.
            distributed.barrier()
        graphs_before = _count_compiled_graphs()
        with torch.autocast(device, torch.bfloat16, enabled=mode.bfloat16):
            loss = model(*(tensor.to(device, non_blocking=True) for tensor in batch))
        (loss / world_size).backward()
        new_graphs = _count_compiled_graphs() - graphs_before
        if mode.ranks:
            new_graphs = _all_reduce(parameters, new_graphs)
        nn.utils.clip_grad_norm_(parameters, max_norm=1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # whygrad too reads the loss at each step.
        yield None if new_graphs else tokens


def _compile(baseline: Baseline, whole: bool) -> None:
    """Compile the model whole, or a layer at a time, so that all the layers of a kind share one compilation."""
    model = baseline.model
    dynamic = baseline.has_dynamic_shapes
    # With "duck shapes", two sizes that happen to be equal at first would be assumed always to be.
    symbolic_shapes_config.use_duck_shape = False
    if whole:
        model.compile(dynamic=dynamic)
        return
    model.loss = torch.compile(model.loss, dynamic=dynamic)
    for layer in model.layers:
        layer.compile(dynamic=dynamic)


def _count_compiled_graphs() -> int:
    return counters["stats"]["unique_graphs"]


def _all_reduce(parameters: list[Any], new_graphs: int) -> int:
    """Sum the gradients over the ranks, and return the sum of `new_graphs`, which travels in the same message."""
    pieces = [parameter.grad.flatten() for parameter in parameters]
    pieces.append(torch.tensor([new_graphs]))
    flat = torch.cat(pieces)
    distributed.all_reduce(flat)
    *gradients, total_new_graphs = flat.split([len(piece) for piece in pieces])
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient.view_as(parameter)
    return int(total_new_graphs)


if __name__ == "__main__":
    for _ in _train_as_rank(*pickle.load(sys.stdin.buffer)):
        pass
