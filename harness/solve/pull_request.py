"""Commits a patch, pushes it, and opens a draft pull request."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from agents.task import Result
from gating.common.errors import UserError
from harness.github.client import GitHub
from harness.github.markdown import break_references, quote
from harness.github.resources import Repository
from harness.solve.clone import Clone
from harness.solve.git import HostGitError
from harness.solve.issue import Issue
from harness.solve.presentation import VERDICTS, evidence_lines

_EMAIL = "srma@srma.invalid"
_IDENTITY = {
    "GIT_AUTHOR_NAME": "srma",
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": "srma",
    "GIT_COMMITTER_EMAIL": _EMAIL,
}
_CI_PATH = re.compile(
    r"\.(github|gitea|forgejo|gitlab|circleci|buildkite|azure-pipelines|woodpecker|ci)(/.*)?"
    r"|\.?(gitlab-ci|travis|drone|cirrus|appveyor|woodpecker|azure-pipelines|bitbucket-pipelines)\.ya?ml"
    r"|(.*/)?(action\.ya?ml|Jenkinsfile)",
    re.IGNORECASE | re.DOTALL,
)
_FORK_SECONDS = 300


@dataclass(frozen=True)
class PullRequestPublisher:
    """Opens pull requests for patches against `commit`, which is on the branch `target` of `repository`."""

    github: GitHub
    repository: Repository
    clone: Clone
    commit: str
    target: str
    needs_fork: bool

    def publish(self, issue: Issue, result: Result, patch_file: Path, allow_ci_changes: bool) -> str:
        """Push one commit, and return the URL of the issue's one pull request, new or updated. Raises UserError."""
        title = break_references(textwrap.shorten(f"Fix: {issue.title}", 120, placeholder="…"))
        body = describe(issue, result)
        branch = f"srma/{issue.name}"
        proposed = self._commit(patch_file, title)
        if not allow_ci_changes:
            self._refuse_ci_changes(proposed)
        home = self._fork() if self.needs_fork else self.repository
        self._push(proposed, home, branch)
        head = f"{home.owner}:{branch}"
        if not (pull_request := self.github.find_pull_request(self.repository, head)):
            return self.github.open_pull_request(self.repository, head, self.target, title, body).html_url
        self.github.update_pull_request(self.repository, pull_request, self.target, body)
        return pull_request.html_url

    def _commit(self, patch_file: Path, title: str) -> str:
        try:
            tree = self.clone.tree_with(self.commit, patch_file)
        except HostGitError as error:
            raise UserError(f"Could not commit the patch ({error}). If it changes a submodule, split it.") from None
        as_srma = self.clone.git.with_variables(**_IDENTITY)
        return as_srma("commit-tree", "--no-gpg-sign", "-p", self.commit, "-m", title, tree)

    def _refuse_ci_changes(self, proposed: str) -> None:
        """Raise UserError if the commit changes CI files.

        A pushed workflow would run unread, with the project's secrets.
        """
        changed = self.clone.git.records("diff-tree", "-r", "-z", "--name-only", "--no-renames", self.commit, proposed)
        if path := next(filter(_CI_PATH.fullmatch, changed), None):
            remedy = "Read it, then resume with --allow-ci-changes"
            raise UserError(f"Nothing was pushed, as the patch changes {path!r}. {remedy}.")

    def _fork(self) -> Repository:
        """Fork the repository, and wait until git can reach the fork. GitHub can take five minutes to fill it."""
        fork = self.github.fork(self.repository)
        with_retries = retry(
            retry=retry_if_exception_type(HostGitError),
            wait=wait_exponential(0.5, max=15),
            stop=stop_after_delay(_FORK_SECONDS),
            reraise=True,
        )
        try:
            with_retries(self.clone.git)("ls-remote", "--exit-code", "--heads", "--", fork.clone_url)
        except HostGitError as error:
            raise UserError(f"The fork {fork.full_name} is not ready ({error}). Try again later.") from None
        return fork

    def _push(self, proposed: str, home: Repository, branch: str) -> None:
        """Make `proposed` the branch's tip, unless the same change is there already.

        Raises UserError if the present tip is someone else's commit.
        """
        git, url, ref = self.clone.git, home.clone_url, f"refs/heads/{branch}"
        try:
            tip = self.clone.fetch_tip(url, ref) if git("ls-remote", "--", url, ref) else ""
            if tip and self._show("%T %P", tip) == self._show("%T %P", proposed):
                return
            if tip and self._show("%ce", tip) != _EMAIL:
                raise UserError(f"Nothing was pushed, as someone has committed to {branch}. Rename or delete it.")
            git(
                "push", "--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{tip}", "--", url, f"{proposed}:{ref}"
            )
        except HostGitError as error:
            raise UserError(f"Could not push to {home.full_name} ({error}). Check that the token may write.") from None

    def _show(self, fields: str, commit: str) -> str:
        return self.clone.git("show", "--no-patch", "--no-show-signature", f"--format={fields}", commit)


def describe(issue: Issue, result: Result) -> str:
    """The pull request's body. Only our own words are Markdown, and only a verified patch closes the issue."""
    sections = [f"**{VERDICTS[result.status]}**"]
    if issue.online:
        sections.append(f"{'Fixes' if result.status == 'verified' else 'See'} #{issue.online.number}.")
    if result.account:
        wrapped = "\n".join(textwrap.fill(line, 100) for line in result.account.strip().splitlines())
        sections += ["### The model's account", quote(wrapped)]
    if result.evidence:
        sections += ["### Evidence", quote("\n".join(evidence_lines(result)))]
    return "\n\n".join([*sections, "A model wrote this patch and its new tests, through srma. Review both."])
