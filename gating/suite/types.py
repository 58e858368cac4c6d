"""What goes into the suite, and what comes out of it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from gating.verifier import Verdict
from gating.workspace.patch import Patch

if TYPE_CHECKING:
    from gating.suite.cached_runner import CachedRunner


@dataclass(frozen=True)
class Check:
    """Tests written for the issue: a diff that adds or changes tests, or a script that is judged by its exit status.

    A check `is_secondary` if its author had seen the patches. Such a check often tests a remote case.
    """

    name: str
    kind: Literal["patch", "script"]
    content: str
    is_secondary: bool = False


@dataclass(frozen=True)
class Vetting:
    """The ids of the tests of a check that were admitted. Each problem tells the writer why a test was left out."""

    reproduces: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class SuiteTest:
    """A test of the suite. `name` is the runner's id for it. `group` is its check's name, or else its file."""

    id: str
    name: str
    role: Literal["reproduces", "guards", "existing"]
    group: str
    is_secondary: bool = False


@dataclass(frozen=True)
class Overlay:
    """What a check lays over a tree: changes to its test files, or a script."""

    tests: Patch = field(default_factory=Patch)
    script: str = ""


@dataclass(frozen=True)
class VettedCheck:
    """A check with its admitted `tests`. `refused` has the runner's ids of the tests that vetting left out.

    `weakens` names the existing test files from which the check removes lines. Such a check is never delivered.
    A check has `runs` of its own if it belongs to another project than the chosen runner's.
    """

    check: Check
    overlay: Overlay = field(default_factory=Overlay)
    tests: tuple[SuiteTest, ...] = ()
    refused: tuple[str, ...] = ()
    weakens: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    runs: "CachedRunner | None" = None

    @property
    def vetting(self) -> Vetting:
        reproduces, guards = (
            [test.id for test in self.tests if test.role == role] for role in ("reproduces", "guards")
        )
        return Vetting(tuple(reproduces), tuple(guards), self.problems)


@dataclass(frozen=True)
class Evidence(Verdict):
    """The suite's verdict on a patch, with the tests behind it. docs/run-format.md explains each field."""

    fixed: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()
    kept: int = 0
    ran: int | None = None
    total: int | None = None
    not_run: str = ""
    gaps: tuple[str, ...] = ()
    undelivered: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    complaints: tuple[str, ...] = ()
    standards_risk: float = 0
    tools: tuple[str, ...] = ()
    tools_not_run: tuple[str, ...] = ()

    @property
    def proves_the_fix(self) -> bool:
        """Whether a check went from failing to passing on the patched code, with no failure and no new complaint."""
        return self.risk == 0 and bool(self.fixed) and not (self.failing or self.broken or self.gaps or self.complaints)

    @property
    def test_risk(self) -> float:
        """The risk without the part for complaints, which must not decide between patches that tests cannot."""
        return round(self.risk - self.standards_risk, 12)

    @property
    def standards(self) -> str:
        """What the project's own tools said, and which could not run. Empty if none applies to the patch."""
        count = len(self.complaints)
        verdict = f"{count or 'No'} new complaint{'s' * (count > 1)} from {', '.join(self.tools)}."
        not_run = f"Not run: {', '.join(self.tools_not_run)}."
        return " ".join([verdict] * bool(self.tools) + [not_run] * bool(self.tools_not_run))

    @property
    def coverage(self) -> str:
        """One sentence on how many existing tests ran, and why the rest did not. Empty in a result of srma 0.1."""
        if self.total is None:
            return ""
        return f"{self.ran:,} of {self.total:,} existing tests ran" + (f": {self.not_run}." if self.not_run else ".")


@dataclass(frozen=True)
class Delivery:
    """A patch as the user gets it, and the evidence on exactly that tree."""

    patch: Patch
    evidence: Evidence
