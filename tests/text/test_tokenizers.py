from functools import cache

import pytest
from corpus_files import PAIRS
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

from whygrad.errors import InputError
from whygrad.text.tags import tag_for
from whygrad.text.tokenizers import END, UNKNOWN, Characters, Subwords, Words, from_bytes

ZH, EN = zip(*PAIRS, strict=True)
SEEDED = settings(max_examples=100, derandomize=True, deadline=None)
AWKWARD = [" ", "▁", "\0", "\t", "\xa0", "\ufffd", "<s>", "<0x41>", "the", "我", "，", "ｆ", "e\u0301", "😀"]
TEXTS = st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join)


@cache
def subwords(spaced):
    """Learned from text that has the awkward characters too, and then stored and read back."""
    return from_bytes("subword", Subwords.learn([*(EN if spaced else ZH), *AWKWARD[:6]], 400).to_bytes())


@SEEDED
@given(TEXTS, st.booleans())
@example("你好，GPT 4？", False)
@example(" two  spaces ", True)
def test_any_text_survives_subwords_exactly(text, spaced):
    *ids, end = subwords(spaced).encode(text)
    assert end == END
    assert UNKNOWN not in ids
    assert subwords(spaced).decode([*ids, end]) == text


@SEEDED
@given(TEXTS.filter(lambda text: "▁" not in text), st.booleans())
def test_subwords_are_those_of_sentencepiece_itself(text, spaced):
    plain = SentencePieceProcessor(model_proto=subwords(spaced).to_bytes())
    assert subwords(spaced).encode(text)[:-1] == plain.encode(text)


def test_half_a_character_is_dropped():
    ids = subwords(True).encode("a😀b")
    assert subwords(True).decode(ids[:-3] + ids[-2:]) == "ab"


def test_characters_beyond_the_vocabulary_fall_back_to_bytes():
    tokenizer = Subwords.learn(ZH, Subwords.MIN_SIZE + 10)
    assert len(tokenizer) <= Subwords.MIN_SIZE + 10
    assert tokenizer.out_of_vocabulary(ZH[0])
    assert [tokenizer.decode(tokenizer.encode(text)) for text in ZH] == list(ZH)


def test_a_vocabulary_below_the_least_is_refused_naming_the_least():
    assert len(Subwords.learn(ZH, Subwords.MIN_SIZE)) == Subwords.MIN_SIZE
    with pytest.raises(InputError, match=f"the least is {Subwords.MIN_SIZE}"):
        Subwords.learn(ZH, Subwords.MIN_SIZE - 1)


@SEEDED
@given(TEXTS)
def test_any_text_survives_its_own_characters(text):
    tokenizer = from_bytes("character", Characters.learn([text], None, 1).to_bytes())
    assert tokenizer.decode(tokenizer.encode(text)) == text


@SEEDED
@given(st.lists(st.text("aé1'.,:()\"-<>?", min_size=1)).map(" ".join) | st.text("我们，。「」？a1!"))
@example(EN[2])
@example("<unk> </s> 3.5")
def test_words_keep_their_punctuation_where_it_was(text):
    tokenizer = from_bytes("word", Words.learn([text], None, 1).to_bytes())
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("text", ["oui\xa0!", "«\u202fOui\u202f»", "1\xa0000 € a \xa0b\xa0\xa0c"])
def test_a_no_break_space_survives(text):
    for tokenizer in (subwords(True), Words.learn([text], None, 1), Characters.learn([text], None, 1)):
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_words_that_never_met_a_no_break_space_read_it_as_a_plain_one():
    tokenizer = Words.learn(["oui !"], None, 1)
    assert tokenizer.encode("oui\xa0!") == tokenizer.encode("oui !")
    assert not tokenizer.out_of_vocabulary("oui\xa0!")


@pytest.mark.parametrize(
    ("language", "label"),
    {
        "fr": "fra", "French": "fra", "fr-BE": "fra", "fr-ca": "fr_CA", "zh": "cmn_Hans", "zh-CN": "cmn_Hans",
        "zh-TW": "cmn_Hant", "zh-Hant": "cmn_Hant", "cmn": "cmn", "sr": "srp_Cyrl", "sr-Latn": "srp_Latn",
        "ja": "jpn", "zlm": "zlm_Latn", "de": None,
    }.items(),
)  # fmt: skip
def test_a_language_finds_its_tag(language, label):
    labels = "cmn cmn_Hant cmn_Hans yue fr_CA fra jpn_Hani jpn srp_Latn srp_Cyrl zlm_Latn"
    assert tag_for(language, [f">>{each}<<" for each in labels.split()]) == (label and f">>{label}<<")


def test_a_rare_word_becomes_unknown():
    tokenizer = Words.learn(["a dog", "a cat"], None, 2)
    assert tokenizer.decode(tokenizer.encode("a dog")) == "a <unk>"
    assert tokenizer.out_of_vocabulary("a dog") == ["dog"]
