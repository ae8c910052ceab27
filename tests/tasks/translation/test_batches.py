from itertools import islice

import numpy as np
import pytest

from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.batches import Augmentation, TokenizedCorpus
from whygrad.text.tokenizers import Subwords, Words

PAIRS = phrasebook(200)


@pytest.fixture(scope="module")
def tokenizer():
    return Subwords.learn([text for pair in PAIRS for text in pair], 600)


def sentences(side):
    return [ids.tolist() for ids in np.split(side.ids, side.starts[1:])]


def test_sampling_cuts_the_same_text_another_way_in_each_epoch(tokenizer):
    pairs = [*PAIRS, ("☃ ▁ <0x41>", "</s>  é")]
    plain = TokenizedCorpus(pairs, tokenizer, tokenizer)
    (first, _), (second, _) = islice(plain.epochs(100, seed=0, augmentation=Augmentation(sampling=0.2)), 2)
    for n, name in enumerate(("source", "target")):
        cuts = [sentences(getattr(data, name)) for data in (plain, first, second)]
        assert cuts[0] != cuts[1] != cuts[2]
        for cut in cuts:
            assert [tokenizer.decode(ids) for ids in cut] == [pair[n] for pair in pairs]
            assert {ids[-1] for ids in cut} == {tokenizer.end}


def test_sampling_keeps_to_both_limits_on_tokens(tokenizer):
    plain = TokenizedCorpus([(text, text) for _, text in PAIRS], tokenizer, tokenizer, max_length=20)
    plain.usable = plain.usable[plain.target.lengths[plain.usable] <= 15]
    batches = list(islice(plain.batches(15, seed=0, augmentation=Augmentation(sampling=1.0)), 200))
    assert max(batch.size for batch in batches) == 15
    assert max(batch.source.lengths.max() for batch in batches) == 20


def test_skipping_ahead_meets_the_same_sampled_batches(tokenizer):
    data = TokenizedCorpus(PAIRS, tokenizer, tokenizer)
    unbroken = next(islice(data.batches(300, seed=1, augmentation=Augmentation(sampling=0.2)), 25, None))
    resumed = next(data.batches(300, seed=1, skip=25, augmentation=Augmentation(sampling=0.2)))
    assert unbroken.source_ids.tolist() == resumed.source_ids.tolist()
    assert unbroken.target_ids.tolist() == resumed.target_ids.tolist()


def test_whole_words_are_never_split():
    words = Words.learn([text for pair in PAIRS for text in pair], None, 1)
    plain = TokenizedCorpus(PAIRS, words, words)
    sampled, _ = next(plain.epochs(100, seed=0, augmentation=Augmentation(sampling=1.0)))
    assert sentences(sampled.target) == sentences(plain.target)


def test_joining_keeps_every_pair_once_with_its_two_sides_in_step(tokenizer):
    plain = TokenizedCorpus([(text, text) for _, text in PAIRS], tokenizer, tokenizer)
    joined, epoch = next(plain.epochs(300, seed=0, augmentation=Augmentation(joining=0.5)))
    batches = [joined.batch(chosen) for chosen in epoch]
    for batch, chosen in zip(batches, epoch, strict=True):
        assert batch.source_ids.tolist() == batch.target_ids.tolist()
        assert batch.source.lengths.tolist() == batch.target.lengths.tolist()
        ends = np.flatnonzero(batch.target_ids == tokenizer.end) + 1
        assert ends.tolist() == np.cumsum(batch.target.lengths).tolist()
        assert tokenizer.decode(batch.target_ids[batch.target_ids != tokenizer.end].tolist()) == " ".join(
            PAIRS[n][1] for n in chosen
        )
    assert 0.5 < sum(len(batch.target.lengths) for batch in batches) / len(PAIRS) < 0.85
