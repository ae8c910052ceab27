"""How far a device is from the reference operations in float64: on logits, gradients and ten steps, with dropout."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import namespace, to_numpy
from whygrad.core.run import Run
from whygrad.layers.architecture import Architecture
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.ops import Ops
from whygrad.training.data_parallel import Team
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.step import Trainer

REFERENCE = Device("reference", Ops(), lambda x: x.astype(np.float64) if x.dtype.kind == "f" else x)


class Figures(NamedTuple):
    logits: Any
    gradients: Any
    losses: Any  # of ten steps
    change: Any  # in the weights, over those steps


# The most that each may be off, as a share of its length. bfloat16 keeps 8 bits, so each product is off by
# about 2⁻⁹; a ReLU near zero may then fall on the other side, which changes its gradient outright.
LIMITS = {"float32": Figures(1e-5, 1e-3, 1e-4, 1e-2), "bfloat16": Figures(2e-2, 1e-1, 1e-2, 0.3)}


def random_batch(shape: Architecture, seed: int, sentences: int = 12) -> PairBatch:
    """Mostly short sentences, some of one token, and now and then a long one."""
    random = np.random.default_rng(seed)
    sources, targets = (
        [random.integers(3, size, length).tolist() for length in random.geometric(0.15, sentences)]
        for size in (shape.source_vocabulary, shape.target_vocabulary)
    )
    return PairBatch.of(sources, targets, start=1)


def model_on(device: Device, shape: Architecture) -> Transformer:
    model = Transformer(shape, smoothing=0.1)
    model.parameters.initialise(0)
    flat = model.parameters.flat  # Biases of 0 and gains of 1 would hide a fault in their use.
    flat += np.random.default_rng(0).normal(0, 0.01, len(flat)).astype(flat.dtype)
    model.parameters.bind(device.move(flat))
    return model


def measure(device: Device, shape: Architecture, optimizer: Any) -> Figures:
    model, batches = model_on(device, shape), [random_batch(shape, seed) for seed in range(10)]
    flat, batch = model.parameters.flat, batches[0].moved(device.move)
    xp, before = namespace(flat), to_numpy(flat).copy()

    run = Run(device.ops, xp.zeros_like(flat), batch.size, dropout=0.1, seed=7, step=3)
    memory, _ = model.encode(batch.source_ids, batch.source, run)
    x, _ = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)
    logits, _ = device.ops.linear(x, model.output_weight.value, model.output_bias.value)
    model.loss(batch, run)[1](1.0)

    recipe = Recipe(optimizer, 0.1 / shape.width, weight_decay=0.1, clip=1.0, average=0.5, dropout=0.1)
    team = Team(place=lambda share: share.moved(device.move))
    trainer = Trainer(model, replace(recipe, lr=0.1) if optimizer == "sgd" else recipe, device.ops, team)
    losses = [step.loss for step in trainer.train(batches, Budget(10))]
    return Figures(
        to_numpy(xp.astype(logits, flat.dtype)),
        to_numpy(run.gradients),
        np.array(losses),
        to_numpy(trainer.result) - before,
    )


def gaps(device: Device, shape: Architecture, optimizer: str = "adam") -> Figures:
    """The length of each difference, as a share of the length of the reference's."""
    both = zip(measure(device, shape, optimizer), measure(REFERENCE, shape, optimizer), strict=True)
    return Figures(*(float(np.linalg.norm(ours - right) / np.linalg.norm(right)) for ours, right in both))
