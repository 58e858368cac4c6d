"""Pulling, against a stand-in for the engine on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from gating.common.errors import UserError
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.images import docker_client, ensure_image, mirrored


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        is_found = self.path.endswith("/version") or self.server.has_image
        self.answer(200 if is_found else 404, {"ApiVersion": "1.41"} if is_found else {"message": "No such image"})

    def do_POST(self):
        url = urlsplit(self.path)
        self.server.requests.append(dict(parse_qsl(url.query)))
        error = self.server.errors.pop(0) if self.server.errors else None
        self.server.has_image = not error
        self.answer(200, {"status": "Pulling"}, {"error": error} if error else {"status": "Done"})

    def do_DELETE(self):
        self.answer(200, [])

    def answer(self, status, *events):
        self.send_response(status)
        self.end_headers()
        self.wfile.write("".join(f"{json.dumps(event)}\n" for event in events).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def engine(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        server.has_image, server.errors, server.requests = False, [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("HOME", str(tmp_path))
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
            monkeypatch.delenv(name, raising=False)
        docker_client.cache_clear()
        yield server
        docker_client.cache_clear()
        server.shutdown()


def test_sandboxes_that_start_together_share_one_pull(engine):
    with ThreadPoolExecutor(4) as pool:
        pulled = list(pool.map(lambda _: ensure_image("team/app", SandboxOptions()), range(4)))
    assert (sum(pulled), engine.requests) == (1, [{"fromImage": "team/app", "tag": "latest"}])


def test_an_error_inside_the_stream_is_noticed_and_the_pull_retried(engine):
    engine.errors = ["toomanyrequests: slow down"]
    assert ensure_image("team/app:1", SandboxOptions())
    assert len(engine.requests) == 2


def test_a_host_without_an_image_of_its_own_platform_takes_amd64(engine):
    engine.errors = ["no matching manifest for linux/arm64/v8 in the manifest list entries"]
    ensure_image("team/app:1", SandboxOptions())
    assert engine.requests[-1]["platform"] == "linux/amd64"


def test_an_unknown_image_is_refused_at_once(engine):
    engine.errors = ["manifest unknown"]
    with pytest.raises(UserError, match="no image team/app:1"):
        ensure_image("team/app:1", SandboxOptions())
    assert len(engine.requests) == 1


def test_an_image_from_a_mirror_gets_its_plain_name(engine):
    ensure_image("team/app:1", SandboxOptions(registry="mirror.invalid/hub/"))
    pull, tag = engine.requests
    assert (pull["fromImage"], tag["repo"], tag["tag"]) == ("mirror.invalid/hub/team/app", "team/app", "1")


def test_only_docker_hub_is_mirrored():
    assert mirrored("debian:12", "mirror.invalid") == "mirror.invalid/library/debian:12"
    assert mirrored("other.invalid/team/app", "mirror.invalid") == "other.invalid/team/app"


def test_no_engine_is_one_line_with_the_remedy(engine, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(UserError, match="start it"):
        docker_client()
