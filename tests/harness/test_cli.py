import os
import subprocess
import sys
from pathlib import Path

import pytest

from agents.events import Gated
from evaluation.run_folder import RunFolder
from harness.cli import COMMANDS

pytestmark = pytest.mark.slow

SRMA = Path(sys.executable).with_name("srma")


def srma(*arguments, **variables):
    return subprocess.run(
        [SRMA, *arguments], env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_help_lists_every_command_and_loads_nothing_slow():
    done = srma("--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert all(f"  {command} " in done.stdout for command in COMMANDS)
    assert "...\n" not in done.stdout.partition("Commands:")[2]
    assert "typer" in imported
    assert not imported & {"litellm", "docker", "datasets", "swebench", "git", "numpy", "pydantic", "rich"}


def test_bad_input_gets_one_line_and_status_2():
    done = srma("solve", "--issue", "It is broken.", "--workers", "0")

    assert (done.returncode, done.stderr) == (2, "Error: --workers: should be at least 1, not 0.\n")


def test_the_shell_can_complete_a_flag():
    done = srma(_SRMA_COMPLETE="complete_bash", COMP_WORDS="srma batch --rou", COMP_CWORD="2")

    assert done.stdout.split() == ["--rounds"]


def test_the_demo_shows_a_rejection_and_a_later_commit_and_its_patch_passes_the_tests(tmp_path):
    done = srma("demo", "--output", tmp_path / "run", LC_ALL="C")

    assert done.returncode == 0, done.stderr
    assert "recorded" in done.stderr
    run = RunFolder.open(tmp_path / "run")
    gated = [event for event in run.events("demo") if isinstance(event, Gated)]
    assert [(e.round, e.decision.committed) for e in gated if e.proposal.endswith("w2")] == [(1, False), (2, True)]
    assert str(run.path) in srma("report").stdout
    subprocess.run(done.stdout.rpartition("Apply:")[2], shell=True, check=True)
    tests = subprocess.run([sys.executable, "-m", "unittest"], cwd=run.path / "repository", capture_output=True)
    assert (tests.returncode, b"Ran 7 tests" in tests.stderr) == (0, True)
