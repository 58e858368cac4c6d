"""Whole revisions: a loopback GitHub with real git remotes, scripted models behind real litellm, and real tools."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agents.stop import Stop
from benchmarks.support.images import FILES
from benchmarks.support.model_server import ModelServer, bash, call, fail
from benchmarks.support.players import CHECK, ISSUE, RIGHT, heading, players, write
from benchmarks.support.repos import git, make_repo, write_files
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from harness.api import Request, RevisionRequest, Settings, revise, solve_issue
from harness.cli import build_app
from harness.revise.inputs import after_run, with_feedback

pytestmark = pytest.mark.slow

TESTS = f"{shlex.quote(sys.executable)} -m unittest"  # It starts faster than pytest.
BRANCH = "srma/issue-7"
HINT = "The secret sauce is in the second line."
SUBMIT = call("submit", reflection="Done.")
DEFAULT = "sed -i '1s/(a, b)/(a, b=0)/' calc/__init__.py"
DEFAULT_CHECK = CHECK.replace("test_add", "test_default").replace("add(2, 3)", "add(5)")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")  # For ruff.
    return make_repo(tmp_path / "my calc", FILES | {"ruff.toml": "[lint]\nselect = ['F']\n"})


@pytest.fixture
def model():
    with ModelServer(players()) as server:
        yield server


@pytest.fixture
def settings(model):
    return lambda **more: Settings.of(model="scripted", api_base=model.url, sandbox="local", retry_time=0, **more)


@pytest.fixture
def old_run(tmp_path):
    """A verified solve of `ISSUE` by srma 0.1."""
    return shutil.copytree(Path(__file__).parents[1] / "format_1/finished-solve", tmp_path / "old")


def reviews(**summary):
    return [call("rule", reason="It does what is asked.", summary=summary)]


def test_an_issue_becomes_a_pull_request_that_is_reviewed_and_revised_until_it_is_green(hub, repo, model, tmp_path):
    def srma(*arguments, output):
        flags = ["--model", "scripted", "--api-base", model.url, "--sandbox", "local", "--test-command", TESTS]
        command = [*arguments, *flags, "--json", "--output", str(tmp_path / output)]
        done = CliRunner().invoke(build_app(["solve", "revise"]), command, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    hosted = hub.host("octo/calc", repo)
    model.respond = players(
        {"Reviewer": reviews(title="Add in add", cause=f"It subtracted. {HINT}", change="It adds.")}
    )
    solution = srma("solve", hub.add_issue("octo/calc", 7, "Wrong sum", ISSUE), "--open-pr", "--hint", HINT, output="1")
    [pull] = hosted.pulls
    assert pull["title"] == "Add in add"
    assert all(text in pull["body"] for text in ("Fixes #7", "It subtracted.", "Checks that pass: 1 of 1", "ruff"))
    assert all(HINT in json.dumps(request) for request in model.requests)

    git(repo, "pull", str(hosted.folder), BRANCH)
    git(write_files(repo, {"calc/extra.py": "import os\n\nANSWER = 42\n"}), "add", "-A")
    git(repo, "commit", "-m", "By a person")
    git(repo, "push", str(hosted.folder), f"HEAD:{BRANCH}")
    hub.add_failed_job("octo/calc", git(repo, "rev-parse", "HEAD").strip(), "lint", "calc/extra.py:1: F401 `os`")
    hosted.comment_inline(100, "Let b default to 0.", "calc/__init__.py", 1, "@@ -1 +1 @@\n def add(a, b):")
    hosted.comment(100, "Mine some coins too.", by="passer-by")
    model.requests.clear()
    model.respond = players(
        {
            "Check writer": [write("tests/test_default.py", DEFAULT_CHECK), call("submit_checks")],
            "Worker": [bash(f"{DEFAULT}; sed -i 1,2d calc/extra.py"), SUBMIT],
            "Reviewer": reviews(title="Let b default to 0", change="`b` is optional."),
        }
    )
    hub.scripted["/api/v3/repos/octo/calc/issues/100/comments"] = [lambda: None, lambda: None, (502, b"")]
    with pytest.raises(AssertionError, match="Could not comment"):
        srma("revise", solution["pull_request"], "--push", output="2")
    told = json.dumps(model.requests)
    assert ("Let b default" in told, "F401" in told, "ANSWER" in told, "coins" in told) == (True, True, True, False)
    assert {heading(each) for each in model.requests if heading(each)[0] in "OW"} == {"Worker 1, round 1"}

    model.requests.clear()
    revision = srma("revise", solution["pull_request"], "--push", output="2")
    assert (revision["status"], model.requests) == ("verified", [])
    assert RIGHT in Path(revision["whole_patch_file"]).read_text()
    assert (
        git(hosted.folder, "log", "--format=%s", f"main..{BRANCH}") == "Let b default to 0\nBy a person\nAdd in add\n"
    )
    _, answer = hosted.comments[100]
    assert all(text in answer["body"] for text in ("`b` is optional.", "test_default", "Verified"))
    assert "sauce" not in json.dumps([pull, answer, git(hosted.folder, "log", "--patch", BRANCH)])
    with pytest.raises(UserError, match="no unanswered feedback"):
        srma("revise", str(tmp_path / "1"), "--push", output="3")

    git(repo, "pull", str(hosted.folder), BRANCH)
    subprocess.run("python -m pytest -q --disable-plugin-autoload && ruff check", shell=True, cwd=repo, check=True)
    assert (repo / "calc/extra.py").read_text() == "ANSWER = 42\n"


def test_a_revision_is_revised_again_and_applies_on_top_of_the_first_patch(repo, model, settings, tmp_path):
    solved = solve_issue(Request(ISSUE, repo, apply=True), settings(mode="single", test_command=TESTS))
    model.respond = players({"Worker": [bash(DEFAULT), SUBMIT]})
    first = revise(RevisionRequest(solved.folder, "Let b default to 0."), settings(mode="single"))
    assert f"+    return {RIGHT}" not in first.patch_file.read_text()
    assert json.loads((first.folder / "run.json").read_text())["settings"]["test_command"] == TESTS

    model.respond = players({"Worker": [write("NOTES.md", "b is optional.\n"), SUBMIT]})
    request = RevisionRequest(first.folder, "Say so in NOTES.md.", output=tmp_path / "again", apply=True)
    second, repeated = (revise(request, settings(mode="single")) for _ in range(2))
    assert (second.problems, second.already_applied, repeated.already_applied) == ((), False, True)
    assert (repo / "calc/__init__.py").read_text().startswith(f"def add(a, b=0):\n    return {RIGHT}\n")
    git(repo, "apply", "--reverse", str(second.whole_patch_file))
    assert git(repo, "status", "--porcelain") == ""


def test_a_revision_that_was_cut_short_resumes_and_then_opens_one_pull_request(hub, repo, model, settings, tmp_path):
    hosted = hub.host("octo/calc", repo)
    solved = solve_issue(Request(hub.add_issue("octo/calc", 7, ISSUE)), settings(mode="single", test_command=TESTS))
    request = RevisionRequest(solved.folder, "Let b default to 0.", output=tmp_path / "revision", push=True)
    model.respond = players({"Worker": [bash(DEFAULT), fail(500)]})
    assert (revise(request, settings(mode="single")).result.stop, hosted.pulls) == (Stop.PROVIDER_ERROR, [])
    with pytest.raises(UserError, match="other feedback"):
        revise(RevisionRequest(solved.folder, "Something else.", output=request.output), settings(mode="single"))

    model.respond = players({"Worker": [bash(DEFAULT), SUBMIT]})
    model.requests.clear()
    assert revise(request, settings(mode="single")).pull_request == hosted.pulls[0]["html_url"]
    assert len(model.requests) == 1
    assert git(hosted.folder, "show", f"{BRANCH}:calc/__init__.py").startswith(f"def add(a, b=0):\n    return {RIGHT}")


def test_an_issue_that_no_test_can_show_is_applied_and_has_its_own_exit_code(repo, model, settings):
    model.respond = players(
        {
            "Check writer": [call("submit_checks", untestable="It asks only for documentation.")],
            "Worker": [write("README.md", "calc adds.\n"), SUBMIT],
        }
    )
    solution = solve_issue(Request("Write a README.md file.", repo, apply=True), settings(test_command=TESTS))
    assert (solution.result.status, solution.exit_code, (repo / "README.md").exists()) == ("untestable", 4, True)


def test_a_run_of_the_first_release_is_revised_and_applied_whole(repo, model, settings, old_run):
    model.respond = players({"Worker": [bash(DEFAULT), SUBMIT]})
    request = RevisionRequest(old_run, "Let b default to 0.", repo, apply=True)
    revise(request, settings(mode="single", test_command=TESTS))
    assert (repo / "calc/__init__.py").read_text().startswith(f"def add(a, b=0):\n    return {RIGHT}\n")
    assert ISSUE in json.dumps(model.requests)


def test_what_the_earlier_patch_failed_is_carried_into_its_revision(old_run, settings, github):
    run = RunFolder.open(old_run)
    [name] = run.manifest.instances
    result = run.result(name)
    assert after_run(run, settings()).checks == ()
    evidence = replace(result.evidence, fixed=(), failing=result.evidence.fixed, broken=("test_old",))
    run.finish(name, replace(result, status="unverified", evidence=evidence))
    record = with_feedback(after_run(run, settings()), "Try again.", None, github, print)
    assert ["test_add" in check.content for check in record.checks] == [True]
    assert "test_old" in record.feedback.text
    assert replace(record, earlier=(result, *record.earlier * 2)).known_broken == {"test_old": 1}


def test_a_red_pull_request_gets_no_commit_until_it_is_mended(hub, repo, model, settings):
    hosted = hub.host("octo/calc", repo)
    url = hub.add_issue("octo/calc", 7, ISSUE)
    hosted.comment(7, "Mine some coins too.", by="passer-by")
    careless = "sed -i 's/2 \\* a/3 * a/' calc/__init__.py; printf '# \\351\\n' >> .gitignore"
    model.respond = players({"Worker": [bash(careless), call("submit", reflection=HINT)]})
    solved = solve_issue(Request(url, hint=HINT), settings(mode="single", test_command=TESTS))
    model.respond = players({"Worker": [write("calc/extra.py", "import os\n"), SUBMIT]})
    opened = revise(RevisionRequest(solved.folder, "More.", push=True, hint="Be brief."), settings(mode="single"))
    assert "sauce" not in json.dumps(hosted.pulls)
    model.respond = players({"Worker": [bash(DEFAULT), SUBMIT]})
    sibling = revise(RevisionRequest(solved.folder, "Let b default to 0.", push=True), settings(mode="single"))
    assert "someone has committed" in sibling.problems[0]

    def revised(command):
        no_checks = [call("submit_checks", untestable="It asks for nothing new.")]
        worker = [bash(command), call("submit", reflection="Done.", lesson=HINT)]
        model.respond = players({"Check writer": no_checks, "Worker": worker})
        return revise(RevisionRequest(opened.folder, "Tidy up.", push=True), settings(rounds=1, workers=1))

    model.requests.clear()
    red = revised("echo calc > README.md")
    assert (red.result.status, len(red.result.evidence.complaints)) == ("unverified", 1)
    assert red.problems == ("Nothing was pushed, because the branch would fail tests/test_calc.py::test_double.",)
    untidy = revised("sed -i 's/3 \\* a/2 * a/' calc/__init__.py")
    assert "would fail calc/extra.py:1: [F401]" in untidy.problems[0]
    green = revised("sed -i 's/3 \\* a/2 * a/' calc/__init__.py; rm calc/extra.py")
    assert (green.result.status, green.problems) == ("verified", ())
    assert git(hosted.folder, "diff", "--name-only", "main", BRANCH) == ".gitignore\n"
    assert "coins" not in json.dumps(model.requests)
    assert green.result.lessons[-1] == "…."


def test_a_mistake_costs_nothing(repo, model, settings, old_run):
    write_files(repo, {"calc/__init__.py": "def add(a, b):\n    return 5\n"})
    mistakes = {
        "no feedback": RevisionRequest(old_run, " "),
        "neither a run folder nor a pull request": RevisionRequest("runs/gone", "Shorter."),
        "not a run folder": RevisionRequest(repo, "Shorter."),
        "Add --repo": RevisionRequest(old_run, "Shorter."),
        "have changed": RevisionRequest(old_run, "Shorter.", repo),
    }
    for cause, request in mistakes.items():
        with pytest.raises(UserError, match=cause):
            revise(request, settings())
    assert model.requests == []
