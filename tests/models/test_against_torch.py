import numpy as np
import pytest
from miniatures import SHAPES, logits, loss_and_gradients, miniature, random_pairs

from whygrad.backends.cpu import CpuKernels
from whygrad.models.pairs import PairBatch
from whygrad.ops import Ops
from whygrad.text.tokenizers import START
from whygrad.training.recipe import Budget, Recipe
from whygrad.training.trainer import Trainer

pytest.importorskip("torch")

from torch_twin import Twin

PATHS = {"reference": (Ops(), np.float64, 1e-9), "kernels": (CpuKernels(), np.float32, 2e-5)}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", SHAPES)
def test_logits_loss_and_gradients_agree(name, path):
    ops, dtype, tolerance = PATHS[path]
    model, pairs = miniature(name, dtype), random_pairs(0, count=5, longest=9)
    twin, batch = Twin(model), PairBatch.of(*pairs, START)
    np.testing.assert_allclose(logits(model, batch, ops), twin.logits(*pairs).detach(), atol=tolerance)

    (loss, gradients), wanted = loss_and_gradients(model, batch, ops), twin.loss(*pairs)
    wanted.backward()
    assert loss == pytest.approx(wanted.item(), abs=tolerance)
    for key, gradient in model.parameters.arrays(gradients).items():
        np.testing.assert_allclose(gradient, twin.weights[key].grad, atol=tolerance, err_msg=key)


@pytest.mark.parametrize(("optimizer", "lr"), [("sgd", 0.3), ("adam", 0.01), ("muon", 0.01)])
@pytest.mark.parametrize(
    ("name", "path"), [("tiny", "reference"), ("classic", "reference"), ("gelu", "kernels")]
)
def test_ten_steps_agree_with_a_schedule_clipping_and_weight_decay(name, path, optimizer, lr):
    ops, dtype, tolerance = PATHS[path]
    recipe = Recipe(optimizer, lr, warmup=0.2, cooldown=0.5, weight_decay=0.1, clip=2.0, betas=(0.9, 0.98))
    model, batches = miniature(name, dtype), [random_pairs(seed, count=6, longest=9) for seed in range(10)]
    twin = Twin(model)
    steps = Trainer(model, recipe, ops).train([PairBatch.of(*pairs, START) for pairs in batches], Budget(10))
    np.testing.assert_allclose(
        [step.loss for step in steps], twin.train(batches, recipe), atol=10 * tolerance
    )
    for key, value in model.parameters.arrays().items():
        # A key's bias shifts a whole row of scores, so its gradient is rounding noise, which Adam magnifies.
        if not key.endswith("key.bias"):
            np.testing.assert_allclose(value, twin.weights[key].detach(), atol=10 * tolerance, err_msg=key)
