"""A Hub on loopback. A test sets `hub.respond` to a function that answers each request."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download

from pytok_port.sources import openai, policy


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.command)
        with suppress(ConnectionError):
            self.server.respond(self)

    def do_GET(self):
        self.do_HEAD()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.over = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    settings = {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
        # Older versions of the library copy their settings into this module.
        monkeypatch.setattr(file_download, name, value, raising=False)
    monkeypatch.setattr(policy, "_BACKOFF_SECONDS", (0, 0, 0, 0))
    monkeypatch.setattr(openai, "_URL", url)
    monkeypatch.delenv("PYTOK_OPENAI_ENDPOINT", raising=False)
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


def commit(body):
    return hashlib.sha256(body).hexdigest()[:40]


def answering(status, headers=None, body=b""):
    return lambda request: request.answer(status, headers or {}, body)
