"""What an episode is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Literal

from agents.model.messages import Usage
from agents.stop import Stop
from gating.memory import StrategyMemory
from gating.suite.new_dependencies import Dependency
from gating.suite.types import Check, Evidence
from gating.workspace.patch import Patch


@dataclass(frozen=True)
class Revision:
    """A request to improve an earlier `change`, a diff that the repository already holds.

    `checks` are that change's checks which are not among the repository's tests. The diff `undo` takes the change out.
    `broken` has each test that the change is known to break, with the diff that leads back to before it broke.
    """

    change: str
    feedback: str
    checks: tuple[Check, ...] = ()
    undo: str = ""
    broken: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """All that agents and the gate are told. A benchmark's instance id, hints and hidden tests have no place here.

    `test_command` is how the repository's tests run, if that is known. With `keep_tests`, the final patch carries
    test changes, the reproduction checks among them; a benchmark's must not.
    """

    issue: str
    test_command: str | None = None
    keep_tests: bool = False
    strategy: StrategyMemory = field(default_factory=StrategyMemory)
    images: tuple[str, ...] = ()
    """The pictures in the issue, as `data:` URLs."""
    hint: str = ""
    """The user's private guidance."""
    conventions: str = ""
    """What the project asks of its contributors."""
    issue_number: int | None = None
    """On GitHub, for a changelog entry to cite. A benchmark gives none."""
    commit_subjects: tuple[str, ...] = ()
    revision: Revision | None = None
    installed: tuple[Dependency, ...] = ()
    """Packages that a proposal added, and that the environment now has."""

    @property
    def request(self) -> str:
        """All that the user asks for: the issue, the hint and any feedback."""
        return "\n".join(filter(None, [self.issue, self.hint, self.revision.feedback if self.revision else ""]))


@dataclass(frozen=True)
class Summary:
    """A change, described for the person who decides whether to merge it."""

    title: str
    cause: str = ""
    change: str = ""


@dataclass(frozen=True)
class Result:
    """The best patch seen, and what was shown about it.

    `agents.episode.status` decides the `status`. `proposal` names the proposal that the patch came from, and `account`
    is its reflection. `lessons` are new strategy memory. `retired` has the reason for each test that a ruling retired.

    Three fields say what was not shown: the reviewer's `concerns`, the issue's requirements that no check covers
    (`uncovered`), and the changed lines that no test ran (`unexecuted`, as `path:3-5`).
    """

    status: Literal["verified", "untestable", "unverified", "no_patch"]
    stop: Stop
    detail: str = ""
    patch: Patch = field(default_factory=Patch)
    proposal: str | None = None
    account: str = ""
    evidence: Evidence | None = None
    lessons: tuple[str, ...] = ()
    rounds: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    retired: dict[str, str] = field(default_factory=dict)
    summary: Summary | None = None
    concerns: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    unexecuted: tuple[str, ...] = ()
    missing_dependencies: tuple[Dependency, ...] = ()
    """The packages for want of which the episode stopped."""

    @property
    def broken_tests(self) -> tuple[str, ...]:
        """The project's tests that the patch is known to break."""
        return self.evidence.broken if self.evidence else ()
