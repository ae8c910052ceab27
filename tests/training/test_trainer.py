import itertools
import threading

import numpy as np
import pytest
from miniatures import miniature, random_batch

from whygrad.backends.cpu import CpuKernels
from whygrad.core.run import Run
from whygrad.ops import Ops
from whygrad.training.data_parallel import MIN_ROWS_PER_THREAD, DataParallel
from whygrad.training.optimizers import Optimizer
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.step import train_step
from whygrad.training.trainer import Trainer

BIG = [
    random_batch(seed, count=MIN_ROWS_PER_THREAD, longest=6) for seed in range(3)
]  # enough for three threads


def trained(optimizer, ops, dtype, **how):
    """The losses, the averaged weights, and the threads that did the work."""
    model, workers = miniature("gelu", dtype), set()
    plain_loss = model.loss
    model.loss = lambda *arguments: workers.add(threading.get_ident()) or plain_loss(*arguments)
    recipe = Recipe(optimizer, 0.01, weight_decay=0.1, clip=1.0, average=0.7, dropout=0.2)
    trainer = Trainer(model, recipe, ops, DataParallel(**how))
    losses = [step.loss for step in trainer.train(BIG, Budget(len(BIG)))]
    return losses, model.parameters.arrays(trainer.final_weights), workers


@pytest.mark.parametrize("how", [{"threads": 2}, {"threads": 3, "max_rows": 100}, {"max_rows": 300}], ids=str)
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_threads_and_passes_do_not_change_what_is_learned(optimizer, how):
    wanted_losses, wanted, _ = trained(optimizer, CpuKernels(), np.float32)
    losses, weights, workers = trained(optimizer, CpuKernels(), np.float32, **how)
    assert (len(workers) > 1) == ("threads" in how)
    assert losses == pytest.approx(wanted_losses, rel=1e-5)
    for name, value in weights.items():
        if not name.endswith("key.bias"):  # Its gradient is rounding noise, which Adam magnifies.
            np.testing.assert_allclose(value, wanted[name], atol=2e-4, err_msg=name)


def test_in_float64_two_threads_agree_with_one_to_ten_places():
    (_, one, _), (_, two, _) = (trained("muon", Ops(), np.float64, threads=count) for count in (1, 2))
    for name, value in two.items():
        np.testing.assert_allclose(value, one[name], rtol=0, atol=1e-10, err_msg=name)


def test_two_threads_give_the_same_bytes_every_time():
    (_, first, _), (_, second, _) = (trained("muon", CpuKernels(), np.float32, threads=2) for _ in range(2))
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


def test_clipping_shortens_a_long_gradient_and_leaves_a_short_one():
    def stride(clip):
        model = miniature("tiny")
        before = model.parameters.flat.copy()
        list(Trainer(model, Recipe("sgd", 1.0, clip=clip), Ops()).train([random_batch(0)], Budget(1)))
        return np.linalg.norm(model.parameters.flat - before)

    assert stride(0.01) == pytest.approx(0.01)
    assert stride(1000) == pytest.approx(stride(0))


def test_an_average_over_the_whole_run_is_the_mean_of_every_steps_weights():
    model = miniature("tiny")
    trainer = Trainer(model, Recipe("sgd", 0.1, average=1.0), Ops())
    seen = [model.parameters.flat.copy() for _ in trainer.train(map(random_batch, range(9)), Budget(4))]
    assert len(seen) == 4
    np.testing.assert_allclose(trainer.final_weights, np.mean(seen, axis=0))


def test_under_a_time_limit_the_rate_rises_and_falls_within_that_time(monkeypatch):
    monkeypatch.setattr("time.perf_counter", itertools.count().__next__)  # a second at each look
    trainer = Trainer(miniature("tiny"), Recipe("sgd", 0.1, warmup=0.2, cooldown=0.5), Ops())
    steps = list(trainer.train(itertools.repeat(random_batch(0)), Budget(seconds=40)))
    assert 40 <= trainer.seconds < 45
    assert steps[-1].progress == 1
    assert max(step.rate for step in steps) == 0.1
    assert 0 < steps[0].rate < 0.03 > steps[-1].rate


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_the_plain_step_alone_learns_what_the_trainer_does(optimizer):
    recipe = Recipe(optimizer, 0.01, weight_decay=0.1, clip=0.1, average=0.7)
    alone, wrapped = miniature("tiny"), miniature("tiny")
    plain = Optimizer(alone.parameters, recipe, Ops())
    trainer = Trainer(wrapped, recipe, Ops(), DataParallel(max_rows=5))
    for step in range(3):
        batch = random_batch(step)
        loss = train_step(alone, batch, Run(Ops(), total=batch.size, step=step), plain, 0.01)
        assert trainer.step(batch, 0.01) == pytest.approx(loss)
    np.testing.assert_allclose(trainer.final_weights, plain.state["average"], atol=1e-8)


def test_a_gradient_that_is_not_finite_makes_the_loss_nan():
    model = miniature("tiny")

    def overflowing_loss(batch, run):
        return np.float64(1.0), lambda dloss: run.gradients.fill(np.inf)

    model.loss = overflowing_loss
    (step,) = Trainer(model, Recipe("sgd", 0.1, clip=1.0), Ops()).train([random_batch(0)] * 2, Budget(2))
    assert np.isnan(step.loss)
