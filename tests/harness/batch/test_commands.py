import json

import pytest
from typer.testing import CliRunner

from benchmarks.support.model_server import ModelServer, bash, fail
from benchmarks.support.players import players
from gating.common.errors import UserError
from harness.cli import build_app
from harness.doctor import architecture, disk, memory
from harness.sandboxes.image_cache import GB
from harness.settings import Settings
from tests.support.batches import Batch
from tests.support.graded import row, write_rows


def srma(command, *flags):
    return CliRunner().invoke(build_app([command]), [command, *map(str, flags)], catch_exceptions=False)


def test_the_exit_status_says_whether_a_resume_is_needed_and_zero_overrides_the_file(tmp_path):
    batch = Batch.of(tmp_path, 3)
    (config := tmp_path / "srma.toml").write_text('run_token_limit = 1\nmode = "single"\nsandbox = "local"\njobs = 1')
    with ModelServer(players()) as server:
        flags = ["--dataset", batch.dataset, "--output", batch.output, "--config", config, "--slice", "1:"]
        flags += ["--model", "scripted", "--api-base", server.url]
        assert srma("batch", *flags).exit_code == 1
        assert srma("batch", *flags, "--run-token-limit", 0, "--instance", "id-0", "--instance", "id-2").exit_code == 0
        assert srma("batch", *flags, "--dry-run").stdout.startswith(f"id-1\t{tmp_path / 'repo'}\tpresent\nTo run: 1 of")
    assert list(batch.predictions()) == ["id-2"]


@pytest.mark.parametrize(
    ("settings", "complaint"), [({"model": None}, "No model is set"), ({"gate": "typo"}, "Unknown gate")]
)
def test_bad_settings_leave_no_run_folder(tmp_path, settings, complaint):
    batch = Batch.of(tmp_path, 1)
    with ModelServer(players()) as server, pytest.raises(UserError, match=complaint):
        batch.run(server, **settings)
    assert not batch.output.exists()


def test_the_local_sandbox_is_neither_a_default_nor_a_stand_in_for_an_image(tmp_path):
    assert Settings().sandboxes.sandbox == "docker"
    with ModelServer(players()) as server, pytest.raises(UserError, match="Use --sandbox docker"):
        Batch.of(tmp_path, 1, "some/image:1").run(server)


@pytest.mark.docker
def test_rows_that_cannot_be_graded_are_refused_before_any_call(tmp_path):
    with (
        ModelServer(players()) as server,
        pytest.raises(UserError, match=r"id-0 cannot be graded.* no eval_script"),
    ):
        Batch.of(tmp_path, 1, eval_script=None).run(server, evaluate=True)
    assert server.requests == []


def test_grading_without_docker_is_refused_before_any_call(tmp_path, docker_at):
    docker_at(f"unix://{tmp_path}/none")
    with ModelServer(players()) as server, pytest.raises(UserError, match="Docker is not answering"):
        Batch.of(tmp_path, 1).run(server, evaluate=True)
    assert server.requests == []


@pytest.mark.docker
def test_doctor_tries_each_model_and_fails_for_a_bad_key():
    with ModelServer(lambda request: bash("ls") if request["model"] == "good" else fail(401, "bad key")) as server:
        flags = ["--model", "good", "--api-base", server.url, "--price", "1,1"]
        healthy, ill = srma("doctor", *flags), srma("doctor", *flags, "--check-model", "locked")
        srma("doctor", *flags, "--no-call")
    assert [line.split()[1] for line in healthy.stdout.splitlines()] == [
        "Docker",
        "architecture",
        "memory",
        "disk",
        "pulls",
        "model",
    ]
    assert (healthy.exit_code, ill.exit_code, len(server.requests)) == (0, 1, 5)
    assert ill.stdout.splitlines()[-1].startswith("fail model")


def test_doctor_warns_of_a_small_or_foreign_machine():
    assert architecture({"OSType": "linux", "Architecture": "aarch64"}).verdict == "warn"
    assert "Lower --jobs" in memory({"MemTotal": 2**33, "NCPU": 4}, Settings.of(jobs=8)).text
    assert "cannot enforce" in memory({"MemTotal": 2**36, "NCPU": 4, "MemoryLimit": False}, Settings.of(jobs=1)).text
    assert [disk(free * GB, 60).verdict for free in (1, 30, 100)] == ["fail", "warn", "ok"]


@pytest.mark.parametrize(
    ("logins", "flags", "forecast"),
    [
        ({}, [], "With no login, Docker Hub allows 100 pulls in 6 hours, so 250 images take at least 12 hours"),
        (
            {"https://index.docker.io/v1/": {"auth": "bWU6cHc="}},
            [],
            "200 pulls in 6 hours, so 250 images take at least 6",
        ),
        ({}, ["--registry", "mirror.invalid"], "up to 251 of 251"),
    ],
)
def test_a_dry_run_says_what_the_pull_limit_means(tmp_path, docker_at, monkeypatch, logins, flags, forecast):
    docker_at(f"unix://{tmp_path}/none")
    (tmp_path / "config.json").write_text(json.dumps({"auths": logins}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    rows = [row("elsewhere", "registry.invalid/a"), *(row(f"id-{n}", f"team/{n}") for n in range(250))]
    listed = srma("batch", "--dataset", write_rows(tmp_path / "rows.jsonl", *rows), "--dry-run", *flags).stdout
    assert forecast in listed and ("Docker Hub" in listed) == (not flags)
