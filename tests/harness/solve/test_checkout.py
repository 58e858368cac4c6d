import os
import shutil

import pytest

from benchmarks.support.repos import git, make_repo, write_files
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from harness.solve.checkout import Checkout


def contents(folder):
    """Every file's bytes and every link's target."""
    return {
        str(path.relative_to(folder)): str(path.readlink()) if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def patch_of(repo, changes):
    """A file with the diff that `changes` would make. The repository is left as it was."""
    git(write_files(repo, changes), "add", "-A")
    patch = repo.parent / "patch.diff"
    git(repo, "diff", "--cached", "--binary", f"--output={patch}")
    git(repo, "reset", "--hard")
    return patch


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my repo", {".gitignore": "*.key\n", "a b.py": "old\n", "src/crlf.py": b"one\r\n"})


def test_the_export_has_uncommitted_work_and_no_secret_and_the_checkout_is_untouched(repo, tmp_path):
    write_files(repo, {"a b.py": "new\n", "né w\n.py": "x", "id.key": "secret", "app/.env": "secret", "out/log": ""})
    (repo / "src/crlf.py").unlink()
    (repo / "a b.py").chmod(0o755)
    before = contents(repo)
    checkout = Checkout.at(repo)
    checkout.export(tmp_path / "tree", output=repo / "out")
    assert contents(tmp_path / "tree") == {".gitignore": b"*.key\n", "a b.py": b"new\n", "né w\n.py": b"x"}
    assert os.access(tmp_path / "tree/a b.py", os.X_OK)
    assert checkout.has_changes()
    assert contents(repo) == before


def test_links_stay_links_even_where_a_tracked_folder_became_one(repo, tmp_path):
    outside = write_files(tmp_path / "outside", {"crlf.py": "private"})
    shutil.rmtree(repo / "src")
    (repo / "src").symlink_to(outside)
    (repo / "dangling").symlink_to("nowhere")
    Checkout.at(repo).export(tmp_path / "tree")
    exported = contents(tmp_path / "tree")
    assert (exported["src"], exported["dangling"]) == (str(outside), "nowhere")
    assert b"private" not in exported.values()


def test_a_submodule_becomes_plain_files_under_its_own_ignore_rules(repo, tmp_path):
    library = make_repo(tmp_path / "library", {".gitignore": "*.pem\n", "lib.py": "lib"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/the lib")
    write_files(repo, {"vendor/the lib/id.pem": "secret"})
    Checkout.at(repo).export(tmp_path / "tree")
    assert contents(tmp_path / "tree/vendor/the lib") == {".gitignore": b"*.pem\n", "lib.py": b"lib"}


def test_a_package_in_a_monorepo_stands_for_the_whole_checkout_once_git_tracks_its_manifest(repo):
    write_files(repo, {"libs/my core/pyproject.toml": ""})
    with pytest.raises(UserError, match="git tracks no manifest"):
        Checkout.at(repo / "libs/my core")
    git(repo, "add", "libs")
    assert Checkout.at(repo / "libs/my core") == Checkout(repo, "libs/my core")


def test_a_repository_without_commits_can_be_exported(tmp_path):
    git(write_files(tmp_path / "new", {"a.py": "a"}), "init")
    checkout = Checkout.at(tmp_path / "new")
    checkout.export(tmp_path / "tree")
    assert (checkout.head, contents(tmp_path / "tree")) == (None, {"a.py": b"a"})


@pytest.mark.parametrize(
    ("folder", "cause"), [("gone", "no folder"), (".", "git init"), ("my repo/src", "only a part")]
)
def test_only_the_top_of_a_checkout_will_do(repo, tmp_path, folder, cause):
    with pytest.raises(UserError, match=cause):
        Checkout.at(tmp_path / folder)


def test_a_patch_applies_byte_for_byte_and_twice_does_no_harm(repo):
    changes = {"src/crlf.py": b"one\r\ntwo \r\n", "logo.bin": b"\0\xff"}
    patch = patch_of(repo, changes)
    for changed in (True, False):
        assert Checkout.at(repo).apply(patch) is changed
        assert changes.items() <= contents(repo).items()


def test_a_patch_that_no_longer_fits_changes_nothing(repo):
    patch = patch_of(repo, {"a b.py": "fixed\n", "added.py": "new\n"})
    before = contents(write_files(repo, {"a b.py": "edited meanwhile\n"}))
    with pytest.raises(UserError, match="does not fit"):
        Checkout.at(repo).apply(patch)
    assert contents(repo) == before


def test_applying_runs_no_hook_or_filter(repo, ran):
    patch = patch_of(repo, {".gitattributes": "* filter=mine\n", "src/.gitattributes": "* filter=mine\n", "src/b": "b"})
    Checkout.at(repo).apply(patch)
    assert (repo / "src/b").exists()
    assert not ran.exists()


@pytest.mark.parametrize("path", [".git/description", "../outside"])
def test_a_patch_cannot_write_outside_the_working_tree(repo, tmp_path, path):
    patch = tmp_path / "patch.diff"
    patch.write_text(
        f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    )
    with pytest.raises(UserError):
        Checkout.at(repo).apply(patch)
    assert not (repo / path).exists()


@pytest.mark.parametrize(
    ("before", "header", "after"),
    [
        (0o600, "", 0o600),
        (0o700, "", 0o700),
        (0o664, "", 0o664),
        (0o640, "old mode 100644\nnew mode 100755\n", 0o750),
        (0o700, "old mode 100755\nnew mode 100644\n", 0o600),
    ],
)
def test_applying_keeps_a_files_permissions(repo, tmp_path, before, header, after):
    file = write_files(repo, {"key": "old\n"}) / "key"
    file.chmod(before)
    patch = tmp_path / "mode.diff"
    patch.write_text(f"diff --git a/key b/key\n{header}--- a/key\n+++ b/key\n@@ -1 +1 @@\n-old\n+new\n")
    Checkout.at(repo).apply(patch)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new\n", after)


def test_untracked_credentials_and_run_folders_are_left_out_and_named_until_they_are_added(repo, tmp_path):
    secret = 'password = "made-up-value"\n'
    write_files(repo, {"conf/local.py": secret, ".env": "", "data/run.json": "{}"})
    make_repo(repo / "dotfiles", {"db.ini": secret})
    RunFolder.create(repo / "runs/1", Manifest("solve", {}, {}))
    credentials, runs = Checkout.at(repo).export(tmp_path / "tree").notes
    assert set(contents(tmp_path / "tree")) == {".gitignore", "a b.py", "src/crlf.py", "data/run.json"}
    assert credentials.endswith("(`git add` a file to include it): .env, conf/local.py, dotfiles/db.ini")
    assert runs.endswith("run folders: runs/1")
    git(repo, "add", "conf")
    Checkout.at(repo).export(tmp_path / "again")
    assert (tmp_path / "again/conf/local.py").read_text() == secret


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_change_that_is_hidden_from_git_is_replaced_by_gits_version(repo, tmp_path, flag):
    git(repo, "update-index", flag, "a b.py", "src/crlf.py")
    write_files(repo, {"a b.py": "private\n", "src/crlf.py": b"one\n"})
    [note] = Checkout.at(repo).export(tmp_path / "tree").notes
    assert {"a b.py": b"old\n", "src/crlf.py": b"one\n"}.items() <= contents(tmp_path / "tree").items()
    assert note.endswith("): a b.py")


def test_credentials_in_an_unstaged_change_are_left_out_until_it_is_added(tmp_path):
    repo = make_repo(tmp_path / "repo", {".npmrc": "save-exact=true\n", "a.js": "old\n"})
    write_files(repo, {".npmrc": "save-exact=true\n_authToken=madeUp123\n", "a.js": "new\n"})
    [note] = Checkout.at(repo).export(tmp_path / "tree").notes
    assert contents(tmp_path / "tree") == {".npmrc": b"save-exact=true\n", "a.js": b"new\n"}
    assert note.endswith("to include its changes): .npmrc")
    git(repo, "add", ".npmrc")
    assert Checkout.at(repo).export(tmp_path / "again").notes == ()


def test_a_file_that_git_keeps_encrypted_stays_encrypted(repo, tmp_path):
    git(repo, "config", "filter.git-crypt.clean", "tr a-z b-za")
    git(write_files(repo, {".gitattributes": "vault filter=git-crypt\n", "vault": "abc"}), "add", "-A")
    [note] = Checkout.at(repo).export(tmp_path / "tree").notes
    assert (contents(tmp_path / "tree")["vault"], note.endswith(": vault")) == (b"bcd", True)
