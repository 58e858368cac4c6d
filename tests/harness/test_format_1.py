"""Files that srma 0.1.0 wrote still open and resume. Never regenerate `format_1/`: it stands for what users have.

The runs were made with scripted models on `FILES`. In the unfinished ones, the provider failed after each edit.
"""

import shutil
from pathlib import Path

import pytest

from benchmarks.support.images import FILES
from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import ISSUE, RIGHT, heading, players
from benchmarks.support.repos import git, make_repo, write_files
from evaluation.predictions import read_predictions
from evaluation.report.run_report import RunReport
from evaluation.run_folder import RunFolder
from evaluation.view.site import Site
from harness.api import Request, Settings, run_batch, solve_issue
from harness.solve.memory import recall
from harness.solve.presentation import present
from tests.support.batches import case, step


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "srma")
    monkeypatch.chdir(tmp_path / "srma")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    git(make_repo(tmp_path / "srma/repo", FILES), "remote", "add", "origin", "https://example.invalid/octo/calc.git")


@pytest.fixture
def server():
    with ModelServer(players()) as server:
        yield server


def settings(server, **more):
    return Settings.of(model="scripted", api_base=server.url, sandbox="local", retry_time=0, price="1,1", **more)


@pytest.mark.parametrize("name", ["finished-solve", "unfinished-solve", "unfinished-batch"])
def test_every_event_is_read_and_the_run_can_be_reported_and_viewed(name):
    run = RunFolder.open(Path(name))
    for instance_id in run.manifest.instances:
        folder = run.folder(instance_id)
        assert len(run.events(instance_id)) == (folder / "events.jsonl").read_text().count("\n")
        assert run.result(instance_id).patch.text == (folder / "patch.diff").read_text()
    assert RunReport.of(run).spend.usage.calls > 0
    site = Site(run)
    site.write_index()
    assert [site.write_page(entry) for entry in site.stale] == [None] * len(run.manifest.instances)


def test_a_finished_solve_is_applied_without_a_model_call(server):
    solution = solve_issue(Request(ISSUE, Path("repo"), output=Path("finished-solve"), apply=True), settings(server))
    assert (solution.result.status, solution.applied, server.requests) == ("verified", True, [])
    assert RIGHT in Path("repo/calc/__init__.py").read_text()


def test_an_unfinished_solve_pays_only_for_the_missing_call(server):
    request = Request(ISSUE, Path("repo"), output=Path("unfinished-solve"))
    assert RIGHT in solve_issue(request, settings(server, mode="single")).result.patch.text
    assert list(map(step, server.requests)) == [1]


def test_a_solve_resumes_although_a_file_that_it_began_with_is_now_left_out(server):
    repo, request = Path("repo"), Request(ISSUE, Path("repo"), output=Path("finished-solve"))
    hidden = next(name for name in FILES if name != "calc/__init__.py")
    git(write_files(repo, {hidden: "# As git has it.\n"}), "add", hidden)
    git(write_files(repo, FILES), "update-index", "--skip-worktree", hidden)
    assert solve_issue(request, settings(server)).result.status == "verified"
    assert server.requests == []


def test_applying_a_second_time_says_so(server):
    request = Request(ISSUE, Path("repo"), output=Path("finished-solve"), apply=True)
    first, second = (solve_issue(request, settings(server)) for _ in range(2))
    assert ("already applied" in present(first), "already applied" in present(second)) == (False, True)
    git(Path("repo"), "stash", "--include-untracked")
    assert (second.exit_code, solve_issue(request, settings(server))) == (0, first)


def test_an_unfinished_batch_pays_only_for_the_missing_calls(server):
    folder = Path("unfinished-batch")
    before = RunFolder.open(folder).manifest.instances
    summary = run_batch("rows.jsonl", folder, settings(server))
    assert all(entry.is_same_task(before[name]) for name, entry in RunFolder.open(folder).manifest.instances.items())
    assert summary.statuses == {"verified": 2}
    assert {(case(each), heading(each)[:6], step(each)) for each in server.requests} == {
        (1, "Worker", 1),
        (1, "Review", 0),
    }
    assert [RIGHT in each.model_patch for each in read_predictions(summary.predictions)] == [True, True]


def test_strategy_memory_is_found_and_read():
    result = RunFolder.open(Path("finished-solve")).result("calc-issue-82faa08017f7")
    assert recall("example.invalid/octo/calc").lessons == result.lessons != ()
