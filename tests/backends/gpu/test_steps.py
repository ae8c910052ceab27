"""What a training step asks of the device. torch's "meta" place stands in for the GPU: it is not the host,
and it holds no numbers, so whatever depends on a value there raises an error."""

from dataclasses import replace

import numpy as np
import pytest
from miniatures import SHAPES, VOCABULARY
from parity import model_on, random_batch

from whygrad.core.run import Run
from whygrad.models.pairs import PairBatch
from whygrad.training.data_parallel import DataParallel
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.trainer import Trainer

torch = pytest.importorskip("torch")
from calls import Calls  # noqa: E402

from whygrad.backends.gpu.device import torch_device  # noqa: E402

SHAPE = replace(SHAPES["marian"], source_vocabulary=VOCABULARY, target_vocabulary=VOCABULARY, frozen_token=0)


def trainer_on(device, optimizer="adam", max_rows=1000, shape=SHAPE):
    recipe = Recipe(optimizer, 0.01, weight_decay=0.1, clip=1.0, average=0.1, dropout=0.1)
    team = DataParallel(max_rows=max_rows, place=lambda share: share.moved(device.move))
    return Trainer(model_on(device, shape), recipe, device.ops, team)


def calls_of_a_step(place, optimizer="adam", batch=None, max_rows=1000, activation="relu"):
    shape = replace(SHAPE, activation=activation)
    trainer = trainer_on(torch_device(place, torch.bfloat16), optimizer, max_rows, shape)
    with Calls() as calls:
        list(trainer.train([batch or random_batch(SHAPE, 0)], Budget(1)))
    assert {array.dtype for array in (trainer.final_weights, *trainer.optimizer.state.values())} == {
        torch.float32
    }
    return calls.log


def borrowed(log):
    """The calls that have PyTorch work out a derivative, or record what it needs for one."""
    return {call.name for call in log if "backward" in call.name or call.is_recorded}


@pytest.mark.parametrize("activation", ["relu", "gelu", "swish"])
def test_no_derivative_comes_from_pytorch(activation):
    assert not borrowed(calls_of_a_step("cpu", activation=activation))


def test_the_log_would_show_a_derivative_from_pytorch():
    x = torch.ones(3)
    with Calls() as calls:
        torch.ops.aten.gelu_backward(x, x)
        x.requires_grad_().sin()
    assert borrowed(calls.log) == {"gelu_backward", "sin"}


@pytest.mark.parametrize(("optimizer", "activation"), [("adam", "swish"), ("muon", "relu"), ("sgd", "gelu")])
def test_the_host_only_uploads_and_reads_nothing_but_the_loss_at_the_end(optimizer, activation):
    log = calls_of_a_step("meta", optimizer, max_rows=50, activation=activation)
    assert [n for n, call in enumerate(log) if call.name == "_local_scalar_dense"] == [len(log) - 1]
    on_host = [call for call in log if call.computes and any(t[0] == "cpu" and t[2] for t in call.tensors)]
    assert {call.name for call in on_host} == {"_to_copy"}


def test_every_product_is_in_bfloat16_and_the_weights_are_rounded_once():
    log = calls_of_a_step("cpu", max_rows=50)
    assert {t[1] for call in log if "mm" in call.name for t in call.tensors} == {torch.bfloat16}
    size = model_on(torch_device("cpu", torch.float32), SHAPE).parameters.size
    assert sum(call.name == "_to_copy" and call.tensors[0][2] == (size,) for call in log) == 1
    assert not any(call.name == "_to_copy" and call.tensors[0][2] == (SHAPE.ffn,) for call in log)  # a bias


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_model_runs_with_its_own_latest_weights_in_the_precision_that_is_asked_for(optimizer):
    rough, exact = (torch_device("cpu", dtype) for dtype in (torch.bfloat16, torch.float32))
    trainer, batch = trainer_on(rough, optimizer), random_batch(SHAPE, 0)
    trained, other = trainer.model, model_on(rough, SHAPE)
    trainer.step(batch, 0.1)
    rough.place(other.parameters)

    def loss(model, device):
        return float(model.loss(batch.moved(device.move), Run(device.ops))[0])

    for model, device in (trained, rough), (other, rough), (other, exact):
        unprepared = model_on(device, SHAPE)
        unprepared.parameters.flat[...] = model.parameters.flat
        assert loss(model, device) == loss(unprepared, device)
    assert loss(trained, rough) != loss(other, rough) != loss(other, exact)


def test_one_long_sentence_does_not_make_every_other_as_long():
    sentences = [[3] * 5] * 200 + [[3] * 100]
    log = calls_of_a_step("cpu", batch=PairBatch.of(sentences, sentences, 1), max_rows=2000)
    scores = max(np.prod(call.tensors[0][2]) for call in log if call.name == "amax")
    assert scores < len(sentences) * SHAPE.heads * 100 * 100 / 10
