import threading

import language_models
import miniatures
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad import InputError, Translator
from whygrad.backends import open_device
from whygrad.backends.cpu import prepacked, replay
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.decoding.sampling import sample_tokens
from whygrad.tasks.translation.decoder import Decoder
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.tokenizers import SPECIALS, Characters


def rounded(x, terms=1):
    scale = np.abs(x).max(axis=1, keepdims=True) / 127
    first = np.rint(x / scale)
    return scale * (first + (terms - 1) * np.rint(254 * (x / scale - first)) / 254)


@pytest.fixture
def replayed(monkeypatch):
    """Grows at each replayed step: a model that could not be recorded would pass unnoticed."""
    calls, play = [], replay._play
    monkeypatch.setattr(replay, "_play", lambda *given: calls.append(play(*given)))
    return calls


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(1, 300), st.integers(1, 200), st.integers(0, 2))
def test_a_packed_layer_gives_the_product_of_the_rounded_matrices(rows, inputs, neurons, terms):
    random = np.random.default_rng(0)
    x, weight, bias = (
        random.standard_normal(s, np.float32) for s in ((rows, inputs), (neurons, inputs), neurons)
    )
    x[0], weight[0] = 3, -2  # All at their greatest, where a narrow sum would overflow.
    y = np.full((rows, neurons), np.nan, np.float32)
    prepacked.apply_layer(y, x, prepacked.pack_layer(weight, bias, terms).panels, terms, np.float32(-np.inf))
    exact = x.astype(float) @ weight.T + bias
    expected = rounded(x, terms) @ rounded(weight).T + bias if terms else exact
    assert np.median(np.abs(y - expected)) < 1e-4  # A number that lies halfway may be rounded either way.
    np.testing.assert_allclose(y, expected, atol=0.1 if terms else 1e-3, rtol=1e-5)


@pytest.mark.parametrize(
    ("terms", "threads", "limit"), [(0, 1, 1e-4), (0, 3, 1e-4), (1, 2, 0.1), (2, 3, 0.1)]
)
@pytest.mark.parametrize("name", ["gpt", "llama"])
def test_writing_gives_the_references_scores_and_leaves_no_thread_spinning(
    replayed, name, terms, threads, limit
):
    def scores(device):
        model, seen = language_models.miniature(name, np.float32), []
        prompt = language_models.batch_of(7).input_ids.tolist()
        stream = sample_tokens(model.infer, device, prompt, 9, 80, lambda row: seen.append(row) or 5, threads)
        assert [next(stream) for _ in range(4)] == [5] * 4
        return np.array(seen), stream

    device = open_device("cpu", int8=bool(terms))
    device.ops.int8_terms = terms
    before, (found, _unfinished) = set(threading.enumerate()), scores(device)
    expected = scores(open_device("reference"))[0]
    assert len(replayed) == 4
    assert limit / 1e4 * bool(terms) <= np.linalg.norm(found - expected) / np.linalg.norm(expected) < limit
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize(("int8", "limit"), [(False, 1e-3), (True, 0.2)])
@pytest.mark.parametrize("name", ["tiny", "base", "classic"])
def test_a_search_gives_each_token_the_references_probability(replayed, name, int8, limit):
    tokens = Characters([*SPECIALS, *"abcdefghijklm"][: miniatures.VOCABULARY])
    fast, reference = (
        Decoder(
            miniatures.miniature(name, np.float32),
            tokens,
            tokens,
            TranslatorConfig(),
            device=device,
            threads=1,
        )
        for device in (open_device("cpu", int8=int8), open_device("reference"))
    )
    sources = miniatures.random_pairs(0, count=40)[0]  # With the beam, more rows than are replayed at once.
    last = [own[-1] for own in fast.search(sources, 3, 1.0, None)]
    assert replayed
    for found, expected in zip(last, reference.score_targets(sources, [h.ids for h in last]), strict=True):
        np.testing.assert_allclose(found.steps, expected, atol=limit)


def test_int8_changes_few_translations(phrasebook_model, whygrad):
    sources = [source for source, _ in phrasebook(100)]
    exact, rough = (Translator.load(phrasebook_model, int8=int8).n_best(sources, 1) for int8 in (False, True))
    assert sum(a[0].text == b[0].text for a, b in zip(exact, rough, strict=True)) >= 90
    assert (
        max(abs(a[0].log_probability - b[0].log_probability) for a, b in zip(exact, rough, strict=True))
        > 1e-3
    )
    code, output, _ = whygrad("translate", "-m", phrasebook_model, "--int8", sources[0])
    assert (code, output.strip()) == (0, rough[0][0].text)


def test_int8_is_refused_on_another_device():
    with pytest.raises(InputError, match="--int8 is for --device cpu"):
        open_device("reference", int8=True)
