"""Cross-examination: finding the ties and doubtful tests that the suite leaves, and putting them to an examiner."""

import random
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from string import ascii_uppercase

from agents.events import Ruled
from agents.roles.context import RoleContext
from agents.roles.examiner import Examiner
from agents.stop import Stopped
from gating.suite.types import Evidence
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

MAX_PATCHES = 6
MAX_OBJECTIONS = 12


@dataclass(frozen=True)
class Contender:
    """Patches with the same code have the same `fingerprint`. `broken` are the original tests that the code breaks."""

    name: str
    fingerprint: str
    evidence: Evidence
    broken: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Dispute:
    """The `patches` that tie for the lowest risk, or whose place depends on the `contested` tests."""

    patches: tuple[Contender, ...]
    contested: frozenset[str]

    @property
    def fingerprints(self) -> frozenset[str]:
        return frozenset(patch.fingerprint for patch in self.patches)


def find_dispute(contenders: Sequence[Contender], upheld: Set[str], compared: Collection[Set[str]]) -> Dispute | None:
    """What an examiner should rule on next. `compared` has the fingerprints of each earlier examination."""
    by_risk = sorted(contenders, key=lambda each: each.evidence.risk)
    distinct = [each for n, each in enumerate(by_risk) if all(each.fingerprint != o.fingerprint for o in by_risk[:n])]
    if not distinct:
        return None
    leaders = [each for each in distinct if each.evidence.risk == distinct[0].evidence.risk]
    objections = {each.name: _objections(each, leaders[0], upheld) for each in distinct}
    contested = (_failed_by_all(contenders) - upheld).union(*objections.values())
    patches = [each for each in distinct if each in leaders or objections[each.name]]
    dispute = Dispute(tuple(patches[:MAX_PATCHES]), frozenset(contested))
    is_open_tie = len(leaders) > 1 and not any(dispute.fingerprints <= earlier for earlier in compared)
    return dispute if is_open_tie or contested else None


def _failed_by_all(contenders: Sequence[Contender]) -> set[str]:
    """The checks that every contender fails. Such a check is as likely to be wrong as the patches are.

    With only one contender, its failing checks count only if it fixes some other check.
    """
    if len(contenders) == 1 and not contenders[0].evidence.fixed:
        return set()
    return set.intersection(*(set(each.evidence.failing) for each in contenders))


def _objections(patch: Contender, leader: Contender, upheld: Set[str]) -> set[str]:
    """The tests that count against `patch`, if they are few, none is upheld, and it fixes as much as `leader`.

    The right fix can change what an old test or a guard asserts, so these tests do not rule a patch out by themselves.
    """
    tests = {*patch.broken, *patch.evidence.failing}.difference(leader.evidence.failing)
    fixes_as_much = len(patch.evidence.fixed) >= len(leader.evidence.fixed)
    return tests if fixes_as_much and len(tests) <= MAX_OBJECTIONS and tests.isdisjoint(upheld) else set()


class TieBreaker:
    """Holds up to `options.examinations` cross-examinations in `workspace`, which must not be the verifier's.

    A ruling only changes the suite. Risk and the strict gate still make the choice, so re-anchor afterwards.
    """

    def __init__(self, context: RoleContext, workspace: Workspace, verifier: SuiteVerifier) -> None:
        self._context, self._workspace, self._verifier = context, workspace, verifier
        self._held = 0
        self._compared: list[frozenset[str]] = []

    def resolve_ties(self, patches: Mapping[str, Patch], round: int = 1) -> None:
        """Examine disputes among `patches` until none is open. Call the verifier's `add_existing_tests` first."""
        while self._held < self._context.options.examinations and (dispute := self._open_dispute(patches)):
            self._held += 1
            if not self._examine(dispute, patches, round):
                return

    def _open_dispute(self, patches: Mapping[str, Patch]) -> Dispute | None:
        runs = {name: self._verifier.run_suite(patch) for name, patch in patches.items() if patch}
        contenders = [
            Contender(n, run.source.fingerprint, run.evidence, run.broken_by_source) for n, run in runs.items()
        ]
        return find_dispute(contenders, self._verifier.suite.upheld, self._compared)

    def _examine(self, dispute: Dispute, patches: Mapping[str, Patch], round: int) -> bool:
        """Returns False if the examiner reached a limit before it ruled. Nothing is then upheld."""
        order = random.Random(f"{self._context.options.seed}/{self._held}/{self._context.task.issue}")
        names = order.sample([each.name for each in dispute.patches], len(dispute.patches))
        unnamed = {letter: patches[name] for letter, name in zip(ascii_uppercase, names, strict=False)}
        agent = f"r{round}-examiner-{self._held}"
        ruling = Examiner(self._context, self._workspace, self._verifier, agent, unnamed, dispute.contested).examine(
            round
        )
        if isinstance(ruling, Stopped):
            return False
        self._compared.append(dispute.fingerprints)
        self._verifier.apply_ruling(ruling.retired, dispute.contested.union(ruling.tests), ruling.reason)
        self._context.log.emit_once(
            Ruled(round=round, proposals=tuple(names), reason=ruling.reason, check=ruling.check, retired=ruling.retired)
        )
        return True
