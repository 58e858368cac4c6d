from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.support.repos import git, make_repo
from evaluation.datasets.checkout import Checkout
from gating.workspace.sandbox import SandboxError
from harness.sandboxes.local import LocalSandbox


def test_commits_in_the_copy_of_a_worktree_leave_the_original_alone(tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.py": "1\n"})
    git(repo, "worktree", "add", "-q", "--detach", "../work tree")
    with closing(LocalSandbox(tmp_path / "work tree")) as sandbox:
        assert sandbox.run("echo 2 > a.py; git commit -qam change").status == 0
        copy = Path(sandbox.run("pwd").text.strip())
    assert git(repo, "rev-list", "--count", "--all") == "1\n"
    assert (tmp_path / "work tree/a.py").read_text() == "1\n"
    assert not copy.parent.exists()


@pytest.mark.parametrize(("commit", "seen"), [("", "1\nStart\n"), ("other", "2\nOther\nStart\n")])
def test_a_tasks_copy_is_at_its_commit_and_has_no_other_branch(tmp_path, commit, seen):
    repo = make_repo(tmp_path, {"a.py": "1\n"})
    git(repo, "checkout", "-qb", "other")
    (repo / "a.py").write_text("2\n")
    git(repo, "commit", "-qam", "Other")
    git(repo, "checkout", "-q", "main")
    with closing(LocalSandbox(repo, Checkout(commit=commit))) as sandbox:
        assert sandbox.run("cat a.py; git log --all --format=%s").text == seen
    assert (repo / "a.py").read_text() == "1\n"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(SandboxError, match="absent"):
        LocalSandbox(tmp_path / "absent")
