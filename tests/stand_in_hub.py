"""A Hugging Face hub on loopback, which serves folders as models."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "1" * 40


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        name, _, file = self.path[1:].partition("/resolve/main/")
        hub.asked.append((self.command, name, file))
        if name in hub.gated:
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif file in hub.broken:
            self.answer(hub.broken[file], {})
        elif name in hub.models and (hub.models[name] / file).is_file():
            body = (hub.models[name] / file).read_bytes()
            self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}, body)
        elif hub.forbids_missing:
            self.answer(403, {})
        elif name in hub.models:
            self.answer(404, {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"})
        else:
            self.answer(401, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_HEAD

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.models = {}  # a folder for each name
        self.gated = set()  # names
        self.broken = {}  # the status to answer for a file's name
        self.forbids_missing = False  # as some mirrors do
        self.asked = []

    def downloads(self):
        return [(name, file) for command, name, file in self.asked if command == "GET"]


@contextmanager
def running_hub(monkeypatch, cache):
    """The client reads its settings from the environment when it is imported, so they are set in both places."""
    from huggingface_hub import constants

    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setattr(constants, "ENDPOINT", hub.address)
        template = hub.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        hub.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        yield hub
        hub.shutdown()
