import pytest

from benchmarks.support.repos import git, make_repo, write_files
from gating.common.errors import UserError
from harness.revise.series import open_series

SAME = "1\n2\n3\n{}\n4\n5\n6\n"
STATES = [
    {"a.txt": "one\r\n", "same.txt": SAME.format("old") + SAME.format("new"), "gone.txt": "x\n"},
    {"a.txt": "two\r\n", "same.txt": SAME.format("new") * 2, "new dir/é.bin": b"\0\xff"},
    {"a.txt": "one\r\n", "same.txt": SAME.format("new") * 2, "latin.txt": b"caf\xe9\n"},
]


def commit(repo, files):
    git(repo, "rm", "-rq", ".")
    git(write_files(repo, files), "add", "-A")
    git(repo, "commit", "-m", "Next", "--allow-empty")
    git(repo, "diff", "--binary", "--no-renames", "HEAD~", "--output=.git/patch")
    return (repo / ".git/patch").read_bytes()


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", range(len(STATES)))
def test_a_folder_is_found_at_its_place_and_can_be_moved_to_another(tmp_path, place):
    repo = make_repo(tmp_path / "repo", STATES[0])
    patches = [commit(repo, state) for state in STATES[1:]]
    folder, other = write_files(tmp_path / "folder", STATES[place]), (place + 2) % len(STATES)
    with open_series(folder, patches) as series:
        assert series.applied == place
        series.move_folder_to(other)
    assert files_in(folder) == files_in(write_files(tmp_path / "expected", STATES[other]))


def test_a_series_is_undone_by_an_ascii_patch(tmp_path):
    repo = make_repo(tmp_path / "repo", STATES[0])
    patches = [commit(repo, STATES[1] | STATES[2] | {"empty": ""})]
    (repo / "link").symlink_to("a.txt")
    git(repo, "add", "link")
    git(repo, "diff", "--cached", "--output=.git/patch")
    patches.append((repo / ".git/patch").read_bytes())
    with open_series(repo, patches) as series:
        git(repo, "apply", "--index", stdin=series.undo(0, 2).encode("ascii"))
    assert git(repo, "diff", "--cached", "HEAD~") == ""


def test_repeated_code_does_not_make_a_patch_look_applied(tmp_path):
    before = {"same.txt": STATES[0]["same.txt"]}
    patch = commit(make_repo(tmp_path / "repo", before), {"same.txt": STATES[1]["same.txt"]})
    with open_series(write_files(tmp_path / "folder", before), [patch]) as series:
        assert series.applied == 0


def test_a_folder_that_fits_no_place_is_refused(tmp_path):
    patch = commit(make_repo(tmp_path / "repo", {"a": "1\n"}), {"a": "2\n"})
    with (
        pytest.raises(UserError, match="have changed"),
        open_series(write_files(tmp_path / "f", {"a": "3\n"}), [patch]),
    ):
        pass
