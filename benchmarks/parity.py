"""This module measures how far a device's results are from those of the reference operations in float64.

Both run the same Transformer on the same random batches, with dropout. They are compared on the logits, the gradients,
and ten steps of training. `gpu.py` and the tests of the back ends use it; it is not run by itself.
"""

from typing import NamedTuple

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import namespace, to_numpy
from whygrad.core.run import Run
from whygrad.layers.architecture import Architecture
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.ops import Ops
from whygrad.training.data_parallel import DataParallel
from whygrad.training.recipe import Budget, OptimizerName, Recipe
from whygrad.training.trainer import Trainer

TRAINING_STEPS = 10
DROPOUT = 0.1
START_ID = 1
FIRST_ORDINARY_ID = 3


class Outputs(NamedTuple):
    """These are the arrays that one device computed."""

    logits: np.ndarray
    gradients: np.ndarray
    losses: np.ndarray  # at each step of training
    change: np.ndarray  # in the weights, over those steps


class RelativeErrors(NamedTuple):
    """For each of the `Outputs`, this is ‖the device's − the reference's‖ / ‖the reference's‖."""

    logits: float
    gradients: float
    losses: float
    change: float


# These are the largest errors that are allowed, by the precision of the matrix products. bfloat16 keeps 8 bits, so
# each product is off by about 2⁻⁹. A ReLU near zero may then fall on the other side, which changes its gradient
# outright.
LIMITS = {
    "float32": RelativeErrors(logits=1e-5, gradients=1e-3, losses=1e-4, change=1e-2),
    "bfloat16": RelativeErrors(logits=2e-2, gradients=1e-1, losses=1e-2, change=0.3),
}


def _widen_floats(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float64) if array.dtype.kind == "f" else array


REFERENCE = Device("reference", Ops(), move=_widen_floats)


def gaps(device: Device, shape: Architecture, optimizer: OptimizerName = "adam") -> RelativeErrors:
    """Return the device's errors, to be compared with `LIMITS`."""
    actual = compute_outputs(device, shape, optimizer)
    expected = compute_outputs(REFERENCE, shape, optimizer)
    return RelativeErrors(*map(_relative_error, actual, expected))


def _relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def compute_outputs(device: Device, shape: Architecture, optimizer: OptimizerName) -> Outputs:
    """Run one forward and backward pass on the device, and then train for ten steps."""
    model = model_on(device, shape)
    batches = [random_batch(shape, seed) for seed in range(TRAINING_STEPS)]
    initial_weights = to_numpy(model.parameters.flat).copy()
    logits, gradients = _run_one_pass(model, device, batches[0])

    lr = 0.1 if optimizer == "sgd" else 0.1 / shape.width
    recipe = Recipe(optimizer, lr, weight_decay=0.1, clip=1.0, average=0.5, dropout=DROPOUT)
    parallel = DataParallel(place=lambda micro_batch: micro_batch.moved(device.move))
    trainer = Trainer(model, recipe, device.ops, parallel)
    losses = [step.loss for step in trainer.train(batches, Budget(TRAINING_STEPS))]
    return Outputs(logits, gradients, np.array(losses), to_numpy(trainer.final_weights) - initial_weights)


def _run_one_pass(model: Transformer, device: Device, batch: PairBatch) -> tuple[np.ndarray, np.ndarray]:
    """Return the batch's logits and its gradients."""
    batch = batch.moved(device.move)
    weights = model.parameters.flat
    xp = namespace(weights)
    run = Run(device.ops, xp.zeros_like(weights), batch.size, dropout=DROPOUT, seed=7, step=3)

    memory, _ = model.encode(batch.source_ids, batch.source, run)
    decoded, _ = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)
    logits, _ = device.ops.linear(decoded, model.output_weight.value, model.output_bias.value)

    _, backward = model.loss(batch, run)
    backward(1.0)
    return to_numpy(xp.astype(logits, weights.dtype)), to_numpy(run.gradients)


def model_on(device: Device, shape: Architecture) -> Transformer:
    """Return a model on this device, with the same random weights every time."""
    model = Transformer(shape, smoothing=0.1)
    model.parameters.initialise(0)
    weights = model.parameters.flat
    # Without this noise, biases of 0 and gains of 1 would hide a fault in their use.
    weights += np.random.default_rng(0).normal(0, 0.01, len(weights)).astype(weights.dtype)
    model.parameters.bind(device.move(weights))
    return model


def random_batch(shape: Architecture, seed: int, sentences: int = 12) -> PairBatch:
    """Return pairs of random tokens. Most sentences are short, some have one token, and a few are long."""
    rng = np.random.default_rng(seed)

    def draw_sentences(vocabulary_size: int) -> list[list[int]]:
        lengths = rng.geometric(0.15, sentences)
        return [rng.integers(FIRST_ORDINARY_ID, vocabulary_size, length).tolist() for length in lengths]

    sources = draw_sentences(shape.source_vocabulary)
    targets = draw_sentences(shape.target_vocabulary)
    return PairBatch.of(sources, targets, start=START_ID)
