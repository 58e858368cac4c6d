"""Whatever happens to the files, the patch reproduces it."""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.support.repos import git, make_repo
from gating.workspace.workspace import Workspace
from harness.sandboxes.local import LocalSandbox
from harness.sandboxes.repository import files_in

pytestmark = pytest.mark.slow

NAMES = ["a.py", "d", "d/e", "x b/f.py", "é😀", 'q"\\', "-n", "*", ":(top)", "tab\there", "new\nline"]
NAMES += ["\udcff"] if sys.platform == "linux" else []
PIECES = [
    b"one\n",
    b"two\r\n",
    b"\r",
    b"no end",
    b"\0",
    b"\xe9\n",
    "\u2028é\n".encode(),
    b"diff --git a/x b/x\n",
    b" \n",
]

contents = st.lists(st.sampled_from(PIECES), max_size=6).map(b"".join)
entries = st.tuples(st.sampled_from(["file", "program"]), contents) | st.just(("link", b"nowhere"))
trees = st.dictionaries(st.sampled_from(NAMES), entries, max_size=8).filter(lambda tree: not {"d", "d/e"} <= set(tree))


def lay_out(tree, folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name, (kind, content) in (tree | {"anchor": ("file", b"")}).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(content.decode())
        else:
            path.write_bytes(content)
            path.chmod(0o755 if kind == "program" else 0o644)


def entry_at(path):
    if path.is_symlink():
        return "link", os.fsencode(path.readlink())
    return "program" if path.stat().st_mode & 0o100 else "file", path.read_bytes()


def tree_in(folder):
    return {name: entry_at(folder / name) for name in files_in(folder) if name != "anchor"}


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(before=trees, after=trees)
@example(before={"d": ("file", b"\xe9\n")}, after={"d/e": ("file", b"\xe9\n")})
@example(before={"d/e": ("file", b"\xe9\n")}, after={"d": ("link", b"nowhere")})
@example(before=dict.fromkeys(NAMES[2:], ("file", b"\xe9\n")), after=dict.fromkeys(NAMES[2:], ("link", b"nowhere")))
@example(before=dict.fromkeys(NAMES[2:], ("file", b"1\r\n")), after=dict.fromkeys(NAMES[2:], ("program", b"")))
def test_a_patch_survives_plain_git_apply_reset_and_adoption(before, after):
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        lay_out(before, repo / "pkg")
        with closing(LocalSandbox(make_repo(repo, {}))) as sandbox:
            workspace = Workspace(sandbox)
            copy = Path(sandbox.run("pwd").text.strip(), "pkg")
            lay_out(after, copy)
            patch = workspace.diff()
            assert bool(patch) == (before != after)
            assert workspace.adopt(patch.text) == patch
            workspace.reset()
            assert tree_in(copy) == before
            workspace.reset(patch)
            assert tree_in(copy) == after
        if patch:
            git(repo, "apply", stdin=patch.text.encode())
        assert tree_in(repo / "pkg") == after
