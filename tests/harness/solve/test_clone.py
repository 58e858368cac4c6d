from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.support.repos import git, make_repo, write_files
from gating.common.errors import UserError
from harness.solve.clone import Clone


def commit(repo, files):
    git(write_files(repo, files), "add", *files)
    git(repo, "commit", "-m", "More")
    return git(repo, "rev-parse", "HEAD").strip()


def pin(repo, path, url, submodule):
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{git(submodule, 'rev-parse', 'HEAD').strip()},{path}")
    for key, value in {"path": path, "url": url}.items():
        git(repo, "config", "--file=.gitmodules", f"submodule.{path}.{key}", value)
    git(repo, "add", ".gitmodules")
    git(repo, "commit", "-m", "Pin")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "lib", {"a b.py": "first\n"})


@pytest.fixture
def clone(hub, github):
    return Clone(f"{hub.url}/octo/lib.git", github.server)


def test_a_branch_a_tag_and_a_long_or_short_commit_id_are_all_found(hub, repo, clone):
    first = git(repo, "rev-parse", "HEAD").strip()
    git(repo, "tag", "-am", "One", "v1")
    second, third, last = (commit(repo, {"a b.py": text}) for text in "234")
    hub.host("octo/lib", repo, private=True)
    assert [clone.fetch(ref) for ref in ("main", "v1", third, second[:8])] == [last, first, third, second]


@pytest.mark.parametrize("ref", ["gone", "--help", "main:other", "*"])
def test_a_wrong_ref_is_named(hub, repo, clone, ref):
    hub.host("octo/lib", repo)
    with pytest.raises(UserError, match="Check --ref"):
        clone.fetch(ref)


def test_the_cache_spares_the_network_for_a_known_commit_but_never_for_a_branch(hub, repo, clone):
    hosted = hub.host("octo/lib", repo)
    first = clone.fetch("main")
    hub.requests.clear()
    assert (clone.fetch(first), hub.requests) == (first, [])
    second = commit(repo, {"a b.py": "second\n"})
    git(repo, "push", str(hosted.folder), "main")
    assert clone.fetch("main") == second


def test_solves_at_the_same_time_share_one_clone(hub, repo, github):
    git(repo, "branch", "old")
    tips = {"old": git(repo, "rev-parse", "HEAD").strip(), "main": commit(repo, {"b.py": ""})}
    hub.host("octo/lib", repo)
    with ThreadPoolExecutor() as pool:
        fetched = pool.map(lambda ref: Clone(f"{hub.url}/octo/lib.git", github.server).fetch(ref), [*tips, *tips])
    assert list(fetched) == [*tips.values(), *tips.values()]


def test_the_export_is_the_commit_byte_for_byte_and_runs_no_filter(hub, repo, clone, tmp_path, ran):
    (repo / "link").symlink_to("../outside")
    git(repo, "add", "link")
    commit(repo, {".gitattributes": "*.py filter=mine eol=crlf export-ignore\n"})
    hub.host("octo/lib", repo)
    assert clone.export(clone.fetch("main"), tree := write_files(tmp_path / "tree", {})) == []
    assert sorted(path.name for path in tree.iterdir()) == [".gitattributes", "a b.py", "link"]
    assert (tree / "a b.py").read_bytes() == b"first\n"
    assert (tree / "link").is_symlink()
    assert not ran.exists()


def test_submodules_are_filled_and_only_our_own_server_gets_the_token(hub, other_hub, repo, clone, tmp_path):
    part = make_repo(tmp_path / "part", {"part.py": "part"})
    hub.host("octo/part", part, private=True)
    other_hub.host("them/part", part)
    urls = {"near by": "../part.git", "ssh": "git@127.0.0.1:octo/part", "far": f"{other_hub.url}/them/part.git"}
    for path, url in (urls | {"disk": str(part)}).items():
        pin(repo, path, url, part)
    hub.host("octo/lib", repo)
    [note] = clone.export(clone.fetch("main"), tree := write_files(tmp_path / "tree", {}))
    assert {path.parent.name for path in tree.glob("*/part.py")} == set(urls)
    assert "disk is left empty" in note
    assert {authorization for _, _, authorization in other_hub.requests} == {None}


def test_git_does_not_carry_the_token_through_a_redirect(hub, other_hub, repo, clone):
    other_hub.host("them/lib", repo)
    location = {"Location": f"{other_hub.url}/them/lib.git/info/refs?service=git-upload-pack"}
    hub.scripted["/octo/lib.git/info/refs"] = [(302, b"", location)] * 2
    with pytest.raises(UserError, match="Could not fetch"):
        clone.fetch("main")
    assert other_hub.requests == []
