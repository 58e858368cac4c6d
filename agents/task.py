"""What an episode is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Literal

from agents.model.messages import Usage
from agents.stop import Stop, Stopped
from gating.memory import Proposal, StrategyMemory
from gating.suite.types import Evidence
from gating.workspace.patch import Patch


@dataclass(frozen=True)
class Task:
    """All that agents and the gate are told. There is no field for an instance id, a hint or a hidden test.

    `test_command` is how the repository's tests run, if that is known. With `keep_tests`, the final patch carries
    test changes, the reproduction checks among them; a benchmark's must not.
    """

    issue: str
    test_command: str | None = None
    keep_tests: bool = False
    strategy: StrategyMemory = field(default_factory=StrategyMemory)


@dataclass(frozen=True)
class Result:
    """The best patch seen, and what was shown about it.

    It is `verified` if it has zero risk and turned at least one check from failing to passing. `proposal` names the
    proposal that it came from, whose reflection is the `account`. `lessons` are new strategy memory. `retired` tests,
    each with the reason for its ruling, count for nothing in the evidence and may fail.
    """

    status: Literal["verified", "unverified", "no_patch"]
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

    @classmethod
    def of(cls, ending: Stopped, proposal: Proposal | None, evidence: Evidence | None = None) -> "Result":
        if proposal is None or not proposal.patch:
            return cls("no_patch", ending.reason, ending.detail)
        is_verified = evidence is not None and evidence.risk == 0 and bool(evidence.fixed)
        status: Literal["verified", "unverified"] = "verified" if is_verified else "unverified"
        return cls(status, ending.reason, ending.detail, proposal.patch, proposal.name, proposal.reflection, evidence)
