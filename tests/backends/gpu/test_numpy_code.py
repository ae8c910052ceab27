"""A user's operations are NumPy code, whichever device has the other ones."""

from dataclasses import replace
from functools import cache, wraps

import numpy as np
import pytest
from language_models import PRESET_WITH, batch_of, miniature
from miniatures import SHAPES, VOCABULARY
from parity import REFERENCE, model_on, random_batch

from whygrad.backends.user_ops import UserOps
from whygrad.backends.user_ops.overlay import list_called_user_ops
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.ops import BUILT_IN, WITH_BACKWARD
from whygrad.training.data_parallel import DataParallel
from whygrad.training.recipe import Recipe
from whygrad.training.trainer import Trainer

torch = pytest.importorskip("torch")
from torch.utils._pytree import tree_leaves  # noqa: E402

from whygrad.backends.gpu.device import torch_device  # noqa: E402

SIZES = {"source_vocabulary": VOCABULARY, "target_vocabulary": VOCABULARY}
SHAPE = replace(SHAPES["tiny"], encoder_layers=1, decoder_layers=1, **SIZES)
ACTIVATIONS = ("leaky_relu", "sigmoid", "tanh", "gelu", "swish")
OF_TABLES = ("squared_error", "binary_cross_entropy")  # which are fitted on the processor
LIMITS = {"float32": 1e-5, "bfloat16": 1e-2}


def in_numpy(function):
    @wraps(function)
    def copy(*arguments):
        assert not any(isinstance(x, torch.Tensor | torch.dtype) for x in tree_leaves(arguments))
        made = function(*arguments)
        return (made[0], in_numpy(made[1])) if function in WITH_BACKWARD.values() else made

    return copy


def spoiled(name):
    """A wrong backward pass; or where there is none, a wrong result."""

    @wraps(BUILT_IN[name])
    def wrong(*arguments):
        made = BUILT_IN[name](*arguments)
        if made is None:
            arguments[0][...] *= 0.5
            return None
        if name == "target_scores":
            return -made
        if name == "best_tokens":
            return made[0], -made[1]
        y, backward = made
        if name == "sinusoids":
            return -y, backward
        return y, wraps(backward)(lambda dy, *dparameters: backward(-3 * dy, *dparameters))

    return wrong


def results(device, ops, activation, optimizer, distances=0):
    """Three steps' losses, and then what the averaged weights make of the batch."""
    shape = replace(SHAPE, activation=activation, distances=distances)
    model, batch = model_on(device, shape), random_batch(shape, 0, sentences=4)
    recipe = Recipe(optimizer, 0.1, average=1.0, dropout=0.1)
    trainer = Trainer(model, recipe, ops, DataParallel(place=lambda share: share.moved(device.move)))
    losses = [trainer.step(batch, 0.1 if optimizer == "sgd" else 0.01) for _ in range(3)]
    model.parameters.bind(trainer.final_weights)
    batch, run = batch.moved(device.move), Run(ops)
    memory, _ = model.encode(batch.source_ids, batch.source, run)
    x, _ = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)
    output = x, model.output_weight.value, model.output_bias.value
    scores = ops.target_scores(*output, batch.target_ids)
    _, best = ops.best_tokens(*output, device.move(np.array([0])), 2)
    return np.array([*losses, to_numpy(scores).mean(), to_numpy(best).mean()])


def language_results(device, ops, preset):
    """Three steps' losses."""
    model = miniature(preset, np.float32)
    device.place(model.parameters)
    trainer = Trainer(
        model, Recipe("sgd", 0.3), ops, DataParallel(place=lambda share: share.moved(device.move))
    )
    return np.array([trainer.step(batch_of(8, 5), 0.3) for _ in range(3)])


@cache
def expected(work, *settings):
    return work(REFERENCE, REFERENCE.ops, *settings)


@pytest.mark.parametrize("products", LIMITS)
@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in OF_TABLES])
def test_a_right_copy_gives_the_references_losses_and_a_wrong_one_does_not(name, products):
    device = torch_device("cpu", getattr(torch, products))
    settings = name if name in ACTIVATIONS else "relu", name if name in ("adam", "muon") else "sgd"
    settings += (8,) * ("distance" in name)
    work, settings = (language_results, [PRESET_WITH[name]]) if name in PRESET_WITH else (results, settings)

    def gap(operation):
        ops = UserOps.load({name: operation}).put_over(device.ops)
        found = work(device, ops, *settings)
        assert list_called_user_ops(ops) == [name]
        return np.abs(found / expected(work, *settings) - 1).max()

    assert gap(in_numpy(BUILT_IN[name])) < LIMITS[products]
    assert gap(spoiled(name)) > LIMITS["bfloat16"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("bfloat16", "float32"), ("float16", "float32"), ("float32", "float32"), ("float64", "float64")],
)
def test_numpy_code_gets_floats_that_are_wide_enough(theirs, ours):
    ops, dtype = torch_device("cpu", torch.float32).ops, getattr(torch, theirs)
    array = ops.to_host(torch.tensor([0.5, -3], dtype=dtype))
    assert (array.tolist(), array.dtype, ops.to_host(dtype)) == ([0.5, -3], ours, ours)


def test_sentences_come_back_with_or_without_their_original():
    ops, sentences = torch_device("cpu", torch.float32).ops, Sentences.packed([2, 3], first_row=7)
    moved = sentences.moved(ops.from_host)
    assert ops.to_host(moved) is sentences
    np.testing.assert_equal(ops.to_host(moved._replace(on_host=None))[:5], sentences[:5])


def test_a_translation_with_a_users_file_is_the_same_on_torch(whygrad, phrasebook_model, save):
    def translation(device, power):
        file = save(
            "ops.py",
            "import numpy as np\n"
            "def softmax(z):\n"
            f"    y = np.exp({power} * np.maximum(z, -50))\n"
            "    return y / y.sum(-1, keepdims=True), lambda dy: dy\n",
        )
        return whygrad("translate", "我喜欢猫。", "-m", phrasebook_model, "--device", device, "--ops", file)[
            :2
        ]

    assert translation("torch-cpu", 1) == translation("cpu", 1) != translation("torch-cpu", -0.5)
