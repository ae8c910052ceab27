"""LibreTranslate's API, the limits and the guard."""

import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from libretranslatepy import LibreTranslateAPI

from whygrad import Translator
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.web.app import create_app
from whygrad.web.libretranslate.languages import Languages

ASKED = {"q": "我喜欢猫。", "source": "zh", "target": "en"}


@pytest.fixture(scope="module")
def client(phrasebook_model):
    with TestClient(create_app(phrasebook_model), base_url="http://127.0.0.1:8000") as client:
        yield client


def test_libretranslates_own_client_works_and_each_caller_gets_its_own_answer(server, phrasebook_model):
    api, texts = LibreTranslateAPI(server), [source for source, _ in phrasebook(96, seed=3)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda text: api.translate(text, "zh", "en"), texts))
    assert answers == Translator.load(phrasebook_model).translate(texts)
    assert len(set(answers)) > 48
    assert {"code": "zh", "name": "Chinese", "targets": ["en"]} in api.languages()
    assert [api.detect(text)[0]["language"] for text in (texts[0], "Where is the cat?")] == ["zh", "en"]


def test_lists_blank_lines_and_html_keep_their_shape(client):
    one = client.post("/translate", json=ASKED).json()["translatedText"]

    def translated(q, **more):
        return client.post("/translate", json=ASKED | {"q": q} | more).json()["translatedText"]

    assert translated([ASKED["q"], ""]) == [one, ""]
    assert translated(f"{ASKED['q']}\n\n{ASKED['q']}") == f"{one}\n\n{one}"
    assert translated(f"<p>{ASKED['q']}</p><code>猫</code>", format="html") == f"<p>{one}</p><code>猫</code>"


def upload(client, name, content, **more):
    fields = {"source": "zh", "target": "en"} | more
    return client.post("/translate_file", data=fields, files={"file": (name, content)})


@pytest.mark.parametrize(
    ("name", "frame", "source"),
    [
        ("电影 1.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>{}</i>\r\n", "zh"),
        ("../a.HTML", "<!-- 猫 --><p>{0}</p></body>{0}<p class=notranslate>猫", "auto"),
        ("a.txt", "\ufeff  {0}\n\n{0}", "zh"),
    ],
)
def test_a_file_is_translated_and_then_fetched(client, monkeypatch, name, frame, source):
    monkeypatch.setattr("whygrad.web.libretranslate.batcher.BATCH_CHARACTERS", 5)
    one = client.post("/translate", json=ASKED).json()["translatedText"]
    address = upload(client, name, frame.format(ASKED["q"]).encode(), source=source).json()[
        "translatedFileUrl"
    ]
    fetched = client.get(address)
    assert address.startswith("http://127.0.0.1:8000/download_file/")
    assert fetched.content == frame.format(one).encode()
    assert fetched.headers["content-disposition"].startswith("attachment")
    assert f"_en.{name.rpartition('.')[2]}" in fetched.headers["content-disposition"]


def test_a_file_that_cannot_be_translated_is_refused_with_the_cause(client):
    answers = {
        "file format not supported": upload(client, "a.docx", b"PK"),
        "a.srt, line 1": upload(client, "a.srt", b"words"),
        "missing target parameter": upload(client, "a.md", b"a", target=""),
        "zh to fr is not supported": upload(client, "a.md", b"", target="fr"),
        "ko to en is not supported": upload(client, "a.md", "고양이를 좋아해요.".encode(), source="auto"),
        "a catalogue for de": upload(client, "a.po", b'msgid ""\nmsgstr "Language: de"'),
        "exceeds text limit": upload(client, "a.txt", b"a" * 500_001),
        "missing file parameter": client.post("/translate_file", json=ASKED),
    }
    for cause, answer in answers.items():
        assert (answer.status_code, cause in answer.json()["error"]) == (400, True), answer.text


def test_the_oldest_files_make_room_for_new_ones(client, monkeypatch):
    monkeypatch.setattr("whygrad.web.libretranslate.downloads.MAX_TOTAL_BYTES", 25)
    addresses = [upload(client, "a.txt", b"1234567890").json()["translatedFileUrl"] for _ in range(3)]
    assert [client.get(address).status_code for address in addresses] == [404, 200, 200]
    monkeypatch.setattr("whygrad.web.libretranslate.downloads.MAX_AGE_MINUTES", 0)
    assert client.get(addresses[-1]).status_code == 404


def test_a_client_that_asks_about_the_server_first_can_connect(client):
    spec, settings = client.get("/spec").json(), client.get("/frontend/settings").json()
    assert spec["info"]["title"] == "LibreTranslate"
    body = spec["paths"]["/translate"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["required"] == ["q", "source", "target"]
    assert client.get("/health").json() == {"status": "ok"}
    assert (settings["filesTranslation"], settings["keyRequired"]) == (True, False)
    assert {".txt", ".srt", ".po"} < set(settings["supportedFilesFormat"])
    pair = {side: language["code"] for side, language in settings["language"].items()}
    longest = " " * settings["charLimit"]
    answers = [client.post("/translate", json=pair | {"q": q}) for q in (longest, longest + " ")]
    assert (pair, [answer.status_code for answer in answers]) == (
        {"source": "zh", "target": "en"},
        [200, 400],
    )


@pytest.mark.parametrize(
    "more",
    [
        {"format": None}, {"format": ""}, {"source": "AUTO"}, {"source": "zh-Hans"}, {"source": "ZT"},
        {"target": "EN"}, {"alternatives": -1}, {"alternatives": None}, {"api_key": ""},
    ],
    ids=str,
)  # fmt: skip
def test_what_libretranslate_takes_is_taken(client, more):
    expected = client.post("/translate", json=ASKED).json()["translatedText"]
    for answer in (client.post("/translate", **{way: ASKED | more}).json() for way in ("json", "data")):
        assert (answer["translatedText"], "alternatives" in answer) == (expected, False)


def test_a_form_is_utf_8_whether_it_is_escaped_or_not(client):
    expected, form = client.post("/translate", json=ASKED).json(), "q=我喜欢%E7%8C%AB。&source=zh&target=en"
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/translate", content=form.encode(), headers=headers).json() == expected
    assert client.post("/translate", params=ASKED).json() == expected
    assert client.post("/translate", files={k: (None, v) for k, v in ASKED.items()}).json() == expected
    assert "UTF-8" in client.post("/translate", content=form.encode("gbk"), headers=headers).json()["error"]


@pytest.mark.parametrize(
    ("text", "code"),
    [("私は猫が好きです。", "ja"), ("고양이를 좋아해요.", "ko"), ("Я люблю кошек.", "ru"), ("பூனை", "ta")],
)
def test_a_detected_language_that_the_model_lacks_is_refused(client, text, code):
    assert client.post("/detect", json={"q": text}).json()[0]["language"] == code
    page = {"q": f'<p class="introduction paragraph">{text}</p>', "format": "html"}
    for more in ({"q": text}, {"q": [ASKED["q"], text]}, page):
        answer = client.post("/translate", json=ASKED | {"source": "auto"} | more)
        assert (answer.status_code, f"{code} to en is not supported" in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    "asked",
    [
        {"source": "auto", "q": "Where is the cat?"}, {"source": "en", "q": "cat"}, {"target": "zh"},
        {"source": "auto", "target": "zh-Hans"}, {"q": "🎉 ❤️"},
    ],
    ids=ascii,
)  # fmt: skip
def test_a_text_in_the_target_language_or_in_none_stays(client, asked):
    assert client.post("/translate", json=ASKED | asked).json()["translatedText"] == (ASKED | asked)["q"]


def test_a_foreign_word_in_a_page_stays(client):
    one = client.post("/translate", json=ASKED).json()["translatedText"]
    page = {"q": f"{ASKED['q']}<i>π</i>", "source": "auto", "format": "html"}
    assert client.post("/translate", json=ASKED | page).json()["translatedText"] == f"{one} <i>π</i>"


@pytest.mark.parametrize(
    ("source", "text"),
    [("ja", "東京大学"), ("uk", "Я люблю котів."), (None, "J'aime les chats."), ("zh", "ｘ")],
)
def test_a_text_that_may_be_in_the_models_language_is_taken_for_it(phrasebook_model, source, text):
    translator = Translator.load(phrasebook_model)
    translator.config = replace(translator.config, source_language=source)
    languages = Languages(translator)
    assert languages.prefix_for(languages.detect(text).language, "en") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_stops_the_server_though_a_client_has_stalled(phrasebook_model):
    command = [sys.executable, "-m", "whygrad", "serve", "--port", "0", "-m", phrasebook_model]
    head = (
        b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n"
    )
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            port = int(re.search(rb":(\d+) ", process.stderr.readline())[1])
            with socket.create_connection(("127.0.0.1", port), timeout=60) as stalled:
                stalled.sendall(head)
                assert b"100 Continue" in stalled.recv(100)  # So the server is waiting for the body.
                process.send_signal(signal.SIGINT)
                assert not process.communicate(timeout=30)[1].strip()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/translate", {"source": "zh", "target": "en"}, "missing q"),
        ("/translate", ASKED | {"source": ""}, "missing source"),
        ("/translate", ASKED | {"target": "de"}, "not supported"),
        ("/translate", ASKED | {"target": "zt"}, "not supported"),
        ("/translate", ASKED | {"format": "pdf"}, "pdf format is not supported"),
        ("/translate", ASKED | {"q": "猫" * 10_001}, "exceeds text limit"),
        ("/api/transformer/trace", {"text": "猫", "target": "cat dog " * 99}, "64 tokens"),
        ("/api/transformer/trace", {"text": "猫" * 1001}, "at most 1000 characters"),
        ("/api/learning/start", {"settings": {"width": "4096"}}, "“Width” may be at most 128"),
        ("/api/learning/start", {"settings": {"heads": "3"}}, "Change “Width”"),
        ("/api/transformer/trace", {"text": "猫", "run": "gone"}, "no longer has this run"),
        ("/api/playground/start", {"data": "xor", "settings": {"hidden": "100000"}}, "at most 512"),
        ("/api/playground/start", {"data": "xor", "settings": {"epochs": "9999999999"}}, "at most 1,000,000"),
        ("/api/playground/start", {"data": __file__}, "your own table"),
    ],
)
def test_a_bad_request_gets_one_reason(client, path, body, reason):
    response = client.post(path, json=body)
    assert response.status_code == 400
    assert reason in response.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:8000"}, 200),
    ],
)
def test_other_sites_are_turned_away(client, headers, status):
    assert client.post("/translate", json=ASKED, headers=headers).status_code == status


def test_only_the_workbenchs_own_files_are_served(client):
    assert [client.get(f"/static/{name}").status_code for name in ("main.js", "%2e%2e/app.py")] == [200, 404]
