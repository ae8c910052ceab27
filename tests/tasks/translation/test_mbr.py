from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu import sentence_chrf

from whygrad import Translator
from whygrad.decoding.beam_search import Hypothesis
from whygrad.tasks.translation.mbr import expected_chrf, rerank
from whygrad.text.tokenizers import SPECIALS, Characters


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("ab ñ猫🙂", max_size=14), st.integers(1, 3)), min_size=1, max_size=5))
def test_the_expected_chrf_is_sacrebleus_mean_chrf(votes):
    texts, weights = zip(*votes, strict=True)
    expected = [np.average([sentence_chrf(a, [b]).score for b in texts], weights=weights) for a in texts]
    assert 100 * expected_chrf(texts, weights) == pytest.approx(expected, abs=0.01)


def test_the_draws_common_ground_beats_a_likelier_short_answer():
    tokens = Characters([*SPECIALS, *"abcdefgxyz"])
    short, *drawn = (
        Hypothesis.scored(tokens.encode(text), -len(text), 1.0)
        for text in ("ab", "abcdefx", "abcdefg", "ybcdefg")
    )
    assert tokens.decode(rerank([short], drawn, tokens)[0].ids) == "abcdefg"


def test_draws_follow_the_models_odds_whatever_else_is_in_the_batch(phrasebook_model):
    model = Translator.load(phrasebook_model, threads=1)
    sources = [
        model.source_tokenizer.encode(text) for text in ("他们不喜欢那本旧书。", "猫", "你昨天去哪儿了？")
    ]
    together = model.decoder.search(sources, 200, 1.0, None, sample=True)
    for source, drawn in zip(sources, together, strict=True):
        (alone,) = model.decoder.search([source], 200, 1.0, None, sample=True)
        assert Counter(tuple(h.ids) for h in alone) == Counter(tuple(h.ids) for h in drawn)
        assert len(drawn) == 200
        firsts = Counter((h.ids[0], h.steps[0]) for h in drawn)
        chances = np.exp([step for _, step in firsts])
        assert [*firsts.values()] == pytest.approx(200 * chances / chances.sum(), abs=1.01)
    assert len({tuple(h.ids) for drawn in together for h in drawn}) > 10
