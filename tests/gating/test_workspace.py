import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from benchmarks.support.repos import git, make_repo, write_files
from gating.workspace.patch import MergeConflict, Patch, PatchError
from gating.workspace.workspace import LARGEST_NEW_FILE, Workspace
from harness.sandboxes.local import LocalSandbox

pytestmark = pytest.mark.slow

LINES = "".join(f"line{number} = {number}\n" for number in range(20))
FILES = {
    ".gitignore": "*.so\n",
    "setup.cfg": "[metadata]\n",
    "pkg/__init__.py": "",
    "pkg/core.py": LINES,
    "pkg/value.py": "VALUE = 1\n",
    "pkg/test/client.py": "",
    "pkg/gen/.gitignore": "*.c\n/only-here\n!keep.c\n",
    "tests/test_core.py": "def test_core(): pass\n",
}
FIX = "echo 'VALUE = 2' > pkg/value.py"


@pytest.fixture
def open_workspace():
    with ExitStack() as stack:
        yield lambda repo: Workspace(stack.enter_context(closing(LocalSandbox(repo))))


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def workspace(repo, open_workspace):
    return open_workspace(repo)


def do(workspace, command):
    done = workspace.sandbox.run(f"set -e\n{command}")
    assert done.status == 0, done.text
    return done.text


def patch_of(workspace, command, **options):
    workspace.reset()
    do(workspace, command)
    return workspace.diff(**options)


def test_an_idle_agent_gives_an_empty_patch_although_the_tree_was_dirty(repo, open_workspace):
    write_files(repo, {"setup.cfg": "changed\n", "build/lib/old.py": "x = 1\n"})
    (repo / "pkg/core.py").unlink()
    workspace = open_workspace(repo)
    assert workspace.diff() == Patch()
    workspace.reset()
    assert do(workspace, "cat setup.cfg build/lib/old.py") == "changed\nx = 1\n"
    assert "pkg/core.py" not in workspace.files()


@pytest.mark.parametrize(
    "meddling",
    [
        "git add -A; git -c user.name=a -c user.email=a@b commit -qm fix",
        "git -c user.name=a -c user.email=a@b stash -uq; git stash pop -q",
        "rm -rf .git",
        "rm -rf .git/objects/*; echo junk > .git/index",
        "git config diff.noprefix true; git config --global color.ui always; git config --global diff.context 0",
        "git update-index --assume-unchanged pkg/value.py; mkdir -p .git/info; echo new.py > .git/info/exclude",
        "git init -q pkg",
    ],
)
def test_the_patch_is_the_same_whatever_the_agent_does_with_git(workspace, meddling):
    expected = patch_of(workspace, f"{FIX}; echo 1 > pkg/new.py")
    assert expected.paths == ("pkg/new.py", "pkg/value.py")
    assert patch_of(workspace, f"{FIX}; echo 1 > pkg/new.py; {meddling}") == expected


def test_a_command_waits_for_a_snapshot_that_is_taken_on_another_thread(repo):
    with closing(LocalSandbox(repo)) as sandbox, ThreadPoolExecutor(1) as pool:
        pool.submit(time.sleep, 0.3)
        workspace = Workspace(sandbox, pool.submit)
        do(workspace, FIX)
        assert workspace.diff().paths == ("pkg/value.py",)


def test_the_snapshot_of_a_packed_repository_outlives_it(repo, open_workspace):
    git(repo, "gc", "-q")
    workspace = open_workspace(repo)
    assert "-VALUE = 1" in patch_of(workspace, f"{FIX}; rm -rf .git").text


def test_edits_to_ignore_and_attribute_files_hide_nothing_and_let_nothing_in(workspace):
    edits = "echo '*.py' > .gitignore; echo '* binary' > .gitattributes; touch pkg/new.py pkg/gen/out.c"
    patch = patch_of(workspace, f"{FIX}; {edits}; rm pkg/gen/.gitignore")
    assert patch.paths == (".gitattributes", ".gitignore", "pkg/gen/.gitignore", "pkg/new.py", "pkg/value.py")
    assert "+VALUE = 2" in patch.text


def test_nested_ignore_files_hold_only_for_their_own_folder(workspace):
    new = "pkg/a.c pkg/gen/a.c pkg/gen/keep.c pkg/gen/only-here pkg/gen/deep/b.c pkg/gen/deep/only-here"
    patch = patch_of(workspace, f"mkdir pkg/gen/deep; touch {new}")
    assert patch.paths == ("pkg/a.c", "pkg/gen/deep/only-here", "pkg/gen/keep.c")


def test_scratch_and_build_output_stay_out_and_are_listed(workspace):
    patch = patch_of(
        workspace,
        f"""{FIX}; mkdir -p build/lib trial pkg/sub; git init -q pkg/clone
        touch pkg/sub/new.py reproduce_issue.py pkg/repro.py test_x.py notes.md trial/settings.py
        touch build/lib/a.py build/lib/b.py pkg/core.py.orig; head -c {LARGEST_NEW_FILE + 1} /dev/zero > pkg/huge""",
    )
    assert patch.paths == ("pkg/sub/new.py", "pkg/value.py")
    assert set(patch.dropped) == {
        *("build/", "notes.md", "pkg/clone/", "pkg/core.py.orig", "pkg/huge", "pkg/repro.py"),
        *("reproduce_issue.py", "test_x.py", "trial/settings.py"),
    }


def test_a_new_top_level_module_stays_if_changed_code_imports_it(workspace):
    patch = patch_of(
        workspace,
        """echo 'from helper import x' >> pkg/core.py; echo 'import os, deeper' > helper.py; touch deeper.py
        echo 'import unused' > try_it.py; touch unused.py""",
    )
    assert patch.paths == ("deeper.py", "helper.py", "pkg/core.py")


def test_output_and_ignored_files_stay_if_changed_code_uses_them(workspace):
    patch = patch_of(
        workspace,
        """mkdir -p pkg/build build/lib; touch pkg/build/{__init__,steps}.py build/lib/a.py pkg/gen/{used,unused}.c
        printf 'from .build import x\\nimport build\\nfrom os import settings\\nopen("gen/used.c")\\n' >> pkg/core.py
        touch settings.py""",
    )
    assert patch.paths == ("pkg/build/__init__.py", "pkg/build/steps.py", "pkg/core.py", "pkg/gen/used.c")
    assert patch.dropped == ("build/", "pkg/gen/unused.c", "settings.py")


def test_files_that_the_issue_or_the_worker_asks_for_stay(workspace):
    issue = "Please write MIGRATING.md, and add a script tool.py. To see the bug, run bug.py."
    patch = patch_of(
        workspace, "mkdir dist; touch MIGRATING.md tool.py bug.py dist/a.js", issue=issue, keep=["./dist/"]
    )
    assert (patch.paths, patch.dropped) == (("MIGRATING.md", "dist/a.js", "tool.py"), ("bug.py",))


def test_some_paths_can_be_taken_out_of_a_patch(workspace):
    patch = workspace.without(patch_of(workspace, f"{FIX}; echo 1 >> setup.cfg"), ["setup.cfg"])
    assert (patch.text, patch.dropped) == (patch_of(workspace, FIX).text, ("setup.cfg",))


def test_a_folder_without_git_becomes_one_commit_that_tracks_even_ignored_files(tmp_path, open_workspace):
    workspace = open_workspace(write_files(tmp_path / "plain", FILES | {"pkg/gen/kept.c": "1\n"}))
    assert do(workspace, "git status --short; git rev-list --count HEAD") == "1\n"
    assert patch_of(workspace, "echo 2 > pkg/gen/kept.c").paths == ("pkg/gen/kept.c",)


def test_a_repository_inside_the_snapshot_survives_a_reset(repo, open_workspace):
    make_repo(repo / "vendor", {"lib.py": "1\n"})
    git(repo, "add", "vendor")
    workspace = open_workspace(repo)
    workspace.reset()
    assert workspace.read("vendor/lib.py") == b"1\n"
    assert workspace.diff() == Patch()


def test_line_endings_that_git_would_convert_are_kept(tmp_path, open_workspace):
    repo = make_repo(tmp_path / "crlf", {".gitattributes": "*.bat text eol=crlf\n", "a.bat": b"one\r\ntwo\r\n"})
    workspace = open_workspace(repo)
    patch = patch_of(workspace, r"printf 'one\r\n2\r\n' > a.bat")
    assert "\n one\r\n" in patch.text
    workspace.reset()
    assert workspace.read("a.bat") == b"one\r\ntwo\r\n"
    git(repo, "apply", stdin=patch.text.encode())
    assert (repo / "a.bat").read_bytes() == b"one\r\n2\r\n"


def test_only_the_file_that_is_not_utf8_becomes_a_binary_patch(workspace):
    patch = patch_of(workspace, rf"{FIX}; printf 'caf\351\n' > pkg/latin.py")
    assert patch.text.count("GIT binary patch") == 1
    assert "+VALUE = 2" in patch.text


def test_reset_removes_what_was_added_and_keeps_ignored_build_products(workspace):
    do(workspace, "touch pkg/fast.so x.py; mkdir -p pkg/a/b; touch pkg/a/b/c.py; git init -q clone; rm -r tests")
    do(workspace, "python -c 'import pkg.a.b.c'")
    workspace.reset()
    assert do(workspace, "ls . pkg").split() == [
        *(".:", "pkg", "setup.cfg", "tests"),
        *("pkg:", "__init__.py", "__pycache__", "core.py", "fast.so", "gen", "test", "value.py"),
    ]


def test_reset_does_not_delete_through_a_link_that_replaced_a_folder(workspace, tmp_path):
    outside = write_files(tmp_path / "outside", {"test_core.py": "mine\n"})
    do(workspace, f"rm -r tests; ln -s {outside} tests")
    workspace.diff()
    workspace.reset()
    assert (outside / "test_core.py").read_text() == "mine\n"
    assert workspace.diff() == Patch()


def test_quick_resets_never_run_stale_bytecode(workspace):
    patches = {value: patch_of(workspace, f"echo 'VALUE = {value}' > pkg/value.py") for value in "2345"}
    for value, patch in patches.items():
        workspace.reset(patch)
        same_second = "touch -t 202001010000 pkg/value.py"
        assert do(workspace, f"{same_second}; python -c 'from pkg.value import *; print(VALUE)'") == f"{value}\n"


def test_a_patch_that_does_not_apply_leaves_the_files_alone(workspace):
    patch = patch_of(workspace, FIX)
    with pytest.raises(PatchError, match=r"pkg/value\.py"):
        workspace.reset(patch, patch)
    assert workspace.diff() == patch


def test_reading_a_missing_file_says_so(workspace):
    with pytest.raises(FileNotFoundError):
        workspace.read("pkg/$(nothing).py")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("@@ -8,7 +8,7 @@", "@@ -2,7 +2,7 @@"),
        lambda text: text.replace("@@ -8,7 +8,7 @@", "@@ -8,9 +8,9 @@"),
        lambda text: text.replace(" line7 = 7", " other"),
        lambda text: text.replace(" line9 = 9", " other"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "Here is my fix:\n" + text[text.index("--- a/") :],
    ],
    ids=["no last newline", "offset", "wrong counts", "fuzz", "much fuzz", "saved with CRLF", "plain diff after prose"],
)
def test_other_agents_diffs_are_adopted_in_normal_form(workspace, damage):
    patch = patch_of(workspace, "sed -i.bak 's/= 10/= -1/' pkg/core.py; rm pkg/*.bak")
    assert damage(patch.text) != patch.text
    assert workspace.adopt(damage(patch.text)) == patch


@pytest.mark.parametrize(
    "text", ["no diff at all", "--- a/pkg/value.py\n+++ b/pkg/value.py\n@@ -1 +1 @@\n-VALUE = 7\n+VALUE = 8\n"]
)
def test_text_that_does_not_apply_is_refused(workspace, text):
    with pytest.raises(PatchError):
        workspace.adopt(text)


def test_adopted_diffs_are_filtered_too(repo, workspace):
    subprocess.run(f"{FIX}; echo 1 | tee reproduce.py tests/test_new.py", shell=True, cwd=repo, check=True)
    git(repo, "add", "-A")
    patch = workspace.adopt(git(repo, "diff", "--cached"))
    assert (patch.paths, patch.dropped) == (("pkg/value.py", "tests/test_new.py"), ("reproduce.py",))


def test_changes_to_different_lines_merge_over_a_shared_base(workspace):
    first, last = "echo top | cat - pkg/core.py > x; mv x pkg/core.py", "echo end >> pkg/core.py; chmod +x pkg/core.py"
    base, ours, theirs = (patch_of(workspace, f"{FIX}; {edit}") for edit in ("true", first, f"{last}; rm setup.cfg"))
    assert workspace.merge(base, ours, theirs) == patch_of(workspace, f"{FIX}; {first}; {last}; rm setup.cfg")


@pytest.mark.parametrize("other", ["echo 'VALUE = 3' > pkg/value.py", "rm pkg/value.py"])
def test_a_merge_conflict_names_its_paths(workspace, other):
    with pytest.raises(MergeConflict, match=r"pkg/value\.py") as conflict:
        workspace.merge(Patch(), patch_of(workspace, FIX), patch_of(workspace, f"{other}; echo 1 >> setup.cfg"))
    assert conflict.value.paths == ("pkg/value.py",)
