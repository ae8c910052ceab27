"""What the views ask of the server, with no browser."""

import re
from collections import Counter

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import batch_of, miniature, their_model
from tables import diary

import whygrad
from whygrad.errors import InputError
from whygrad.insight.explain.explanation import Explanation
from whygrad.messages import bilingual
from whygrad.web.app import create_app
from whygrad.web.server import sessions
from whygrad.web.server.pages import STATIC_FOLDER, script_messages
from whygrad.web.server.sessions import ItemKind, SessionStore
from whygrad.web.views.language import LanguageView
from whygrad.web.views.model_map import map_model

ASKED = {"text": "我喜欢猫。", "target": "I like cats."}
THINGS = ItemKind(3, bilingual("gone", "gone"))
OWN_SCRIPTS = sorted(path for path in STATIC_FOLDER.rglob("*.js") if path.parent.name != "preact")


@pytest.fixture(scope="module")
def ask(phrasebook_model):
    app = create_app(phrasebook_model, memory={"你好。": "Ahoy!"}, glossary={"猫头鹰": "Hedwig"})
    with TestClient(app, base_url="http://127.0.0.1") as client:

        def ask(path, lang="en", **body):
            return client.post(f"/api/{path}", params={"lang": lang}, json=body).json()

        ask.client = client
        yield ask


def test_the_map_has_the_skips_the_way_to_the_source_and_the_gradients_flow(ask, phrasebook_model):
    found, trace = ask("transformer/trace", **ASKED), whygrad.explain(phrasebook_model, *ASKED.values()).trace
    parts = {part["stages"][0]["name"].removesuffix(".norm"): part for part in found["parts"]}
    assert [lane["tokens"] for lane in found["lanes"]] == [trace.labels["source"], trace.labels["target"]]
    assert Counter(part["lane"] for part in found["parts"]) == {0: 4, 1: 7}
    assert sum(bool(part["skip"]) for part in found["parts"]) == 5
    (side,) = [side for part in found["parts"] for side in part["sides"]]
    assert found["parts"][side["from"]]["title"] == "Encoder: the last norm"
    # With one decoder layer, all that the encoder gets comes this way.
    assert side["flow"] == pytest.approx(np.linalg.norm(trace["encoder.norm"].gradient), rel=1e-4)
    forward = parts["decoder.0.feed_forward"]
    assert forward["skip"]["flow"] == pytest.approx(
        np.linalg.norm(trace["decoder.0.feed_forward.sum"].gradient), rel=1e-4
    )
    assert forward["flows"] == pytest.approx(
        np.linalg.norm(trace["decoder.0.cross_attention.sum"].gradient, axis=1), rel=1e-3
    )


@pytest.mark.parametrize("family", ["gpt", "llama"])
def test_a_language_model_is_one_lane_with_a_skip_round_each_sublayer(family):
    explanation = whygrad.explain(miniature(family), batch_of(6))
    assert type(explanation) is Explanation
    found = map_model(explanation)
    assert [bool(part["skip"]) for part in found["parts"]] == [False, *[True] * 4, False, False, False]
    assert [part["follows"] for part in found["parts"]] == [False, *[True] * 7]


def test_the_served_translator_has_the_memory_and_the_glossary(ask):
    def shown(text):
        return "".join(word["text"] for word in ask("transformer/trace", text=text)["words"])

    text = "你好。我喜欢猫头鹰。"
    served = ask.client.post("/translate", json={"q": text, "source": "zh", "target": "en"}).json()
    assert shown(text) == served["translatedText"]
    assert re.fullmatch("Ahoy!.*Hedwig.*", shown(text))
    assert "has no part" in ask("transformer/trace", text="你好。")["note"]


def test_a_cell_that_the_sentence_lacks_gives_way_to_one_of_its_stage(ask):
    found = ask("transformer/cell", "zh", **ASKED, cell="source.embedding[40,3]")
    assert found["cell"].startswith("source.embedding[")
    assert found["remarks"][0].startswith("没有 source.embedding[40,3] 这个格子")


def test_every_stage_has_two_sentences_in_each_language(ask):
    names = [
        stage["name"] for part in ask("transformer/trace", **ASKED)["parts"][4:] for stage in part["stages"]
    ]
    for name in [*names[::3], "target.table", "output.bias", "decoder.0.attention.query.weight", "loss"]:
        assert ask("transformer/cell", **ASKED, cell=name)["caption"].count(".") == 2, name
        assert ask("transformer/cell", "zh", **ASKED, cell=name)["caption"].count("。") == 2, name


BAD_TABLES = {
    "a.docx": b"PK", "a.xlsx": b"PK", "empty.csv": b"", "head.csv": b"a,b\n", "one.csv": b"a\n1\n2\n",
    "twice.csv": b"a,a,b\n1,2,3\n", "quote.csv": b'a,b\n1,"2\n3,4\n', "binary.csv": bytes(range(256)) * 9,
    "ragged.csv": b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "mark.csv": b"a\tb\n1,234\t1\n2,345\t0\n",
    "diary.csv": diary().encode(), "huge.csv": b"1" * 4_000_001,
}  # fmt: skip
BAD_SETTINGS = [
    {"lr": "0,5"}, {"lr": "-1"}, {"lr": "inf"}, {"batch": "0"}, {"epochs": "1.5"}, {"hidden": "2 3"}, {"hidden": "999"},
    {"init": "zero"}, {"holdout": "1"}, {"activation": "step"}, {"loss": "hinge"}, {"target": "z"}, {"seed": "9" * 201},
    {"loss": "cross-entropy", "output_activation": "relu"},
]  # fmt: skip


@pytest.mark.parametrize("case", [*BAD_TABLES, *BAD_SETTINGS], ids=lambda case: str(case)[:30])
def test_a_mistake_is_said_in_chinese_and_names_no_flag(ask, case):
    for lang in "en", "zh":
        found, chosen = {"data": "xor"}, case
        if isinstance(case, str):
            query, chosen = {"name": case, "lang": lang}, {}
            found = ask.client.post("/api/playground/tables", params=query, content=BAD_TABLES[case]).json()
        said = (
            found.get("error") or ask("playground/start", lang, data=found["data"], settings=chosen)["error"]
        )
        assert "--" not in said.replace("--ops", "")  # which is the server's own flag
        assert said.endswith("。") == (lang == "zh")
        assert lang == "en" or not re.search("[a-z]+ [a-z]+ [a-z]+", re.sub("（.*）", "", said))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), st.booleans()), max_size=40))
def test_each_visitor_keeps_their_last_things_whatever_the_others_do(moves):
    store, used = SessionStore(), {visitor: [] for visitor in "abc"}
    for visitor, thing, is_new in moves:
        if is_new:
            store.add(visitor, THINGS, str(thing), thing, 1)
        elif any(thing in things for things in used.values()):
            assert store.get(visitor, THINGS, str(thing)) == thing
        else:
            with pytest.raises(InputError, match="gone"):
                store.get(visitor, THINGS, str(thing))
            continue
        used[visitor] = [*(other for other in used[visitor] if other != thing), thing][
            -THINGS.max_per_visitor :
        ]


def test_a_full_server_refuses_the_newcomer_until_something_has_been_idle(monkeypatch):
    store = SessionStore()
    store.capacity_bytes = 10
    store.add("teacher", THINGS, "table", "hers", 8)
    with pytest.raises(InputError, match="no room"):
        store.add("pupil", THINGS, "other", "his", 8)
    assert store.get("teacher", THINGS, "table") == "hers"
    monkeypatch.setattr(sessions, "MAX_IDLE_HOURS", -1)
    store.add("pupil", THINGS, "other", "his", 8)
    assert store.get("pupil", THINGS, "other") == "his"


def test_a_lesson_learns_the_same_however_it_is_paced(ask):
    small = {"width": "32", "layers": "1", "steps": "12"}
    ended = ask("learning/frame", run=ask("learning/start", settings=small)["run"], pace="end")
    run = ask("learning/start", settings=small)["run"]  # A visitor has one at a time.
    while not (frame := ask("learning/frame", run=run, pace="frame"))["done"]:
        assert frame["curve"] == ended["curve"][: frame["step"]]
    assert frame == ended
    assert ended["loss"] < 0.9 * ended["curve"][0][1]


@pytest.mark.parametrize("path", OWN_SCRIPTS, ids=lambda path: path.name)
def test_each_message_of_a_script_is_extracted_and_sent_in_chinese(ask, path):
    """Babel misses a call that stands inside another, or in a template string."""
    code = re.sub(r"(?m)^\s*//.*", "", path.read_text("utf-8"))
    messages = list(script_messages(path.read_bytes()))
    assert len(messages) == len(re.findall(r"(?<!function )\b(?:t|tContext)\(", code))
    sent = ask.client.get("/static/zh.json").json()
    for message in messages:
        chinese = sent["\x04".join(filter(None, [message.context, message.english]))]
        assert chinese != message.english
        assert set(re.findall(r"\{\w+\}", chinese)) <= set(re.findall(r"\{\w+\}", message.english))


@pytest.mark.parametrize("has_template", [True, False])
def test_a_question_is_offered_only_to_a_model_with_a_chat_template(tmp_path, has_template):
    their_model(tmp_path, "llama")
    if not has_template:
        (tmp_path / "tokenizer_config.json").write_text("{}")
    assert LanguageView(whygrad.LanguageModel.load(tmp_path), None).page_config()["canChat"] == has_template
