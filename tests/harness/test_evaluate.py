"""`srma evaluate`, and on from there to a leaderboard entry."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

from benchmarks.support.registry import Registry
from gating.common.errors import UserError
from harness.cli import build_app
from harness.sandboxes.images import docker_client
from tests.support.graded import RIGHT, WRONG, make_run, row, write_rows

pytestmark = pytest.mark.slow


def srma(*arguments):
    return CliRunner().invoke(build_app(["evaluate", "submit"]), map(str, arguments), catch_exceptions=False)


def test_a_run_is_graded_and_becomes_a_leaderboard_entry(image, tmp_path):
    dataset = write_rows(tmp_path / "verified.jsonl", *(row(name, image) for name in ("right", "empty", "not-chosen")))
    run = make_run(tmp_path / "run", dataset, {"right": RIGHT, "empty": ""})

    graded = srma("evaluate", run.path)
    submitted = srma("submit", run.path, "--to", "leaderboard")

    assert (graded.exit_code, submitted.exit_code) == (0, 0)
    assert "Resolved 1 of 2 " in graded.stdout
    assert json.loads((run.path / "evaluation.json").read_text())["resolved_ids"] == ["right"]
    assert "Resolved 1 of 3 " in submitted.stdout and "evaluation/verified/" in submitted.stdout
    output = run.path / "submission/submission-repo/logs/right/test_output.txt.gz"
    assert b"PASSED tests/test_hidden.py::test_hidden" in gzip.decompress(output.read_bytes())


def test_gold_fails_when_a_reference_fix_is_not_resolved(image, tmp_path):
    dataset = write_rows(tmp_path / "rows.jsonl", row("a", image, patch=WRONG))

    result = srma("evaluate", "--dataset", dataset, "--gold", "--output", tmp_path / "gold")

    assert result.exit_code == 1
    assert "Resolved 0 of 1 " in result.stdout


@pytest.mark.docker
def test_images_come_from_the_mirror_and_go_again_and_a_bad_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with Registry() as registry:
        mirror, _, unrunnable = registry.add().partition("/")
        dataset = write_rows(tmp_path / "rows.jsonl", row("a", unrunnable), row("b", "srma-test:missing"))

        result = srma("evaluate", "--dataset", dataset, "--gold", "--output", tmp_path / "out", "--registry", mirror)

    assert result.exit_code == 1
    assert "Infrastructure failed a, b." in result.stdout
    assert f"b: There is no image {mirror}/" in result.stdout
    assert "Container for a created" in next(tmp_path.rglob("a/run_instance.log")).read_text()
    assert docker_client().images.list(unrunnable) == []


@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_a_signal_to_the_process_group(image, tmp_path, kill):
    dataset = write_rows(tmp_path / "rows.jsonl", row("a", image, "sleep 600"))
    command = [sys.executable, "-m", "harness", "evaluate", "--dataset", dataset, "--gold", "--output", tmp_path]

    def containers():
        return docker_client().api.containers(all=True, filters={"label": f"srma.pid={process.pid}"})

    with subprocess.Popen(command, start_new_session=True) as process:
        while not list(tmp_path.rglob("eval.sh")):
            assert process.poll() is None
            time.sleep(0.05)
        assert len(containers()) == 1
        os.killpg(process.pid, kill)
    while containers():
        time.sleep(0.05)

    assert process.returncode != 0
    assert not list(tmp_path.rglob("grade.json"))


@pytest.mark.parametrize(
    "arguments",
    ["", "run --gold", "--dataset d --gold", "--dataset d --output o", "--dataset d --output o --gold --predictions p"],
)
def test_it_must_be_told_one_thing_to_grade(arguments):
    with pytest.raises(UserError, match="Say what to grade"):
        srma("evaluate", *arguments.split())
