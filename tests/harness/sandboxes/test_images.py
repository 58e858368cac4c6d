"""Pulling, against a stand-in for the engine on loopback."""

import base64
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest

from benchmarks.support.loopback import Handler, LoopbackServer
from gating.common.errors import UserError
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.backend import DockerBackend
from harness.sandboxes.images import docker_client, ensure_image, mirrored
from harness.sandboxes.pull_limit import Patience, PullLimitReached


class Engine(Handler):
    def do_GET(self):
        is_found = self.path.endswith(("/version", "/info")) or self.server.has_image
        facts = {"ApiVersion": "1.41", "NCPU": 12, "MemTotal": 40 << 30}
        self.answer(200 if is_found else 404, facts if is_found else {"message": "No such image"})

    def do_POST(self):
        url = urlsplit(self.path)
        self.server.logins.append(self.headers.get("X-Registry-Auth"))
        self.server.requests.append(dict(parse_qsl(url.query)))
        error = self.server.errors.pop(0) if self.server.errors else None
        self.server.has_image = not error
        self.answer(200, {"status": "Pulling"}, {"error": error} if error else {"status": "Done"})

    def do_DELETE(self):
        self.answer(200, [])

    def answer(self, status, *events):
        self.reply(status, "".join(f"{json.dumps(event)}\n" for event in events).encode())


@pytest.fixture
def engine(monkeypatch, tmp_path):
    with LoopbackServer(Engine, has_image=False, errors=[], requests=[], logins=[]) as server:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("HOME", str(tmp_path))
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_CONTEXT"):
            monkeypatch.delenv(name, raising=False)
        docker_client.cache_clear()
        yield server
        docker_client.cache_clear()


def test_sandboxes_that_start_together_share_one_pull(engine):
    with ThreadPoolExecutor(4) as pool:
        pulled = list(pool.map(lambda _: ensure_image("team/app", SandboxOptions()), range(4)))
    assert (sum(pulled), engine.requests) == (1, [{"fromImage": "team/app", "tag": "latest"}])


def test_an_error_inside_the_stream_is_noticed_and_the_pull_retried(engine):
    engine.errors = ["unexpected EOF"]
    assert ensure_image("team/app:1", SandboxOptions())
    assert len(engine.requests) == 2


def test_a_pull_waits_out_a_limit_and_uses_a_login_that_is_made_meanwhile(engine, tmp_path):
    def log_in(note):
        assert "pull limit" in note and "until" in note
        (tmp_path / "config.json").write_text('{"auths": {"https://index.docker.io/v1/": {"auth": "bWU6cHc="}}}')

    engine.errors = ["toomanyrequests: You have reached your unauthenticated pull rate limit."]
    assert ensure_image("team/app:1", SandboxOptions(), Patience(3600, note=log_in))
    without, with_login = engine.logins
    assert (without, json.loads(base64.urlsafe_b64decode(with_login))["username"]) == (None, "me")


def test_a_wait_for_the_limit_ends_with_the_patience_or_when_the_run_stops(engine):
    def stop():
        raise KeyboardInterrupt

    engine.errors = ["unexpected status from GET request: 429 Too Many Requests"] * 2
    with pytest.raises(PullLimitReached, match="docker login"):
        ensure_image("team/app:1", SandboxOptions(), Patience(0))
    with pytest.raises(KeyboardInterrupt):
        ensure_image("team/app:1", SandboxOptions(), Patience(3600, check=stop))


@pytest.mark.skipif(not shutil.which("docker"), reason="needs the docker command")
def test_a_context_chooses_the_engine_and_default_jobs_fit_its_machine(engine, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST")
    subprocess.run(["docker", "context", "create", "far", "--docker", f"host=tcp://127.0.0.1:{engine.server_port}"])
    subprocess.run(["docker", "context", "use", "far"], check=True)
    backend = DockerBackend(SandboxOptions())
    assert (backend.default_jobs(), backend.default_jobs(8 << 30)) == (12, 5)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("DOCKER_HOST", "ssh://me@127.0.0.1:9", "ssh -NL"), ("DOCKER_CONTEXT", "typo", "context typo does not exist")],
)
def test_an_engine_that_cannot_be_used_is_refused_with_the_cause(engine, monkeypatch, variable, value, cause):
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=cause):
        docker_client()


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
