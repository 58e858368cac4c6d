"""Whether a repository's install scripts may be given the logins in the user's index and proxy variables."""

from harness.environment.index_settings import variables_with_logins
from harness.github.resources import Repository
from harness.solve.clone import Clone


def must_withhold_logins(repository: Repository, clone: Clone, commit: str) -> bool:
    """Whether there are logins, and `repository` is a stranger's: it is public, and the token cannot write to it.

    `clone` is of the repository, or of the one that a pull request from the repository targets. Anyone can open such a
    pull request, so the right to push to its branch does not count.
    """
    if not variables_with_logins() or repository.private or clone.server.is_enterprise:
        return False
    if repository.clone_url != clone.url or not clone.server.token:
        return True
    return not repository.permissions.push and clone.push_refusal(commit) is not None
