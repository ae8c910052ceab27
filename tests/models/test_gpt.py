import numpy as np
import pytest
from differences import slopes
from language_models import SHAPES, batch_of, miniature
from miniatures import loss_and_gradients

from whygrad.backends import open_device
from whygrad.backends.cpu import CpuKernels
from whygrad.backends.cpu.formats import BFLOAT16
from whygrad.backends.cpu.processor import enable_bfloat16_if_faster
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.core.tracer import Tracer, trace
from whygrad.decoding.sampling import Sampling, sample_tokens
from whygrad.ops import Ops

every_shape = pytest.mark.parametrize("name", SHAPES)


def logits(model, ids, ops):
    text = Sentences.packed([len(ids)])
    return ops.linear(*model.infer(np.array(ids), text, text, Run(ops)))[0]


@every_shape
def test_every_parameters_gradient_is_its_slope(name):
    model, batch = miniature(name), batch_of(4, 2)
    _, gradients = loss_and_gradients(model, batch, Ops(), 0.2)
    run = Run(Ops(), None, batch.size, 0.2, seed=5, step=3)
    for parameter in model.parameters:
        gradient = parameter.view(gradients).ravel()
        places = np.argsort(-np.abs(gradient))[:2]
        measured = slopes(lambda: model.loss(batch, run)[0], parameter.value, places)
        np.testing.assert_allclose(gradient[places], measured, atol=1e-7, err_msg=parameter.name)


@every_shape
@pytest.mark.parametrize("lengths", [(5, 9, 1), (80, 70)])
@pytest.mark.parametrize("ops, error", [(CpuKernels(), 1e-5), (CpuKernels(BFLOAT16), 0.02)], ids=["32", "16"])
def test_the_kernels_give_the_references_gradient_in_any_number_of_shares(name, lengths, ops, error):
    if ops.number_format is BFLOAT16 and not enable_bfloat16_if_faster():
        pytest.skip("this processor does not train in bfloat16")
    batch, fast = batch_of(*lengths), miniature(name, np.float32)
    _, wanted = loss_and_gradients(miniature(name), batch, Ops(), 0.2)
    got = sum(loss_and_gradients(fast, share, ops, 0.2, batch.size)[1] for share in batch.split(2))
    assert np.linalg.norm(got - wanted) < error * np.linalg.norm(wanted)


@every_shape
@pytest.mark.parametrize("length", [9, 80])
def test_a_later_token_changes_no_earlier_score(name, length):
    model, ids = miniature(name, np.float32), batch_of(length).input_ids
    changed = np.where(np.arange(length) < 5, ids, (ids + 1) % 13)
    one, other = (logits(model, text, CpuKernels()) for text in (ids, changed))
    np.testing.assert_array_equal(one[:5], other[:5])
    assert np.abs(one[5] - other[5]).max() > 0.01


@every_shape
@pytest.mark.parametrize("device", ["reference", "cpu", "torch-cpu"])
def test_cached_keys_give_the_scores_of_reading_the_whole_text_again(name, device):
    """Also once the context is full, and the later half is read afresh."""
    if device == "torch-cpu":
        pytest.importorskip("torch")
    model, device, seen = miniature(name, np.float32), open_device(device), []
    device.place(model.parameters)
    text = [*batch_of(70).input_ids.tolist()]
    written = sample_tokens(model.infer, device, text, 14, 80, lambda row: seen.append(row) or len(seen) % 13)
    text += list(written)
    wanted = [
        *logits(miniature(name), text[:80], Ops())[69:],
        *logits(miniature(name), text[41:83], Ops())[39:],
    ]
    np.testing.assert_allclose(seen, wanted, atol=2e-4)


@pytest.mark.parametrize(
    "sampling, wanted",
    [
        (Sampling(0), {2: 1}),
        (Sampling(1e-320), {2: 1, 0: 0, 1: 0, 3: 0}),
        (Sampling(1), {0: 0.1, 1: 0.3, 2: 0.4, 3: 0.2}),
        (Sampling(0.5), {0: 1 / 30, 1: 9 / 30, 2: 16 / 30, 3: 4 / 30}),
        (Sampling(1, top_k=2), {1: 3 / 7, 2: 4 / 7}),
        (Sampling(1, top_k=9, top_p=0.75), {1: 3 / 9, 2: 4 / 9, 3: 2 / 9}),
        (Sampling(1, top_k=2, top_p=0.5), {2: 1}),
    ],
)
def test_the_odds_of_a_draw(sampling, wanted):
    ids, chances = sampling.distribution(np.log([0.1, 0.3, 0.4, 0.2]) + 1000)
    assert dict(zip(ids.tolist(), chances, strict=True)) == pytest.approx(wanted)


@every_shape
def test_a_frugal_trace_keeps_no_parameters_gradient_and_gives_each_when_asked(name):
    model, batch = miniature(name), batch_of(4)
    tracer, whole = Tracer(model.parameters, Ops(), frugal=True), trace(model, batch, Ops())
    tracer.forward(model, batch)()
    for parameter in model.parameters:
        record = tracer.trace[parameter.name]
        assert not any(
            isinstance(kept, np.ndarray) for kept in (record.gradient, *record.contributions.values())
        )
        np.testing.assert_allclose(np.asarray(record.gradient), whole[parameter.name].gradient, atol=1e-12)
