"""The workboard under its gate, and the best of all the proposals that have come before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.event_log import EventLog
from agents.events import Anchored, Gated
from agents.options import EpisodeOptions
from agents.roles.worker import Attempt
from gating.ascent import Ascent, Gate
from gating.memory import Proposal, Workboard
from gating.suite.tie_break import risks_among
from gating.suite.types import Evidence
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch


@dataclass(frozen=True)
class Scored:
    proposal: Proposal
    evidence: Evidence


class ProposalSelector:
    """`committed` is the proposal on the workboard. `best` is the one to submit, which is never an empty one.

    Only a grounded gate may lean on risk to order proposals or to pick the best. Under any other, that would ground
    the ablation after all.
    """

    def __init__(self, verifier: SuiteVerifier, gate: Gate, options: EpisodeOptions, log: EventLog) -> None:
        self._verifier, self._log = verifier, log
        self._grounded = options.gate in ("grounded", "grounded-fixed")
        self._ascent: Ascent[Workboard, Patch] = Ascent(Workboard(), lambda board: board.patch, verifier, gate)
        self._seen: list[Proposal] = []
        self.committed: Proposal | None = None
        self.best: Scored | None = None

    @property
    def workboard(self) -> Workboard:
        return self._ascent.committed.memory

    @property
    def risk(self) -> float:
        return self._ascent.committed.verdict.risk

    @property
    def diagnostic(self) -> str:
        return self._ascent.committed.verdict.diagnostic

    @property
    def is_settled(self) -> bool:
        return self.best is not None and self.best.evidence.risk == 0

    def contenders(self, proposals: Sequence[Proposal]) -> dict[str, Patch]:
        """What an examiner may have to tell apart: these proposals and the best so far."""
        holder = [self.best.proposal] if self.best else []
        return {proposal.name: proposal.patch for proposal in [*holder, *proposals]}

    def reanchor(self, round: int) -> float:
        """Score the committed state on today's suite, since checks, rulings and newly touched files all change it."""
        risk = self._ascent.reanchor()
        self._log.emit_once(Anchored(round=round, risk=risk))
        return risk

    def gate(self, proposals: Sequence[Proposal], round: int) -> list[Attempt]:
        """Take `proposals` one at a time against the committed state."""
        self._seen += proposals
        attempts = [self._step(proposal, round) for proposal in self._in_order(proposals)]
        # An empty proposal can be committed, when it undoes harm, but submitting nothing never resolves an issue.
        holder = [self.committed] if self.committed else []
        others = self._in_order(self._seen) if self._grounded else self._seen[::-1]
        if candidates := [proposal for proposal in [*holder, *others] if proposal.patch]:
            best = min(candidates, key=self._risk) if self._grounded else candidates[0]
            self.best = Scored(best, self._verifier.verify(best.patch))
        return attempts

    def _step(self, proposal: Proposal, round: int) -> Attempt:
        diagnostic = self._verifier.explain(proposal.patch, self.workboard.patch)
        decision = self._ascent.step(lambda committed: committed.memory.with_proposal(proposal))
        if decision.committed:
            self.committed = proposal
        self._log.emit_once(
            Gated(
                round=round,
                proposal=proposal.name,
                decision=decision,
                evidence=self._verifier.verify(proposal.patch),
                workboard=self.workboard if decision.committed else None,
            )
        )
        return Attempt(proposal, decision.committed, diagnostic)

    def _in_order(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Lowest risk first, since the first of equals is the one committed.

        Among equals it is precedence, and then how the patches behave beside one another. Size never counts.
        """
        if not self._grounded:
            return list(proposals)
        observe = self._verifier.observe
        risks = risks_among(observe(Patch()), [observe(proposal.patch) for proposal in self._seen], examined=True)
        among_peers = dict(zip(self._seen, risks, strict=True))
        return sorted(proposals, key=lambda each: (self._risk(each), each.precedence, among_peers[each]))

    def _risk(self, proposal: Proposal) -> float:
        return self._verifier.verify(proposal.patch).risk
