"""Cross-examination: deciding which disputes the tests leave open, and putting them to an examiner."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from agents.docket import Docket
from agents.events import Ruled
from agents.roles.context import RoleContext
from agents.roles.examiner import Examiner
from agents.stop import Stopped
from gating.suite.types import Evidence
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

MAX_PATCHES = 6
MAX_OBJECTIONS = 12


@dataclass(frozen=True)
class Dispute:
    """Names of patches that tie for the lowest risk, or whose standing hangs on the `contested` tests."""

    parties: tuple[str, ...]
    contested: frozenset[str]


class TieBreaker:
    """Holds up to `options.examinations` cross-examinations in `workspace`, which must not be the verifier's.

    A ruling only changes the suite. Risk and the strict gate still make the choice, so re-anchor after `settle`.
    """

    def __init__(self, context: RoleContext, workspace: Workspace, docket: Docket) -> None:
        self._context, self._workspace, self._docket, self._verifier = context, workspace, docket, docket.verifier
        self._held = 0
        self._compared: list[set[str]] = []
        self._upheld: set[str] = set()

    def settle(self, patches: Mapping[str, Patch], round: int = 1) -> None:
        """Examine disputes among `patches`, by name, until none is open. The suite must already cover them."""
        while self._held < self._context.options.examinations and (dispute := self._open_dispute(patches)):
            self._held += 1
            if not self._hear(dispute, patches, round):
                return

    def _open_dispute(self, patches: Mapping[str, Patch]) -> Dispute | None:
        distinct = {self._verifier.fingerprint(patch): name for name, patch in reversed(list(patches.items())) if patch}
        verdicts = {name: self._verifier.verify(patch) for name, patch in patches.items() if name in distinct.values()}
        if not verdicts:
            return None
        lowest = min(verdict.risk for verdict in verdicts.values())
        leaders = [name for name, verdict in verdicts.items() if verdict.risk == lowest]
        objections = {name: self._objections(verdict, verdicts[leaders[0]]) for name, verdict in verdicts.items()}
        challengers = [name for name, tests in objections.items() if tests]
        contested = self._suspects(list(filter(None, patches.values()))).union(*objections.values())
        parties = tuple(dict.fromkeys(leaders + challengers))[:MAX_PATCHES]
        prints = self._fingerprints(parties, patches)
        first, *others = (self._verifier.observe(patches[name]).change for name in leaders)
        tied = not all(map(first.has_the_same_code_as, others)) and not any(prints <= seen for seen in self._compared)
        return Dispute(parties, frozenset(contested)) if tied or contested else None

    def _suspects(self, patches: list[Patch]) -> set[str]:
        """When independent patches all fail the same check, the check is as likely to be wrong as they are.

        A lone patch casts that doubt only if it fixes something else.
        """
        verdicts = [self._verifier.verify(patch) for patch in patches]
        if len(verdicts) == 1 and not verdicts[0].fixed:
            return set()
        return set.intersection(*(set(verdict.failing) for verdict in verdicts)) - self._upheld

    def _objections(self, verdict: Evidence, leader: Evidence) -> set[str]:
        """The few tests that alone stand against a patch which fixes as much as the leader, unless one was upheld.

        They are strong evidence but no veto: the right fix can change what an old test or a guard asserts.
        """
        tests = {*verdict.broken, *verdict.failing}.difference(leader.failing)
        in_the_race = len(verdict.fixed) >= len(leader.fixed) and len(tests) <= MAX_OBJECTIONS
        return tests if in_the_race and not tests & self._upheld else set()

    def _hear(self, dispute: Dispute, patches: Mapping[str, Patch], round: int) -> bool:
        """Whether the examiner came to a ruling. One that reaches a limit first upholds nothing."""
        order = random.Random(f"{self._context.options.seed}/{self._held}/{self._context.task.issue}")
        parties = order.sample(dispute.parties, len(dispute.parties))
        unnamed = {
            letter: self._workspace.adopt(patches[name].text, "source")
            for letter, name in zip(ascii_uppercase, parties, strict=False)
        }
        name = f"r{round}-examiner-{self._held}"
        ruling = Examiner(self._context, self._workspace, self._docket, name, unnamed, dispute.contested).examine(round)
        if isinstance(ruling, Stopped):
            return False
        self._compared.append(self._fingerprints(dispute.parties, patches))
        self._upheld |= dispute.contested.union(ruling.tests).difference(ruling.retired)
        self._context.log.emit_once(
            Ruled(
                round=round, proposals=tuple(parties), reason=ruling.reason, check=ruling.check, retired=ruling.retired
            )
        )
        return True

    def _fingerprints(self, names: tuple[str, ...], patches: Mapping[str, Patch]) -> set[str]:
        return {self._verifier.fingerprint(patches[name]) for name in names}
