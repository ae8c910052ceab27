"""The seven points that make up the `classic` preset, each read off a trace of 中國人有中國夢."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import correlate
from scipy.special import softmax

from whygrad.core.tracer import trace
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import Transformer
from whygrad.ops import Ops
from whygrad.tasks.translation.presets import choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.vocabulary import learn_tokenizers

SOURCE, TARGET = "中國人有中國夢", "Chinese people have a Chinese dream"
PAIRS = [(SOURCE, TARGET)] * 20 + [("貓", "cat")] * 19
SETTINGS = TranslationSettings(preset="classic", width=512, layers=1)


@pytest.fixture(scope="module")
def learned():
    return learn_tokenizers(PAIRS, SETTINGS, folds=False)


@pytest.fixture(scope="module")
def model(learned):
    model = Transformer(learned[2])
    model.parameters.initialise(0, np.float64)
    for vector in (parameter.value for parameter in model.parameters if len(parameter.shape) == 1):
        vector += np.random.default_rng(0).normal(0, 0.1, vector.shape)
    return model


@pytest.fixture(scope="module")
def values(learned, model):
    source, target, _ = learned
    batch = PairBatch.of([source.encode(SOURCE)], [target.encode(TARGET)], target.start, padded_to=10)
    return {name: record.value for name, record in trace(model, batch, Ops()).items()}


def dense(values, name, x):
    return x @ values[f"{name}.weight"].T + values[f"{name}.bias"]


def add_and_norm(values, name, x, branch):
    total = x + branch
    normal = (total - total.mean(1, keepdims=True)) / np.sqrt(total.var(1, keepdims=True) + 1e-5)
    return values[f"{name}.norm.gain"] * normal + values[f"{name}.norm.bias"]


def attention(values, name, x, seen, allowed=True):
    parts = ("query", x), ("key", seen), ("value", seen)
    q, k, v = (np.split(np.maximum(dense(values, f"{name}.{part}", of), 0), 8, axis=1) for part, of in parts)
    scores = [np.where(allowed, q[head] @ k[head].T / math.sqrt(64), -np.inf) for head in range(8)]
    return np.hstack([softmax(scores[head], axis=1) @ v[head] for head in range(8)])


def test_1_each_language_has_its_own_words_and_rare_ones_become_unk(learned):
    source, target, _ = learned
    assert source.pieces[0] == target.pieces[0] == "<pad>"
    assert set(source.pieces[4:]) == set(SOURCE)
    assert set(target.pieces[4:]) == set(TARGET.split())
    assert [target.piece(token) for token in target.encode("a cat")] == ["a", "<unk>", "</s>"]
    assert (
        "貓" in learn_tokenizers(PAIRS, TranslationSettings(preset="classic", min_count=19), False)[0].pieces
    )


def test_2_embeddings_are_xavier_and_a_sentence_closes_with_the_end_token(learned, values):
    assert choose_preset(TranslationSettings(preset="classic")).shape.width == 128
    for table in values["source.table"], values["target.table"]:
        limit = math.sqrt(6 / sum(table.shape))
        assert 0.99 * limit < np.abs(table).max() <= limit
        assert table.std() == pytest.approx(limit / math.sqrt(3), rel=0.05)
    ids = learned[0].encode(SOURCE)
    assert (len(ids), ids[-1], ids[:2]) == (8, learned[0].end, ids[4:6])


def test_3_sines_are_added_to_even_columns_and_cosines_to_odd_ones(values):
    wanted = [
        [(math.cos if column % 2 else math.sin)(row / 10000 ** (column // 2 / 256)) for column in range(512)]
        for row in range(8)
    ]
    assert_allclose(values["source.input.sum"] - values["source.embedding"], wanted, atol=1e-12)


def test_4_attention_has_relu_on_q_k_and_v_eight_heads_and_no_output_projection(values):
    name, x = "encoder.0.attention", values["source.input.sum"]
    assert values[f"{name}.scores"].shape == (1, 8, 10, 10)
    assert values[f"{name}.heads"].shape == (1, 8, 10, 64)
    assert_allclose(values[f"{name}.sum"] - x, attention(values, name, x, x), atol=1e-12)
    assert not [key for key in values if "attention.output" in key]


def test_5_add_and_norm_follows_the_sublayer_and_divides_by_the_root(values):
    name = "encoder.0.attention"
    wanted = add_and_norm(values, name, values["source.input.sum"], values[f"{name}.joined"])
    assert_allclose(values[f"{name}.norm"], wanted, atol=1e-12)


def test_6_feed_forward_is_two_convolutions_of_size_one_as_wide_as_the_embedding(values):
    def convolve(x, layer):
        filters = values[f"{layer}.weight"][:, None, :]
        return np.hstack([correlate(x, one, "valid") for one in filters]) + values[f"{layer}.bias"]

    name, x = "encoder.0.feed_forward", values["encoder.0.attention.norm"]
    branch = convolve(np.maximum(convolve(x, f"{name}.hidden"), 0), f"{name}.output")
    assert_allclose(values[f"{name}.norm"], add_and_norm(values, name, x, branch), atol=1e-10)
    assert values[f"{name}.hidden"].shape == (8, 512)
    assert choose_preset(TranslationSettings(preset="classic", ffn=2048)).shape.ffn == 2048


def test_7_the_decoder_looks_back_then_at_the_source_and_a_separate_layer_scores_the_words(values):
    x, encoded = values["target.input.sum"], values["encoder.0.feed_forward.norm"]
    own, cross, forward = (f"decoder.0.{part}" for part in ("attention", "cross_attention", "feed_forward"))
    x = add_and_norm(values, own, x, attention(values, own, x, x, np.tri(len(x))))
    x = add_and_norm(values, cross, x, attention(values, cross, x, encoded))
    branch = dense(values, f"{forward}.output", np.maximum(dense(values, f"{forward}.hidden", x), 0))
    x = add_and_norm(values, forward, x, branch)
    assert_allclose(values["logits"], dense(values, "output", x), atol=1e-10)
    assert not np.shares_memory(values["output.weight"], values["target.table"])
