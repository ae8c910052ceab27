import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from corpus_files import PAIRS, zipped

from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError

ZH, EN = ("\n".join(side) for side in zip(*PAIRS, strict=True))
TATOEBA = zipped({"Tatoeba.cmn-en.cmn": ZH, "Tatoeba.cmn-en.en": EN, "LICENSE": "CC BY", "README": "OPUS"})
ADDRESS = "/tatoeba/cmn-en.txt.zip"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.missing_bytes = {ADDRESS: TATOEBA}, [], 0
        monkeypatch.setenv("WHYGRAD_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("WHYGRAD_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_tatoeba_is_downloaded_once_with_progress_and_credit(mirror, capsys):
    corpus = read_corpus(["tatoeba"], source="Chinese", target="en")
    assert (corpus.pairs, corpus.location) == (PAIRS, ["tatoeba"])
    assert "tatoeba.org" in corpus.notes[0]
    assert "Downloading" in capsys.readouterr().err
    assert read_corpus(["tatoeba"], source="en", target="zh").pairs[0] == PAIRS[0][::-1]
    assert mirror.asked == [ADDRESS]


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        *((code, code) for code in ["pes", "swh", "zsm", "npi", "kmr", "ku", "nb", "tl", "mhr", "toki"]),
        *[("fa", "pes"), ("Swahili", "swh"), ("ms", "zsm"), ("ne-NP", "npi"), ("no", "nb"), ("nob", "nb")],
    ],
)
def test_tatoeba_is_asked_for_by_opus_own_codes(mirror, asked, code):
    members = {
        f"Tatoeba.en-{code}.{end}": text for end, text in [("en", "Hi."), (code, "Hei."), ("xml", "<a/>")]
    }
    mirror.files = {f"/tatoeba/en-{code}.txt.zip": zipped(members)}
    corpus = read_corpus(["tatoeba"], source=asked)
    assert corpus.pairs == [("Hei.", "Hi.")]
    assert ".xml" not in "".join(corpus.notes)


def test_multi30k_has_parts_and_only_its_own_languages(mirror):
    for language, text in {"de": "Ein Hund.\n\n", "en": "A dog.\n\n"}.items():
        mirror.files[f"/multi30k/val.{language}.gz"] = gzip.compress(text.encode())
    assert read_corpus(["multi30k-val"]).pairs == [("Ein Hund.", "A dog.")]
    with pytest.raises(InputError, match="cs, de, en, fr"):
        read_corpus(["multi30k"], source="zh")


@pytest.mark.parametrize(
    ("body", "missing_bytes", "cause"),
    [(b"", 0, "404"), (TATOEBA[:99], 500, "connection broke"), (b"<p>Log in</p>", 0, "not a whole archive")],
    ids=["absent", "cut off", "a web page"],
)
def test_a_failed_download_says_what_to_fetch_and_keeps_nothing(mirror, tmp_path, body, missing_bytes, cause):
    mirror.files[ADDRESS], mirror.missing_bytes = body, missing_bytes
    with pytest.raises(InputError, match=f"(?s){cause}.*Fetch http.*{ADDRESS}") as error:
        read_corpus(["tatoeba"])
    assert str(tmp_path / "tatoeba" / "cmn-en.txt.zip") in str(error.value)
    assert list((tmp_path / "tatoeba").iterdir()) == []


def test_offline_a_file_put_in_the_cache_by_hand_is_used(mirror, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(InputError, match="cannot be reached"):
        read_corpus(["tatoeba"])
    by_hand = tmp_path / "tatoeba" / "cmn-en.txt.zip"
    by_hand.write_bytes(TATOEBA[:99])
    with pytest.raises(InputError, match="Delete it"):
        read_corpus(["tatoeba"])
    by_hand.write_bytes(TATOEBA)
    assert read_corpus(["tatoeba"]).pairs == PAIRS
