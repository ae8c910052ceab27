import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import story, write_tokenizer

from whygrad import InputError
from whygrad.pretrained.text_tokenizer import TextTokenizer
from whygrad.tasks.language import texts, vocabulary
from whygrad.tasks.language.baselines import counting_losses
from whygrad.tasks.language.batches import window_batches
from whygrad.tasks.language.texts import TextSources, read_dataset, read_text
from whygrad.tasks.language.vocabulary import LearnedVocabulary, PublishedVocabulary

POEM = "床前明月光，疑是地上霜。\n举头望明月，低头思故乡。\n\n" * 30


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_text_is_the_same_however_it_was_saved(save, encoding, end):
    assert read_text([save("a.txt", POEM.replace("\n", end), encoding)], None, print) == POEM


def test_a_folder_gives_its_texts_in_order_and_says_what_it_skipped(tmp_path, save):
    for name in "b", ".git", "model":
        (tmp_path / name).mkdir()
    save("b/2.py", "three"), save("a.txt", "one"), save("a2.txt.gz", gzip.compress(b"two\n"))
    save(".git/HEAD", "no"), save("model/model.json", "{}"), save("cover.png", b"\x89PNG\r\n\x1a\n\0\0\0\0")
    said = []
    assert read_text([str(tmp_path)], None, said.append) == "one\ntwo\nthree"
    assert len(said) == 1 and "cover.png is not plain text" in said[0]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.txt", "", "too short to learn from: it has 0 characters"),
        ("a.txt", "To be." + " " * 900, "too short to learn from"),
        ("a.pdf", "%PDF-1.4" * 200, "not plain text"),
        ("a.txt", "a" * 2001, "limit of 2,000 characters"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(save, monkeypatch, name, content, message):
    monkeypatch.setattr(texts, "MAX_CHARACTERS", 2000)
    with pytest.raises(InputError, match=message):
        read_dataset(TextSources([save(name, content)]), print)


@pytest.mark.parametrize("count", [120, 3000, 100_000])
def test_whole_lines_from_all_over_are_held_out_and_none_is_trained_on(count):
    lines = [f"{n:04x}" if count < 50_000 else str(n) for n in range(count)]
    training, validation, _ = read_dataset(TextSources(text="\n".join(lines)), print)
    assert sorted(training.split() + validation.split()) == sorted(lines)
    assert 0.03 * len(training) < len(validation) < min(0.07 * len(training), 21_000)


def test_a_text_that_repeats_itself_is_reported():
    said = []
    read_dataset(TextSources(text=story(100) * 5), said.append)
    assert "of the validation text is in the training text" in said[-1]


@pytest.fixture(scope="module", params=["subword", "published"])
def tokens(request, tmp_path_factory):
    if request.param == "subword":
        return LearnedVocabulary.learn(story(), "subword", None)
    return PublishedVocabulary(
        TextTokenizer(write_tokenizer(tmp_path_factory.mktemp("tokens")).to_str(), 280, [0], "", {})
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab ▁\t\n猫鱼😀é\ufffd", max_size=12))
def test_any_text_survives_and_streams_in_whole_characters(tokens, text):
    prompt, ids = tokens.encode("the 鱼😀"), tokens.encode(text, begins=False)
    assert tokens.decode(ids) == text
    assert "".join(tokens.decode_stream(prompt, ids)) == text


def test_a_long_text_is_cut_into_the_same_tokens_a_chunk_at_a_time(tokens, monkeypatch):
    monkeypatch.setattr(vocabulary, "CHUNK_CHARACTERS", 50)
    text = story().replace("\n", " ")
    assert tokens.encode_long(text).tolist() == tokens.encode(text)


def test_an_epoch_predicts_every_token_once_and_a_resumed_run_goes_on_with_the_same_batches():
    batches, resumed = (
        window_batches(np.arange(96), 8, 32, seed=1),
        window_batches(np.arange(96), 8, 32, seed=1, skip=3),
    )
    epoch = [next(batches) for _ in range(3)]
    assert sorted(np.concatenate([batch.target_ids for batch in epoch])) == list(range(96))
    assert all(((batch.input_ids + 1) % 96 == batch.target_ids).all() for batch in epoch)
    assert next(batches).input_ids.tolist() == next(resumed).input_ids.tolist() != epoch[0].input_ids.tolist()


def test_counting_reaches_the_entropies_of_a_chain():
    """Each of four tokens is followed by one of two."""
    ids = np.cumsum(np.random.default_rng(0).integers(1, 3, 20_000)) % 4
    assert counting_losses(ids[:15_000], ids[15_000:], 9) == pytest.approx((np.log(4), np.log(2)), abs=0.01)
