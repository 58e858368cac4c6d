"""Whole solves: a loopback GitHub with real git remotes, scripted models behind real litellm, and real sandboxes."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pytest
from typer.testing import CliRunner

from agents.events import Finished, Replied
from agents.stop import Stop
from benchmarks.support.images import FILES
from benchmarks.support.model_server import ModelServer, bash, call, fail, hang
from benchmarks.support.players import ISSUE, RIGHT, edit, players, works
from benchmarks.support.repos import git, make_repo, write_files
from gating.common.errors import UserError
from harness.cli import build_app
from harness.settings import Settings
from harness.solve.memory import recall
from harness.solve.presentation import present
from harness.solve.run import solve_issue
from harness.solve.solution import Request
from tests.support.github_server import BASIC, TOKEN

pytestmark = pytest.mark.slow

TESTS = f"{shlex.quote(sys.executable)} -m unittest"  # It starts faster than pytest.


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my calc", FILES)


@pytest.fixture
def model():
    with ModelServer(players()) as server:
        yield server


@pytest.fixture
def solve(model):
    def solve(request, sinks=(), tell=lambda line: None, **changes):
        values = {"model": "scripted", "api_base": model.url, "sandbox": "local", "test_command": TESTS}
        return solve_issue(request, Settings.of(**values | {"retry_time": 0} | changes), sinks, tell)

    return solve


def flags(model):
    return ["--model", "scripted", "--api-base", model.url]


def test_an_issue_url_becomes_one_pull_request_and_the_token_turns_up_nowhere(
    hub, repo, model, image, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "command-lines"))
    hosted = hub.host("octo/calc", repo, private=True)
    url = hub.add_issue("octo/calc", 7, "add subtracts", ISSUE, comments=["Still so today."])
    model.respond = players({"Worker": [bash("env; git config --list"), *works(RIGHT)]})
    command = ["solve", f"{url}#issuecomment-1", *flags(model), "--image", image, "--open-pr", "--json"]
    command += ["--output", str(tmp_path / "run")]

    first = CliRunner().invoke(build_app(["solve"]), command, catch_exceptions=False)
    assert first.exit_code == 0, first.output
    paid_for = len(model.requests)
    second = CliRunner().invoke(build_app(["solve"]), command, catch_exceptions=False)

    [pull] = hosted.pulls
    answer, again = (json.loads(done.stdout) | {"seconds_by_phase": None} for done in (first, second))
    assert (again, len(model.requests)) == (answer, paid_for)
    assert (answer["status"], answer["pull_request"], pull["draft"]) == ("verified", pull["html_url"], True)
    assert answer["base_commit"] == git(repo, "rev-parse", "HEAD").strip()
    assert "test_add" in pull["body"]
    assert git(hosted.folder, "diff", "--name-only", "main", "srma/issue-7") == "calc/__init__.py\ntests/test_add.py\n"
    assert "Still so today." in json.dumps(model.requests)
    seen = [first.output, second.output, json.dumps([model.requests, model.headers, pull])]
    seen += [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert "git push" in (tmp_path / "command-lines").read_text()
    assert not [text for text in seen if TOKEN in text or BASIC in text]


def test_a_checkout_is_left_alone_and_the_printed_command_applies_the_patch(repo, model, solve):
    model.respond = players({"Worker": [bash("ls -a; cat notes.txt .env; env"), *works(RIGHT)]})
    write_files(repo, {"notes.txt": "an uncommitted note", ".env": "KEY=hunter2"})
    before = git(repo, "status", "--porcelain", "--ignored")
    solution = solve(Request(ISSUE, repo))
    assert (solution.exit_code, git(repo, "status", "--porcelain", "--ignored")) == (0, before)
    told = json.dumps(model.requests)
    assert ("an uncommitted note" in told, "hunter2" in told, TOKEN in told) == (True, False, False)

    *text, base, apply = present(solution).splitlines()
    assert {f"+    return {RIGHT}", "add subtracted its arguments.", "Failed before, pass now: 1"} <= set(text)
    assert base.endswith(f"{git(repo, 'rev-parse', 'HEAD').strip()}, with your uncommitted changes")
    subprocess.run(shlex.split(apply.removeprefix("Apply:")), check=True)
    assert RIGHT in (repo / "calc/__init__.py").read_text()

    git(repo, "checkout", ".")
    model.requests.clear()
    model.respond = lambda request: fail(401)
    solve(Request("Another issue.", repo))
    assert solution.result.lessons[-1] in model.requests[0]["messages"][-1]["content"]


def test_a_run_that_was_cut_short_applies_nothing_and_resumes_without_paying_twice(repo, model, solve, tmp_path):
    request = Request(ISSUE, repo, output=repo / "run", apply=True)
    model.respond = players({"Worker": [edit(RIGHT), fail(500)]})
    cut_short = solve(request, mode="single")
    assert (cut_short.result.stop, cut_short.exit_code, cut_short.applied) == (Stop.PROVIDER_ERROR, 2, False)
    assert RIGHT in cut_short.patch_file.read_text()

    model.respond = players()
    model.requests.clear()
    events = []
    resumed = solve(request, [events.append], mode="single")
    kinds = list(map(type, events))
    assert (kinds.count(Replied), resumed.result.usage.calls, kinds.count(Finished)) == (2, 2, 1)
    assert (resumed.exit_code, resumed.applied, len(model.requests)) == (1, True, 1)
    assert RIGHT in (repo / "calc/__init__.py").read_text()
    assert recall(str(repo)).lessons == ()


def test_a_run_folder_is_not_reused_for_other_work(repo, model, solve, tmp_path):
    model.respond = players({"Worker": [call("submit", reflection="Nothing to do.")]})
    request = Request(ISSUE, repo, output=tmp_path / "run")
    assert solve(request, mode="single").exit_code == 3
    with pytest.raises(UserError, match="--mode was 'single'"):
        solve(request)
    with pytest.raises(UserError, match="another issue"):
        solve(Request("Another issue.", repo, output=request.output), mode="single")
    write_files(repo, {"new.py": ""})
    with pytest.raises(UserError, match="have changed"):
        solve(request, mode="single")


def test_a_run_that_paid_for_nothing_takes_the_corrected_settings(repo, model, solve, tmp_path):
    request = Request(ISSUE, repo, output=tmp_path / "run")
    model.respond = lambda request: fail(401)
    assert solve(request, mode="single", model="misspelt").result.stop is Stop.MODEL_REJECTED
    model.respond = players()
    assert RIGHT in solve(request, mode="single").result.patch.text


def test_a_refused_push_keeps_the_patch_and_can_be_tried_again_for_nothing(hub, repo, model, solve, tmp_path):
    hosted = hub.host("octo/calc", repo)
    request = Request(hub.add_issue("octo/calc", 7, ISSUE), output=tmp_path / "run", open_pr=True)
    hub.scripted["/octo/calc.git/git-receive-pack"] = [(403, b"")]
    refused = solve(request, mode="single")
    assert (refused.exit_code, refused.problems[0][:14]) == (2, "Could not push")
    assert RIGHT in refused.patch_file.read_text()
    assert f"--output {request.output}" in present(refused)
    model.requests.clear()
    assert solve(request, mode="single").pull_request == hosted.pulls[0]["html_url"]
    assert model.requests == []


def test_where_no_test_can_run_that_is_said_before_spending(repo, model, solve):
    calls_before = {}
    solution = solve(
        Request(ISSUE, repo),
        tell=lambda line: calls_before.update({line: len(model.requests)}),
        test_command="no-such-test-runner",
        rounds=1,
    )
    assert [calls for line, calls in calls_before.items() if "unverified" in line] == [0]
    assert (solution.result.status, solution.exit_code) == ("unverified", 1)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "exactly one issue"),
        (["--issue", ISSUE], "Add --repo"),
        (["octo/calc#7", "--apply"], "Add --repo"),
        (["octo/calc#7", "--repo", ".", "--ref", "main"], "drop --repo"),
        (["octo/calc#7", "--open-pr"], "Set GITHUB_TOKEN"),
        (["octo/calc#7", "--ref", "gone"], "Check --ref"),
        (["octo/calc#8"], "closed"),
    ],
)
def test_a_mistake_costs_nothing_and_a_script_still_gets_its_object(hub, repo, model, monkeypatch, arguments, remedy):
    monkeypatch.delenv("GITHUB_TOKEN")
    hub.host("octo/calc", repo)
    hub.add_issue("octo/calc", 7, ISSUE)
    hub.add_issue("octo/calc", 8, ISSUE, state="closed")
    done = CliRunner().invoke(build_app(["solve"]), ["solve", *arguments, *flags(model), "--json"])
    assert isinstance(done.exception, UserError)
    assert json.loads(done.stdout) == {"status": "error", "problems": [str(done.exception)]}
    assert remedy in str(done.exception)
    assert model.requests == []


def test_ctrl_c_exits_with_130_and_shows_the_edits_so_far(repo, model):
    waiting = threading.Event()
    model.respond = players({"Worker": [edit(RIGHT), lambda request: waiting.set() or hang()]})
    command = [sys.executable, "-m", "harness", "solve", "--repo", repo, "--issue", "-", "--json", *flags(model)]
    command += ["--sandbox", "local", "--mode", "single", "--test-command", TESTS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"LC_ALL": "C"}, **pipes) as process:
        process.stdin.write(f"{ISSUE} ✓".encode())
        process.stdin.close()
        while not waiting.wait(0.1):
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        answer = json.load(process.stdout)
    assert (process.returncode, answer["stop"]) == (130, "interrupted")
    assert RIGHT in answer["patch"]


def test_a_resume_that_is_cut_off_at_its_start_still_has_the_saved_patch(repo, model, solve, tmp_path):
    request = Request(ISSUE, repo, output=tmp_path / "run")
    model.respond = players({"Worker": [edit(RIGHT), fail(402, "Insufficient Balance")]})
    saved = solve(request, mode="single").patch_file.read_text()
    resumed = solve(request, mode="single", time_limit=1e-9)
    assert RIGHT in saved
    assert (resumed.result.stop, resumed.result.patch.text, resumed.patch_file.read_text()) == (
        Stop.TIME_LIMIT,
        saved,
        saved,
    )
