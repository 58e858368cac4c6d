"""Pushes a patch to a branch of its own, and opens a draft pull request."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from gating.common.errors import UserError
from harness.github.client import GitHub
from harness.github.resources import Repository
from harness.solve.clone import Clone
from harness.solve.commits import SRMA_EMAIL, Author, push
from harness.solve.description import Description
from harness.solve.git import HostGitError
from harness.solve.issue import Issue

_FORK_SECONDS = 300


@dataclass(frozen=True)
class PullRequestPublisher:
    """Opens pull requests for patches against `commit`, which is on the branch `target` of `repository`.

    A second solve `replaces_own_commit`. A revision does not, as that commit may hold another revision's work.
    """

    github: GitHub
    repository: Repository
    clone: Clone
    commit: str
    target: str
    needs_fork: bool
    author: Author = field(default_factory=Author)
    branch: str = ""
    replaces_own_commit: bool = True

    def configured(self, author: Author, branch: str, target: str | None) -> "PullRequestPublisher":
        """Raises UserError unless a pull request from `branch` to `target` would hold just one commit."""
        target = target or self.target
        if not self.clone.is_on_branch(self.commit, target):
            raise UserError(f"The base commit is not on a branch {target!r} on GitHub. Check --pr-base.")
        if self.clone.git.ask("check-ref-format", f"refs/heads/{branch}") is None or "{" in branch:
            raise UserError(f"{branch!r} cannot name a branch. Write --pr-branch like fix/{{issue}}.")
        if branch in (target, self.repository.default_branch):
            raise UserError(f"A pull request needs a branch of its own, not {branch}. Change --pr-branch.")
        return replace(self, author=author, branch=branch, target=target)

    def publish(self, issue: Issue, description: Description, patch_file: Path) -> tuple[str, str]:
        """Push one commit. Returns the URL of the branch's one pull request, new or updated, and the commit's id."""
        proposed = self.author.commit(self.clone, self.commit, patch_file, description.commit_message)
        home = self._fork() if self.needs_fork else self.repository
        pushed = self._push(proposed, home)
        head, body = f"{home.owner}:{self.branch}", description.for_pull_request(issue, pushed)
        if pull_request := self.github.find_pull_request(self.repository, head):
            self.github.update_pull_request(pull_request, self.target, body)
        else:
            pull_request = self.github.open_pull_request(self.repository, head, self.target, description.title, body)
        return pull_request.html_url, pushed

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

    def _push(self, proposed: str, home: Repository) -> str:
        """Make `proposed` the branch's tip, unless the same change is there already. Returns the tip.

        Raises UserError if that would discard a person's commit or a revision.
        """
        url, ref = home.clone_url, f"refs/heads/{self.branch}"
        try:
            tip = self.clone.fetch_tip(url, ref) if self.clone.git("ls-remote", "--", url, ref) else ""
            is_ours = not tip or (self.replaces_own_commit and self._is_replaceable(tip))
            content = "%T %P %an %ae %B" if is_ours else "%T %P"  # A person may reword our commit.
            if tip and self._show(content, tip) == self._show(content, proposed):
                return tip
            if not is_ours:
                remedy = "Use `srma revise` on its pull request, or give another --pr-branch"
                raise UserError(f"Nothing was pushed, as someone has committed to {self.branch}. {remedy}.")
            push(self.clone, proposed, url, ref, tip)
        except HostGitError as error:
            raise UserError(f"Could not push to {home.full_name} ({error}). Check that the token may write.") from None
        return proposed

    def _is_replaceable(self, tip: str) -> bool:
        """Whether the branch adds no more than one commit, which srma made."""
        upstream = [f"^refs/heads/{branch}" for branch in (self.target, self.repository.default_branch)]
        return self._show("%ce", tip) == SRMA_EMAIL and int(self.clone.git("rev-list", "--count", tip, *upstream)) <= 1

    def _show(self, fields: str, commit: str) -> str:
        return self.clone.git("show", "--no-patch", "--no-show-signature", f"--format={fields}", commit)
