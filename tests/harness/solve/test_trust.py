import pytest

from agents.event_log import EventLog
from agents.task import Task
from benchmarks.support.repos import git, make_repo
from harness.environment.index_settings import IndexSettings
from harness.github.server import Server
from harness.revise.branch import PullRequestBranch
from harness.revise.start import export_branch
from harness.settings import Settings
from harness.solve.episode import run_episode
from harness.solve.issue import Issue, read_issue
from harness.solve.record import Record
from harness.solve.solution import Request
from harness.solve.source import export_source


@pytest.fixture(autouse=True)
def a_login_and_the_public_github(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:planted@index.invalid/simple")
    monkeypatch.setenv("GOPROXY", "https://open.invalid")
    monkeypatch.setattr(Server, "is_enterprise", False)


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "lib", {"a.py": ""})


@pytest.mark.parametrize(
    ("traits", "head", "is_denied"),
    [
        ({}, "o", False),
        ({"access": "app"}, "o", False),
        ({"access": "read", "private": True}, "o", False),
        ({"access": "read"}, "o", True),
        ({}, "fork", True),
    ],
)
def test_only_a_strangers_repository_or_fork_is_denied_the_logins(hub, github, repo, tmp_path, traits, head, is_denied):
    git(repo, "branch", "fix")
    for owner in {"o", head}:
        hub.host(f"{owner}/lib", repo, **traits)
    branch = PullRequestBranch.of(hub.add_pull_request("o/lib", f"{head}:fix", "Fix"), github)
    (tree := tmp_path / "tree").mkdir()
    source, _ = export_branch(Record(Issue("")), branch, tree)
    assert source.withhold_logins is is_denied


def test_a_strangers_install_scripts_get_no_variable_with_a_login(hub, github, repo, tmp_path, monkeypatch):
    def prepare_environment(tree, settings, *_, **__):
        raise LookupError(IndexSettings.of(settings.environment).variables)

    monkeypatch.setattr("harness.solve.episode.prepare_environment", prepare_environment)
    hub.host("o/public", repo, access="read")
    url, tree, told = hub.add_issue("o/public", 1, "It crashes"), tmp_path / "tree", []
    tree.mkdir()
    source = export_source(Request(url), read_issue(url, github), github, tree)
    with pytest.raises(LookupError) as given:
        run_episode(
            Task("It crashes"), tree, source, Settings.of(proxy="http://me:chosen@p.invalid"), EventLog(), told.append
        )
    assert [word in str(given.value) for word in ("planted", "open.invalid", "chosen")] == [False, True, True]
    assert "PIP_INDEX_URL" in told[0]
