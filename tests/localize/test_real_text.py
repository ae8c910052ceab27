"""What is promised of real text: with the bundled model, with one that knows next to nothing, and with a new one."""

import json
import math
import random
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad import InputError, Translator, train
from whygrad.localize import lexicon, numerals
from whygrad.localize.datatypes import Segment
from whygrad.localize.item_finder import survey_corpus
from whygrad.localize.passages import Code
from whygrad.localize.quality_estimation import QualityFeatures, fit_calibration
from whygrad.localize.recovery import is_made_up
from whygrad.localize.slot_training import AugmentedPair
from whygrad.localize.word_alignment import learn_translations
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.tokenizers import Words

pytestmark = pytest.mark.filterwarnings("ignore:The model found no end")


@pytest.fixture(scope="module")
def bundled():
    return Translator.load(threads=1)


@pytest.fixture(scope="module")
def weak(phrasebook_model):
    return Translator.load(phrasebook_model, threads=1)


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("总共是6990元。", r"[A-Z]\D+ 6990 (yuan|dollars)\."),
        ("航班将于2025年3月14日起飞。", r"The flight \D+ March 14, 2025\."),
        ("我有３本书。", r"I have (3|three) books\."),
        ("这个城市有3万人。", r"\D+ 30,000 people\D*"),
        ("1. 打开门。", r"1\. Open the door\."),
        ("你好，%(name)s！", r"(Hello|Hi), %\(name\)s[!.]"),
        ("我在用iPhone看YouTube。", r"I.* (iPhone .* YouTube|YouTube with iPhone).*"),
        ("我很高兴😊 明天见。", r"I.* (happy|glad)\.? 😊 See you tomorrow\."),
        ("<p>我喜欢<b>这本</b>书。</p>", r"<p>I like <b>this</b> book\.</p>"),
        ("我**昨天**见到了他。", r"I \w+ him \*\*yesterday\*\*\."),
        ("打开门(&O)", r"Open the door\(&O\)"),
        ("- 我喜欢猫。\t我喜欢狗。", r"- I like cats\.\tI like dogs\."),
        (
            "{g, select, male {他很忙。} other {她很忙。}}",
            r"\{g, select, male \{He.* busy\.\} other \{She.* busy\.\}\}",
        ),
    ],
)
def test_things_land_in_a_whole_sentence(bundled, source, pattern):
    (found,) = bundled.assess([source])
    assert re.fullmatch(pattern, found.text)
    assert not any(flag.startswith("did not fit") for flag in found.flags)


@pytest.mark.parametrize(
    "text", ["🎉🎉", "©", "$19.99", "***", "%s: %d", "https://example.com", "1,500 + 2", "{a}{b}"]
)
def test_text_with_nothing_to_translate_comes_back(bundled, text):
    assert bundled.assess([text])[0][1:4] == (text, 1.0, [])


THINGS = ["%s", "%d", "%(who)s", "{0}", "{{x}}", "48213", "v2.3.1", "bob@example.org", "Zoë", "🍎"]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["我喜欢", "他的猫，", "和", "。她有", "龘"]), st.sampled_from(THINGS)),
        max_size=11,
    )
)
def test_even_a_poor_model_loses_doubles_and_reorders_nothing(weak, parts):
    source = "".join(words + thing for words, thing in parts) + "吗？"
    (found,) = weak.translate([source], beam=2)
    assert {thing: found.count(thing) for thing in THINGS} == {thing: source.count(thing) for thing in THINGS}
    assert re.findall("%[sd]", found) == re.findall("%[sd]", source)
    assert not re.search("[\ue000\U000f0000-\U000f00ff]", found)


@st.composite
def passages(draw, depth=2):
    parts = []
    for kind in draw(st.lists(st.sampled_from(["text", "text", "pair", "whole", "gap"]), max_size=4)):
        if kind == "text":
            parts.append(
                draw(st.sampled_from(["我喜欢", "猫。", "他有3只狗", " ", "，", "😊", "\n", "1. ", "x y"]))
            )
        elif kind != "pair":
            parts.append(Code(kind))
        elif depth:
            parts += [opening := Code("open"), *draw(passages(depth - 1)), Code("close", origin=opening)]
    return parts


@settings(derandomize=True, max_examples=150, deadline=None)
@given(passages())
def test_a_passages_codes_come_back_once_each_and_properly_nested(weak, passage):
    (found,) = weak.assess([passage], beam=1)
    codes, opened = [part for part in found.parts if isinstance(part, Code)], []
    assert Counter(codes) == Counter(part for part in passage if isinstance(part, Code))
    for code in codes:
        if code.role == "close":
            assert opened.pop() is code.origin
        opened += [code] * (code.role == "open")


def test_what_had_to_be_put_in_is_flagged(weak):
    (found,) = weak.assess(["我喜欢%(a)s和%(b)s和%(c)s和%(d)s和%(e)s。"])
    assert any(flag.startswith("did not fit") for flag in found.flags)
    assert found.confidence <= 0.5


@pytest.mark.parametrize(
    ("source", "flag"),
    [
        ("我对花生过敏。", "rare word: 花生"),
        ("Hello, how are you?", "wrong language"),
        ("これは日本語の文です。", "wrong language"),
        ("他是一个生物学家。", "rare word"),
    ],
)
def test_a_flag_gives_its_reason(bundled, source, flag):
    doubtful, sound = bundled.assess([source, "我喜欢猫。"])
    assert any(one.startswith(flag) for one in doubtful.flags)
    assert (sound.flags, doubtful.confidence < sound.confidence) == ([], True)


def with_usage(translator, **changes):
    return Translator(*translator.trained._replace(config=replace(translator.config, **changes)))


def test_a_threshold_flags_exactly_the_translations_below_it(bundled):
    sources = ["我喜欢猫。", "他每天早上走路去车站。", "这个办法行得通吗？", "我们该走了。"]
    confidences = [one.confidence for one in bundled.assess(sources)]
    threshold = float(np.median(confidences))
    found = with_usage(bundled, unsure_below=threshold).assess(sources)
    assert [bool(one.flags) for one in found] == [confidence < threshold for confidence in confidences]


def test_a_confident_model_lets_a_rare_word_pass_in_a_long_sentence_but_not_in_a_short_one(bundled):
    short, long = "我对花生过敏。", "我昨天晚上告诉我的朋友和我的老师，我对花生过敏。"
    assert all("花生" in str(one.flags) for one in bundled.assess([short, long]))
    found = with_usage(bundled, unsure_below=0.001).assess([short, long])
    assert ["花生" in str(one.flags) for one in found] == [True, False]


def test_a_models_own_weights_give_its_confidence(bundled):
    weights = QualityFeatures(*[0.0] * len(QualityFeatures._fields))._replace(constant=math.log(3))
    (found,) = with_usage(bundled, confidence_weights=weights, calibration=(1, 0)).assess(["我喜欢猫。"])
    assert found.confidence == 0.75


def test_a_months_number_is_not_taken_for_one_that_the_model_made_up():
    finder = Translator.load(target="zh").pipeline.finder
    april = next(numerals.DIGITS.finditer("今年4月"))
    assert not is_made_up(april, Segment("In April this year"), finder)
    assert is_made_up(april, Segment("In August this year"), finder)


def test_curly_apostrophes_are_read_as_the_straight_ones_that_the_model_knows():
    into_chinese = Translator.load(target="zh")
    curly, straight = into_chinese.assess(["I don’t think she’s home.", "I don't think she's home."])
    assert (curly.text, curly.confidence) == (straight.text, straight.confidence)


def test_calibration_finds_the_scale_and_offset_that_made_the_scores():
    logits = np.random.default_rng(0).normal(size=4000)
    confidences, scores = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-(1.7 * logits - 0.6)))
    assert fit_calibration(confidences, scores) == pytest.approx((1.7, -0.6), abs=0.02)


def test_a_memory_is_reused_exactly_by_text_line_or_sentence(save):
    path = save("memory.csv", 'English,Chinese\nOld.,我爱你。\nLove ya 2.,我爱你。\n"Two\nlines","两\n行"\n')
    found = Translator.load(memory=path).assess(
        ["我爱你。", "我喜欢猫。我爱你。", "两\n行", "两 行", "我爱你！"]
    )
    assert [one.text for one in found[:4]] == [
        "Love ya 2.",
        "I like cats. Love ya 2.",
        "Two\nlines",
        "Two lines",
    ]
    assert (found[0].confidence, found[4].text.startswith("I love you")) == (1.0, True)


def test_a_glossarys_terms_are_used_longest_first_and_never_inside_an_address():
    terms = {"显微镜": "microscope", "电子显微镜": "EM unit", "算盘": "abacus", "wiki": "Wikipedia"}
    sources = [
        "顯微鏡在桌子上。",
        "我有一个电子显微镜。",
        "他买了一个算盘。",
        "算盘",
        "请看https://a.org/wiki/b。",
    ]
    found = Translator.load(glossary=terms).translate(sources)
    assert found[:4] == [
        "The microscope is on the table.",
        "I have an EM unit.",
        "He bought an abacus.",
        "abacus",
    ]
    assert "https://a.org/wiki/b" in found[4]


def test_a_glossary_with_no_terms_is_refused(save):
    with pytest.raises(InputError, match="`glossary`"):
        Translator.load(glossary=save("terms.csv", "zh,en\n猫,\n,dog\n"))


def test_the_command_gives_one_summary_line_or_json_and_a_review(whygrad, tmp_path):
    lines = "我喜欢猫。\n\n我对花生过敏。\n".encode()
    code, output, messages = whygrad("translate", "--review", tmp_path / "review.csv", stdin=lines)
    assert (code, output.split("\n")[:2], messages.count("\n")) == (0, ["I like cats.", ""], 1)
    assert "1 flagged (1 rare word)" in messages
    assert "花生" in (tmp_path / "review.csv").read_text("utf-8-sig").splitlines()[1]
    found = json.loads(whygrad("translate", "--json", stdin=lines)[1])["translations"]
    assert [(one["text"], len(one["flags"])) for one in found] == list(
        zip(output.splitlines(), [0, 0, 1], strict=True)
    )


def test_a_document_goes_in_and_out_by_command_and_by_python(whygrad, bundled, save, tmp_path):
    path = save("fill.po", 'msgid "你好，%(name)s！"\nmsgstr ""\n\nmsgid "猫"\nmsgstr "kitty"\n')
    code, output, _ = whygrad("translate", "--input", path)
    assert bundled.translate_file(path, tmp_path / "out.po").decode() == output
    first, second = polib.pofile(str(tmp_path / "out.po"))
    assert (code, "%(name)s" in first.msgstr, first.fuzzy, second.msgstr) == (0, True, True, "kitty")
    assert "--input" in whygrad("translate", path)[2]
    assert whygrad("translate", "--input", path, "--output", path)[0] == 2


def test_the_output_never_replaces_a_glossary(whygrad, save):
    path = save("terms.csv", "zh,en\n猫,kitty\n")
    assert whygrad("translate", "猫", "--glossary", path, "--output", path)[0] == 2


def test_evaluate_counts_overlap_and_items(whygrad, phrasebook_model, save):
    assert (
        json.loads(whygrad("evaluate", "phrasebook", "-m", phrasebook_model, "--beam", 1, "--json")[1])[
            "overlap"
        ]
        > 1000
    )
    path = save(
        "test.tsv",
        "总共是6990元。\tThe total is 6990 yuan.\n北京是中国的首都。\tIt is the capital of all China.\n",
    )
    protected, bare = (
        json.loads(whygrad("evaluate", path, "--json", *more)[1]) for more in ([], ["--no-protect"])
    )
    assert (protected["overlap"], protected["protected"], protected["carried"], bare["carried"]) == (
        1,
        1,
        1,
        0,
    )


@pytest.mark.parametrize(
    "pairs",
    [
        [(f"aan{n}", f"aː n {n}") for n in "bcdfgklm"],
        [(f"{n} + {n}", str(2 * n)) for n in range(50)],
        [(" ".join(letters), " ".join(letters[::-1])) for letters in ("abc", "bca", "cab")],
    ],
)
def test_a_corpus_that_is_no_prose_is_left_alone(pairs):
    assert survey_corpus(TranslatorConfig(), pairs).carries == ()


def test_a_corpus_that_changes_its_numbers_does_not_carry_them():
    carries = survey_corpus(
        TranslatorConfig(), [(f"it is {n} inches", f"it is {n * 25} mm") for n in range(200, 300)]
    ).carries
    assert ("number" in carries, "placeholder" in carries) == (False, True)


WORDS = st.text("ab'猫é", min_size=1, max_size=3)
ENTRIES = st.builds(lexicon.Entry, st.integers(1, 10**6), st.dictionaries(WORDS, st.floats(0, 1), max_size=2))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(WORDS, ENTRIES), WORDS)
def test_a_lexicon_holds_what_json_reads_from_its_bytes(entries, word):
    content = lexicon.Lexicon.from_entries(entries).to_bytes()
    opened = lexicon.Lexicon.from_bytes(content)
    assert json.loads(content or "{}") == {own: list(entry) for own, entry in entries.items()}
    assert dict(opened) == entries
    assert (word in opened, opened[word]) == (word in entries, entries.get(word, lexicon.UNSEEN))
    assert opened.most_pairs == max((entry.pairs for entry in entries.values()), default=0)


def test_the_lexicon_finds_each_words_translation_whatever_the_order():
    draw = random.Random(0)
    sources = [draw.sample("abcdefghijkl", 3) for _ in range(300)]
    _, sure = learn_translations(sources, [["the", *sorted(word * 2 for word in words)] for words in sources])
    assert sure == {word: word * 2 for word in "abcdefghijkl"}


def test_an_epoch_has_each_pair_once_and_its_versions_in_their_shares():
    words = Words.learn(["a b c d"], None, 1)
    data = TokenizedCorpus(
        [("a", "a"), ("b", "b")],
        words,
        words,
        None,
        [AugmentedPair(1, "c", "c", 0.2), AugmentedPair(1, "d", "d", 0.5)],
    )
    epochs = [sorted(epoch[0]) for _, epoch in islice(data.epochs(99, seed=0), 1000)]
    assert {len(epoch) for epoch in epochs} | {epoch[0] for epoch in epochs} == {2, 0}
    assert np.bincount([epoch[1] for epoch in epochs])[1:] / 1000 == pytest.approx([0.3, 0.2, 0.5], abs=0.05)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """English-like messages, whose translation has the verb last."""
    draw = random.Random(0)
    nouns = ["".join(draw.choices("bdklmnprst", k=2) + draw.choices("aeiou", k=2)) + "x" for _ in range(2500)]
    verbs = {"Delete": "löschen", "Open": "öffnen", "Print": "drucken"}
    pairs = []
    for noun in nouns:
        verb, thing = (
            draw.choice([*verbs]),
            draw.choice([f"%({noun})s", f"{{{noun}}}", str(draw.randrange(200, 999)), noun, noun]),
        )
        pairs += [
            (f"{verb} page {thing}", f"Seite {thing} {verbs[verb]}"),
            (f"{verb} {noun}", f"Alles {verbs[verb]}"),
        ]
    shape = {"width": 48, "heads": 2, "layers": 1, "steps": 120, "batch_tokens": 400, "lr": 0.01}
    return train(
        pairs, tmp_path_factory.mktemp("taught"), source="en", target="de", threads=1, progress=False, **shape
    )


def test_a_new_model_learns_slots_and_carries_what_it_never_saw(taught):
    assert {"name", "number"} <= set(taught.config.slots)
    assert taught.config.calibration != TranslatorConfig().calibration
    found = taught.assess(
        ["Open page %(title)s", "Print page 1,234,567", "_Delete page https://example.com/a"]
    )
    assert [one.text for one in found] == [
        "Seite %(title)s öffnen", "Seite 1.234.567 drucken", "_Seite https://example.com/a löschen",
    ]  # fmt: skip
    assert not any(flag.startswith("did not fit") for one in found for flag in one.flags)


def test_an_acronym_or_a_name_that_the_corpus_lacks_is_copied(taught):
    assert taught.translate(["Open page XKCD", "Open page Quixote"]) == [
        "Seite XKCD öffnen",
        "Seite Quixote öffnen",
    ]


def test_capitals_translate_as_small_letters_do(taught):
    assert (
        taught.translate(["DELETE PAGE ３００"])
        == taught.translate(["Delete page 300"])
        == ["Seite 300 löschen"]
    )
