import copy
import json
import math
import os
import pickle
import random
import shutil
import subprocess
import sys
import weakref
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from miniatures import miniature

from whygrad import InputError, Translator
from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.layers.architecture import Architecture
from whygrad.localize.paragraphs import split
from whygrad.models.transformer import Transformer
from whygrad.ops import Ops
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.tokenizers import SPECIALS, Characters, Subwords

SOURCES = [source for source, _ in phrasebook(40, seed=2)]


@pytest.fixture(scope="module")
def translator(phrasebook_model):
    return Translator.load(phrasebook_model)


def test_a_wide_enough_beam_is_exhaustive_search_and_its_scores_are_the_forced_ones():
    tokens = Characters([*SPECIALS, *"abcdefghi"])
    translator = Translator(miniature("tiny", np.float32), tokens, tokens, TranslatorConfig())
    texts = ["".join(letters) for length in (1, 2) for letters in product("abcdefghi", repeat=length)]
    forced = dict(zip(texts, translator.score([("cab", text) for text in texts]), strict=True))
    (found,) = translator.decoder.search_batch([tokens.encode("cab")], [3], 2000)
    ended = [h for h in found if h.ids[-1] == tokens.end and tokens.unknown not in h.ids]
    assert {tokens.decode(h.ids): h.log_probability for h in ended} == pytest.approx(forced, abs=1e-4)


def test_the_beam_holds_no_text_twice_however_its_pieces_are_cut():
    tokens = Subwords.learn(["abab", "aab", "abb", "baba"] * 5, 275)
    model = Transformer(
        Architecture(width=16, ffn=16, source_vocabulary=len(tokens), target_vocabulary=len(tokens))
    )
    model.parameters.initialise(0)
    model.output_bias.value[len(SPECIALS) : len(SPECIALS) + 256] = -50  # no bytes
    for found in Translator(
        model, tokens, tokens, TranslatorConfig(), device=Device("cpu", Ops())
    ).decoder.search_batch([tokens.encode("ab")] * 2, [3, 3], 300):
        spelled = {"".join(map(tokens.piece, h.ids)) for h in found}
        assert len(spelled) == len(found) == 300


@pytest.mark.parametrize("beam", [1, 4])
def test_batches_and_order_change_nothing(translator, beam):
    expected = dict(zip(SOURCES, translator.translate(SOURCES, beam, batch=1), strict=True))
    for batch in (7, 64):
        order = random.Random(batch).sample(SOURCES, len(SOURCES))
        assert translator.translate(order, beam, batch=batch) == [expected[text] for text in order]


def test_the_reference_operations_search_as_the_kernels_do(translator, phrasebook_model):
    plain = Translator(*open_model(phrasebook_model), device=Device("cpu", Ops()))
    assert plain.translate(SOURCES[:8]) == translator.translate(SOURCES[:8])


def test_the_best_does_not_depend_on_how_many_are_asked_for(translator):
    lists = translator.n_best(SOURCES, 4, beam=4)
    assert [candidates[0].text for candidates in lists] == translator.translate(SOURCES, beam=4)
    assert all(a.score >= b.score for a, b, *_ in lists)


def test_lines_blank_lines_and_paragraphs_keep_their_places(whygrad, translator, phrasebook_model):
    a, b = translator.translate(SOURCES[:2])
    lines = f"\ufeff{SOURCES[0]}\r\n\n  \n{SOURCES[0]}{SOURCES[1]}\n{SOURCES[1] * 300}"
    code, output, _ = whygrad("translate", "-m", phrasebook_model, stdin=lines.encode())
    assert (code, output.split("\n")) == (0, [a, "", "", f"{a} {b}", " ".join([b] * 300), ""])


def test_sentences_are_found_and_nothing_is_cut_off():
    assert split("Dr. Li paid 3.50. Then he left! 好。“走吧？”", lambda _: True) == [
        "Dr. Li paid 3.50.", "Then he left!", "好。", "“走吧？”",
    ]  # fmt: skip
    parts = split(endless := "猫，" * 500 + "狗" * 1000, lambda text: len(text) <= 30)
    assert "".join(parts) == endless
    assert max(map(len, parts)) <= 30


def test_a_line_ten_times_as_long_has_about_ten_times_as_much_encoded(translator, monkeypatch):
    encode, lengths = translator.source_tokenizer.encode, []
    monkeypatch.setattr(translator.source_tokenizer, "encode", lambda s: lengths.append(len(s)) or encode(s))
    totals = []
    for clauses in (512, 5120):
        lengths.clear()
        translator.translate(["我喜欢猫，" * clauses], beam=1)
        totals.append(sum(lengths))
    assert totals[1] < 12 * totals[0]


def test_the_candidates_of_a_paragraph_are_the_best_of_all_combinations(translator):
    ways = sorted(product(*translator.n_best(SOURCES[:3], 4)), key=lambda way: -sum(c.score for c in way))
    (found,) = translator.n_best(["".join(SOURCES[:3])], 4)
    assert [c.text for c in found] == [" ".join(c.text for c in way) for way in ways[:4]]


def test_a_run_of_marks_ends_one_sentence():
    marks = "!." * 50_000  # Reading it again from each mark would take many minutes.
    assert split(f"Oh{marks} Yes{marks}", lambda _: True) == [f"Oh{marks}", f"Yes{marks}"]


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("translate", [None], "Item 1 is not a text"),
        ("translate", ["猫", math.nan], "Item 2 is not a text"),
        ("translate", [("猫", "cat")], "Item 1 is not a text"),
        ("translate", "猫".encode(), "Give a list"),
        ("translate", None, "Give a list"),
        ("score", ("你好", "Hi"), "Item 1 is not a pair"),
        ("score", [("猫", "cat"), ("猫", None)], "Item 2 is not a pair"),
        ("score", [("猫", "cat", "Katze")], "Item 1 is not a pair"),
        ("score", [{"zh": "猫", "en": "cat"}], "Item 1 is not a pair"),
        ("score", "猫", "Give a list"),
    ],
)
def test_what_is_not_texts_is_refused(translator, method, given, message):
    with pytest.raises(InputError, match=message):
        getattr(translator, method)(given)


def test_a_bare_string_is_a_type_error_too_and_any_iterable_will_do(translator):
    with pytest.raises(TypeError, match=r"\[text\]") as refusal:
        translator.translate("猫")
    assert isinstance(refusal.value, InputError)
    pairs = list(zip(SOURCES[:2], translator.translate(iter(SOURCES[:2])), strict=True))
    assert translator.score(iter(pairs)) == translator.score(np.array(pairs)) == translator.score(pairs)


@pytest.mark.filterwarnings("ignore:The model found no end")
def test_one_word_in_gives_clean_text_out(translator):
    for text in translator.translate(["猫", "的", "龘", "?", "x", "😀"]):
        assert 0 < len(text.split()) < 15
        assert not any(mark in text for mark in ("<", "\n", "\ufffd"))


def test_traditional_characters_read_as_simplified(translator):
    assert translator.n_best(["我們喜歡貓。"], 3) == translator.n_best(["我们喜欢猫。"], 3)
    assert not translator.target_tokenizer.folds


def test_a_chinese_target_is_scored_by_characters():
    scores = TranslationScorer(["我今天非常喜欢那只猫。"])(["我今天非常喜欢那只狗。"])
    assert "tok:zh" in scores.signature
    assert scores.bleu > 50


def test_evaluate_and_score_take_every_pair(whygrad, translator, phrasebook_model, tmp_path):
    pairs = list(zip(SOURCES, translator.translate(SOURCES), strict=True))
    pairs[:4] = [(SOURCES[0], "No.")] * 4
    (path := tmp_path / "test.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    assert json.loads(whygrad("evaluate", path, "-m", phrasebook_model, "--json")[1])["exact"] == 0.9
    scores = [float(line) for line in whygrad("score", path, "-m", phrasebook_model)[1].split()]
    assert scores == pytest.approx(translator.score(pairs), abs=1e-4)
    assert -math.inf < scores[0] < min(scores[4:])


def test_a_translator_that_has_worked_can_be_pickled(translator):
    expected = translator.translate(SOURCES)
    assert pickle.loads(pickle.dumps(translator)).translate(SOURCES) == expected


def test_a_copy_can_be_changed_without_changing_its_original(translator):
    other = copy.copy(translator)
    other.config = replace(translator.config, length_penalty=7.0)
    assert other.pipeline.decoder.config.length_penalty == 7.0 != translator.config.length_penalty
    assert other.model is translator.model


def test_a_translator_is_freed_without_the_garbage_collector(phrasebook_model):
    translator = Translator.load(phrasebook_model, device="reference")
    translator.assess(SOURCES[:1])
    decoder = weakref.ref(translator.decoder)
    del translator
    assert decoder() is None


def test_a_job_that_proves_long_goes_over_to_the_kernels_with_the_same_answers(translator, phrasebook_model):
    lazy = Translator.load(phrasebook_model, device="reference")
    lazy.decoder.open_faster_device = open_device
    first = lazy.translate(SOURCES[:2])
    assert lazy.device.name == "reference"
    rest = lazy.translate(SOURCES[2:])
    assert lazy.device.name == "cpu"
    assert first + rest == translator.translate(SOURCES)


def test_a_pipe_is_utf_8_under_any_locale(translator, phrasebook_model):
    command = [sys.executable, "-m", "whygrad", "translate", "-m", phrasebook_model]
    done = subprocess.run(
        command, input=SOURCES[0].encode(), capture_output=True, env=os.environ | {"PYTHONIOENCODING": "gbk"}
    )
    assert [done.stdout.decode().strip()] == translator.translate(SOURCES[:1])


@pytest.mark.parametrize("name", ["model.json", "model.safetensors", "source.spm"])
def test_a_damaged_folder_gets_one_message(whygrad, phrasebook_model, tmp_path, name):
    path = shutil.copytree(phrasebook_model, tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:-9])
    code, _, message = whygrad("translate", "-m", path.parent, "猫")
    assert code == 2
    assert "damaged" in message
    assert name in message
