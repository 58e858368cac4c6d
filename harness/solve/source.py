"""Which tree an issue is solved on, and where a pull request for it would go."""

from dataclasses import dataclass, field
from pathlib import Path

from gating.common.errors import UserError
from harness.github.addresses import parse_remote
from harness.github.client import GitHub
from harness.github.resources import Repository
from harness.solve.checkout import Checkout
from harness.solve.clone import Clone
from harness.solve.export import LeftOut
from harness.solve.issue import Issue
from harness.solve.pull_request import PullRequestPublisher
from harness.solve.solution import Base, Request
from harness.solve.trust import must_withhold_logins


@dataclass(frozen=True)
class Source:
    """`repository` is the name that strategy memory is kept under. `notes` are for the user, before spending.

    `package` is the folder that `--repo` names inside a monorepo.
    """

    repository: str
    base: Base
    notes: tuple[str, ...] = ()
    publisher: PullRequestPublisher | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    package: str = ""
    withhold_logins: bool = False


def export_source(request: Request, issue: Issue, github: GitHub, tree: Path) -> Source:
    """Fill `tree` with the repository's files, and nothing secret.

    With `open_pr`, they come from GitHub even when there is a checkout. So nothing uncommitted can be published, and
    the evidence is about the very tree that is proposed. Raises UserError, also if no pull request could follow.
    """
    checkout = Checkout.at(request.repo) if request.repo else None
    if checkout and not request.open_pr:
        left_out = checkout.export(tree, request.output)
        base = Base(checkout.head, checkout.root, checkout.has_changes())
        notes = (*_package_notes(checkout, tree), *left_out.notes)
        return Source(checkout.name, base, notes, left_out=left_out, package=checkout.package)

    repository = github.repository(_name_on_github(issue, checkout, github))
    clone = Clone(repository.clone_url, github.server)
    publisher = _plan_pull_request(request, checkout, github, repository, clone) if request.open_pr else None
    commit = publisher.commit if publisher else clone.fetch(_ref(request, repository))
    remarks = clone.export(commit, tree)
    if checkout and checkout.has_changes():
        remarks.append("Your uncommitted changes are left out, so that the pull request cannot publish them.")
    name = str(parse_remote(repository.clone_url) or repository.full_name)
    if not checkout:
        withhold = must_withhold_logins(repository, clone, commit)
        return Source(name, Base(commit), tuple(remarks), publisher, withhold_logins=withhold)
    notes = (*_package_notes(checkout, tree), *remarks)
    return Source(name, Base(commit, checkout.root), notes, publisher, package=checkout.package)


def _package_notes(checkout: Checkout, tree: Path) -> list[str]:
    if not checkout.package:
        return []
    if not (tree / checkout.package).is_dir():
        raise UserError(f"{checkout.package} is not among the files to work on. Commit and push it, or drop --open-pr.")
    return [f"Testing the package {checkout.package}. Sandboxes get the whole of {checkout.root}."]


def _ref(request: Request, repository: Repository) -> str:
    return request.ref or f"refs/heads/{repository.default_branch}"


def _name_on_github(issue: Issue, checkout: Checkout | None, github: GitHub) -> str:
    if issue.online:
        return issue.online.repository
    if not checkout:
        raise UserError("The issue is not on GitHub, so it names no repository. Add --repo PATH.")
    if (origin := checkout.origin) and github.server.serves(origin.host):
        return origin.path
    raise UserError(f"The checkout's origin is not on {github.server.web_url}. Set GITHUB_API_URL, or drop --open-pr.")


def _plan_pull_request(
    request: Request, checkout: Checkout | None, github: GitHub, repository: Repository, clone: Clone
) -> PullRequestPublisher:
    """Choose the base commit and the target branch.

    The base must already be on a branch of `repository`. Otherwise the pull request would carry other commits too.
    """
    if repository.archived:
        raise UserError(f"{repository.full_name} is archived, and takes no pull requests. Drop --open-pr.")
    clone.fetch_history()
    commit = checkout.head if checkout else clone.fetch(_ref(request, repository))
    for target in (request.pr_base, checkout.branch if checkout else request.ref, repository.default_branch):
        if commit and target and clone.is_on_branch(commit, target):
            return PullRequestPublisher(
                github, repository, clone, commit, target, _needs_fork(repository, clone, commit)
            )
    remedy = "Push your commits first" if checkout else "Give --ref a branch"
    raise UserError(f"The base commit is on no branch of {repository.full_name} that we could target. {remedy}.")


def _needs_fork(repository: Repository, clone: Clone, commit: str) -> bool:
    """Whether the token cannot push. A dry run decides, because a token's rights can differ from its user's role."""
    refusal = clone.push_refusal(commit)
    if refusal and repository.permissions.push:
        raise UserError(f"The token may not push to {repository.full_name} ({refusal}). Give it write access.")
    return refusal is not None
