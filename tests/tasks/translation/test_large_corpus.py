"""What a large corpus gets: a shape and a vocabulary to suit it, counted embeddings, and sampled softmax."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import regex
from corpus_files import tsv
from differences import slopes
from miniatures import VOCABULARY, loss_and_gradients, miniature, random_batch
from short_runs import contents, stop_at, train

from whygrad.backends import open_device
from whygrad.core.run import Run
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.layers.sampled_softmax import Candidates, draw_candidates
from whygrad.models.transformer import Transformer
from whygrad.ops import Ops
from whygrad.tasks.translation import defaults, sizing
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.presets import PRESETS, choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.vocabulary import learn_tokenizers
from whygrad.tasks.translation.word_vectors import initialise_embeddings


def some_candidates(batch):
    return draw_candidates(batch.target_ids, np.full(VOCABULARY, 0.05), 2, np.random.default_rng(0))


def test_sampled_softmax_with_every_token_is_the_whole_softmax():
    model, batch = miniature("tiny"), random_batch(0)
    everything = Candidates(np.arange(VOCABULARY), np.zeros(VOCABULARY))
    whole = loss_and_gradients(model, batch, Ops())
    sampled = loss_and_gradients(model, replace(batch, candidates=everything), Ops())
    for found, wanted in zip(sampled, whole, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-12)


def test_its_gradient_is_that_of_finite_differences():
    model, batch = miniature("tiny"), random_batch(0, count=2, longest=3)
    batch = replace(batch, candidates=some_candidates(batch))
    assert len(batch.candidates.ids) < VOCABULARY
    gradients = loss_and_gradients(model, batch, Ops())[1]
    for parameter in model.output_weight, model.output_bias:
        places = range(0, parameter.size, 5)
        measured = slopes(lambda: loss_and_gradients(model, batch, Ops())[0], parameter.value, places)
        np.testing.assert_allclose(parameter.view(gradients).ravel()[places], measured, atol=1e-7)


@pytest.mark.parametrize("name", ["cpu", "torch-cpu"])
def test_every_device_and_any_split_of_the_batch_give_that_gradient(name):
    if name == "torch-cpu":
        pytest.importorskip("torch")
    model, batch, device = miniature("tiny", np.float32), random_batch(1, longest=3), open_device(name)
    batch = replace(batch, candidates=some_candidates(batch))
    wanted = loss_and_gradients(model, batch, Ops())[1]
    device.place(model.parameters)
    gradients = device.move(np.zeros_like(wanted))
    for share in batch.split(2):
        model.loss(share.moved(device.move), Run(device.ops, gradients, batch.size))[1](1.0)
    np.testing.assert_allclose(gradients, wanted, atol=1e-4)


def test_the_corrected_candidates_add_up_to_the_whole_vocabulary_on_average():
    draw = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, 2001)
    frequencies /= frequencies.sum()
    odds = draw.random(2000)
    sums = []
    for _ in range(300):
        ids, log_chances = draw_candidates(draw.choice(2000, 200, p=frequencies), frequencies, 100, draw)
        sums.append((odds[ids] / np.exp(log_chances)).sum())
    assert np.mean(sums) == pytest.approx(odds.sum(), rel=0.02)


@pytest.mark.parametrize("both_ways", [False, True])
def test_counted_embeddings_put_a_word_beside_its_translation(both_ways):
    pairs = phrasebook(1500)
    settings = TranslationSettings(tokens="word", both_ways=both_ways, width=64)
    source, target, shape = learn_tokenizers(pairs, settings, folds=False)
    model = Transformer(shape)
    model.parameters.initialise(0)
    initialise_embeddings(model, TokenizedCorpus(pairs, source, target), seed=0)
    english = [n for n, piece in enumerate(target.pieces) if piece.isascii()]
    for character, word in ("伞", "umbrella"), ("橙", "orange"), ("蛋", "egg"):
        vector = model.source_embedding.table.value[source.pieces.index(character)]
        nearest = np.argsort(-model.target_embedding.table.value[english] @ vector)[:3]
        assert any(target.pieces[english[n]].startswith(word) for n in nearest)


def test_the_shape_grows_with_the_time_as_far_as_the_corpus_allows_unless_one_is_named():
    large = [("字" * 30, "a" * 90)] * 500_000

    def width(pairs, **flags):
        return choose_preset(TranslationSettings(**flags), pairs).shape.width

    assert width(large) < width(large, minutes=90) < width(large, minutes=900)
    assert width(large, steps=100) < width(large, epochs=3)
    assert width(large[:100_000], minutes=900) < width(large, minutes=900)
    tiny = PRESETS["tiny"].shape
    assert choose_preset(TranslationSettings(minutes=900), large[:50_000]).shape == tiny
    assert choose_preset(TranslationSettings(minutes=900, preset="tiny"), large).shape == tiny
    assert width(large, minutes=900, width=96) == 96


def test_a_shared_vocabulary_cuts_a_chinese_word_alike_at_the_start_of_a_text_and_within_it():
    tokens = learn_tokenizers(phrasebook(500), TranslationSettings(both_ways=True), folds=True)[0]
    assert [piece for piece in tokens.pieces if regex.match(r"[▁\t]+\p{Han}", piece)] == []
    assert tokens.cut("老师")[1:] == tokens.cut("我的老师")[-1:] == ["老师"]


def test_such_a_run_learns_and_resumes_to_the_same_bytes(monkeypatch, save, tmp_path):
    for module in sizing, defaults:
        monkeypatch.setattr(module, "LARGE_CORPUS_PAIRS", 100)
    monkeypatch.setattr(defaults, "MIN_SAMPLED_VOCABULARY", 100)
    monkeypatch.setattr(defaults, "NEGATIVES", 20)
    corpus = save("pairs.tsv", tsv(phrasebook(300)))
    losses = [scores["loss"] for scores in train(corpus, tmp_path / "whole").history.validations]
    assert losses[-1] < losses[0] < np.log(200)  # A blind guess among its 500 tokens would be far worse.
    assert open_model(tmp_path / "whole").description["training"]["plan"]["negatives"] == 20
    train(corpus, tmp_path / "parts", reporter=stop_at(7))
    train(corpus, tmp_path / "parts", resume=True)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_such_a_run_keeps_the_lowest_loss_however_its_chrf_wavers(monkeypatch, save, tmp_path):
    falling = count(50, -1)
    judge = TranslationScorer.__call__
    monkeypatch.setattr(
        TranslationScorer, "__call__", lambda *given: replace(judge(*given), chrf=next(falling))
    )
    corpus = save("pairs.tsv", tsv(phrasebook(300)))
    small = train(corpus, tmp_path / "small").history
    assert small.best == small.validations[0]

    monkeypatch.setattr(sizing, "LARGE_CORPUS_PAIRS", 100)
    large = train(corpus, tmp_path / "large").history
    assert large.best == min(large.validations, key=lambda scores: scores["loss"]) != large.validations[0]
