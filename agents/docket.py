"""The checks of an episode, on record."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from agents.event_log import EventLog
from agents.events import Vetted
from gating.memory import Proposal
from gating.suite.types import Check, Vetting
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace


class Docket:
    """Admits checks to the verifier's suite, logs their vetting, and remembers which tests came from which.

    `retired` gives the reason for each test that a ruling took out.
    """

    def __init__(self, verifier: SuiteVerifier, log: EventLog) -> None:
        self.verifier = verifier
        self._log = log
        self._entries: dict[str, tuple[Check, Vetting]] = {}
        self.retired: dict[str, str] = {}

    def admit(self, check: Check) -> Vetting:
        """Vet `check` and add what survives. It replaces an earlier check of the same name."""
        vetting = self.verifier.admit(check)
        self._entries[check.name] = (check, vetting)
        self._log.emit_once(Vetted(check=check, vetting=vetting))
        return vetting

    def retire(self, tests: Iterable[str], reason: str) -> tuple[str, ...]:
        retired = tuple(self.verifier.retire(tests))
        self.retired |= dict.fromkeys(retired, reason)
        return retired

    def checks_failed_by(self, proposals: Iterable[Proposal]) -> list[Check]:
        return self.checks_with({test for each in proposals for test in self.verifier.verify(each.patch).failing})

    def checks_with(self, tests: set[str]) -> list[Check]:
        """The checks that hold any of `tests`."""
        return [check for check, vetting in self._entries.values() if tests & {*vetting.reproduces, *vetting.guards}]

    def attach_to(self, patch: Patch, workspace: Workspace) -> Patch:
        """`patch` with the checks that can go into a repository: test changes with no test dropped, retired or failing.

        A check that conflicts with the patch's own test changes is left out.
        """
        evidence = self.verifier.verify(patch)
        passing = {*evidence.fixed, *evidence.held}
        attached = patch
        for check, vetting in self._entries.values():
            if check.kind == "patch" and not vetting.problems and passing >= {*vetting.reproduces, *vetting.guards}:
                with suppress(PatchError):
                    attached = workspace.merge(Patch(), attached, workspace.adopt(check.content))
        return replace(attached, dropped=patch.dropped)
