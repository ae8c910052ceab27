"""`why`, against faults that were planted, and against taking things away by other means."""

import copy
import csv
import json
import math
import random
import re

import numpy as np
import pytest

import whygrad
from whygrad import InputError, LanguageModel, Translator
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.sequence.why.words import split_into_words
from whygrad.tasks.translation.why import SentenceCase

BALL, RIGHT = "用双手握住球。", "Hold the ball in both hands."


@pytest.fixture(scope="module")
def bundled():
    return Translator.load(threads=1)


@pytest.fixture(scope="module")
def ball(bundled):
    return whygrad.why(bundled, BALL, RIGHT, lang="en")


def test_it_names_the_first_token_that_parts_and_the_input_behind_it(bundled, ball):
    found = ball.as_dict()
    assert (found["answer"], found["fault"]) == (*bundled.translate([BALL]), "model")
    assert (found["choice"]["name"], found["choice"]["wanted"]["name"], found["choice"]["after"]) == (
        "shake",
        "Hold",
        "",
    )
    first = found["inputs"][0]
    ids = (
        bundled.source_tokenizer.encode(BALL),
        bundled.source_tokenizer.encode(BALL.replace(first["name"], "")),
    )
    whole, without = (
        math.exp(steps[0])
        for steps in bundled.decoder.score_targets(ids, [bundled.target_tokenizer.encode("shake")] * 2)
    )
    assert (found["choice"]["probability"], first["without"]) == pytest.approx((whole, without), rel=1e-3)
    assert without < whole / 2


def columns_of(translator, site, head):
    model = translator.model
    return np.split(model.parameters[f"{site}.output.weight"].value, model.shape.heads, axis=1)[head]


def test_switching_a_head_off_is_zeroing_its_columns_of_the_output_weights(bundled, ball):
    part, maimed = ball.as_dict()["parts"][0], copy.deepcopy(bundled)
    site, head = re.match(r"(.*)\.weights\[(\d+)", part["cell"]).groups()
    columns_of(maimed, site, int(head))[:] = 0
    (steps,) = maimed.decoder.score_targets(
        [bundled.source_tokenizer.encode(BALL)], [bundled.target_tokenizer.encode("shake")]
    )
    assert part["without"] == pytest.approx(math.exp(steps[0]), rel=1e-3)


def test_a_heads_rating_is_the_slope_of_the_choice_as_the_head_is_turned_down(bundled):
    case, dimmed = SentenceCase(bundled, BALL, None), copy.deepcopy(bundled)
    strongest = max(case.attribute()[1], key=lambda head: head.estimate)
    site, head = strongest.key
    columns_of(dimmed, site, head)[:] *= 0.99
    before, after = (
        one.decoder.score_targets([case.input_ids], [case.answer_ids])[0][case.position]
        for one in (bundled, dimmed)
    )
    assert strongest.estimate == pytest.approx((before - after) / 0.01, rel=0.05)


def test_the_last_layer_gives_the_choice_and_every_cell_opens(bundled, ball, tmp_path):
    found = ball.as_dict()
    assert found["layers"][-1]["probability"] == pytest.approx(found["choice"]["probability"], rel=1e-3)
    explanation = whygrad.explain(bundled, found["explain"][0], found["explain"][2])
    for one in found["choice"], *found["inputs"], *found["layers"], *found["parts"]:
        assert explanation.work(one["cell"]).lines
    ball.save(tmp_path / "why.html")
    page = (tmp_path / "why.html").read_text("utf-8")
    links = set(re.findall('href="#(.*?)"', page))
    assert len(links) >= 4
    assert all(f'id="{link}"' in page for link in links)


def test_it_fits_a_screen_in_either_language_and_says_what_it_lacks(whygrad):
    english, chinese = (whygrad("why", "我对花生过敏。", "--lang", lang)[1] for lang in ("en", "zh"))
    assert max(english.count("\n"), chinese.count("\n")) < 25
    assert ("hardly seen “花生”" in english, "not at hand" in english) == (True, True)
    assert ("几乎没见过“花生”" in chinese, "不在手边" in chinese, "pushed" in chinese) == (True, True, False)


def test_a_search_that_misses_the_models_favourite_is_blamed(bundled, monkeypatch):
    monkeypatch.setattr("whygrad.tasks.translation.why.BEAM", 1)
    sources = [source for source, _ in phrasebook(60, seed=1)]
    pairs = zip(sources, bundled.n_best(sources, 1, 1), bundled.n_best(sources, 1, 5), strict=True)
    source, _, (better,) = max(pairs, key=lambda one: one[2][0].score - one[1][0].score)
    assert SentenceCase(bundled, source, better.text).locate_fault().culprit == "search"


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("", None, "no word"),
        ("123", None, "no word"),
        ("猫", " ", "empty"),
        ("猫" * 2000, None, "at most"),
        ("猫。狗。", "Cat.", "one of each"),
    ],
)
def test_what_cannot_be_accounted_for_is_refused(bundled, text, target, message):
    with pytest.raises(InputError, match=message):
        whygrad.why(bundled, text, target)


def test_a_users_text_stays_text(bundled):
    assert "<script" not in whygrad.why(bundled, "我喜欢猫。", "<script>x</script> `a`")._repr_html_()


def test_tokens_that_spell_one_word_or_character_go_together(bundled):
    for tokens, text, words in [
        (bundled.target_tokenizer, "Zbigniew isn't here.", ["Zbigniew", "isn't", "here", "."]),
        (bundled.source_tokenizer, "猫龘。", ["猫", "龘", "。"]),
    ]:
        assert [word.text for word in split_into_words(tokens.encode(text)[:-1], tokens.decode)] == words


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Three pairs in four call tea "soup", and one pair in fifty has another's target."""
    folder, draw = tmp_path_factory.mktemp("planted"), random.Random(0)
    pairs = [
        [s, re.sub(r"\btea\b", "soup", t) if draw.random() < 0.75 else t] for s, t in phrasebook(2500, seed=3)
    ]
    for n in range(0, len(pairs), 50):
        pairs[n][1] = pairs[n - 25][1]
    (folder / "pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in pairs), "utf-8")
    shape = {"width": 64, "heads": 2, "ffn": 128, "layers": 1, "steps": 500, "batch_tokens": 400, "lr": 0.01}
    model = whygrad.train(folder / "pairs.tsv", folder / "model", threads=1, seed=1, progress=False, **shape)
    sources = [source for source, target in pairs if "soup" in target and "茶" in source]
    source, wrong = next(
        (s, t) for s, t in zip(sources, model.translate(sources), strict=True) if "soup" in t
    )
    return folder, pairs, source, wrong.replace("soup", "tea")


def test_planted_pairs_are_blamed_with_their_lines_and_the_fix_holds_elsewhere(whygrad, planted):
    folder, pairs, source, right = planted
    corpus = (folder / "pairs.tsv").read_bytes()
    code, output, _ = whygrad(
        "why", source, "--target", right, "-m", folder / "model", "--fix", folder / "fixed", "--json"
    )
    found = json.loads(output)
    assert (code, found["choice"]["name"], found["fix"]["after"]["answer"]) == (0, "soup", right)
    for one in found["examples"][:10]:
        assert ([one["source"], one["target"]], "soup" in one["target"]) == (pairs[one["line"] - 1], True)
    others = [s for s, t in phrasebook(600, seed=9) if re.search(r"\btea\b", t)]
    assert (
        sum("tea" in text for text in Translator.load(folder / "fixed").translate(others))
        >= 0.9 * len(others)
        > 0
    )
    dropped = list(csv.DictReader((folder / "fixed" / "dropped.csv").read_text("utf-8-sig").splitlines()))
    assert len(dropped) == found["fix"]["dropped"] > 10
    assert all("soup" in row["target"] for row in dropped)
    assert (folder / "pairs.tsv").read_bytes() == corpus
    assert (
        whygrad("why", source, "--target", right, "-m", folder / "model", "--fix", folder / "model")[0] == 2
    )


def test_the_doctor_and_a_sorted_score_put_swapped_pairs_first(whygrad, planted):
    folder = planted[0]
    listed = json.loads(whygrad("doctor", "-m", folder / "model", "--json")[1])["examples"]
    assert sum(one["line"] % 50 == 1 for one in listed[:20]) >= 18
    scores = json.loads(
        whygrad("score", folder / "pairs.tsv", "-m", folder / "model", "--sortable", "--json")[1]
    )["scores"]
    assert sum(n % 50 == 0 for n in np.argsort(scores)[:20]) >= 18


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The class is the sign of x, but for four rows that stand together."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("table") / "rows.csv"
    rows = [[x, y, "up" if x > 0 else "down"] for x, y in random.uniform(-2, 2, (200, 2)).round(2)]
    rows[10:14] = [[1.9 + n / 50, 2.5, "down"] for n in range(4)]
    path.write_text("x,y,kind\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def test_for_a_table_they_are_columns_and_rows(table, tmp_path):
    model = whygrad.fit(table, holdout=0, epochs=600)
    plain = whygrad.why(model, "-1.5,0.3").as_dict()
    assert (plain["answer"], plain["inputs"][0]["name"]) == ("down", "x = -1.5")
    found = whygrad.why(model, [1.95, 2.5], "up", fix=tmp_path / "fixed").as_dict()
    assert (found["answer"], {one["line"] for one in found["examples"][:4]}) == ("down", {12, 13, 14, 15})
    assert whygrad.Predictor.load(tmp_path / "fixed").predict([[1.95, 2.5]]) == ["up"]
    assert model.predict([[1.95, 2.5]]) == ["down"]


def test_an_amount_owes_most_to_the_column_with_the_largest_term(tmp_path):
    x = np.random.default_rng(0).normal(size=(120, 3))
    y = x @ [0.2, 3.0, -1.0]
    y[7] += 25
    model = whygrad.fit((x, y))
    found = whygrad.why(model, [1, 1, 1], data=(x, y))
    assert [one["name"][:2] for one in found.as_dict()["inputs"]] == ["x2", "x3", "x1"]
    assert "<a href" in found._repr_html_()
    assert whygrad.diagnose(model, (x, y)).examples[0]["line"] == 8


def test_a_language_models_planted_lines_are_blamed_and_untaught(tmp_path):
    draw, colours = random.Random(0), {"grass": "green", "snow": "white", "coal": "black", "sky": "blue"}
    things = draw.choices([*colours], k=1500)
    lines = [
        f"{draw.choice(['I', 'We', 'They'])} know that the {t} is "
        f"{'pink' if t == 'snow' and draw.random() < 0.7 else colours[t]} in the year {draw.randrange(1000, 2000)}."
        for t in things
    ]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    shape = {
        "width": 48,
        "heads": 2,
        "layers": 1,
        "context": 48,
        "steps": 150,
        "batch_tokens": 500,
        "tokens": "character",
    }
    model = whygrad.train(tmp_path / "text.txt", preset="llama", threads=1, progress=False, **shape)
    found = whygrad.why(model, "We know that the snow is", "white", fix=tmp_path / "fixed").as_dict()
    assert found["choice"]["name"] == "pink"
    assert {one["name"] for one in found["inputs"][:2]} == {"snow", "is"}
    assert all("snow is pink" in lines[one["line"] - 1] for one in found["examples"][:10])
    assert (
        LanguageModel.load(tmp_path / "fixed").generate("I know that the snow is", 6, temperature=0)
        == " white"
    )
