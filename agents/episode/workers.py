"""The workers of an episode, side by side, and the merging of their parts."""

from concurrent.futures import Future
from dataclasses import dataclass

from agents.episode.resources import EpisodeResources
from agents.events import Closed, Proposed
from agents.roles.context import RoleContext
from agents.roles.worker import Assignment, Feedback, work
from agents.stop import Stop
from gating.memory import Proposal, Workboard
from gating.plan import Plan
from gating.workspace.patch import Patch, PatchError
from gating.workspace.sandbox import SandboxError
from gating.workspace.workspace import Workspace


@dataclass(frozen=True)
class Work:
    """A round's proposals, and those among them that attempt the whole fix. A `conflict` kept a split's parts apart."""

    proposals: list[Proposal]
    whole_fixes: list[Proposal]
    conflict: str = ""


class WorkerPool:
    def __init__(self, scope: EpisodeResources, size: int) -> None:
        self._scope, self._numbers = scope, range(1, size + 1)
        self._workspaces: dict[int, Future[Workspace]] = {}
        self._drafts: list[Proposal] = []

    def open_workspaces(self) -> None:
        """Start the workers' sandboxes in the background."""
        self._workspaces = {number: self._scope.start(self._scope.open_workspace) for number in self._numbers}

    def work(self, context: RoleContext, round: int, plan: Plan, workboard: Workboard, feedback: Feedback) -> Work:
        assignments = [Assignment(number, round, plan, workboard, feedback) for number in self._numbers]
        proposals = self._scope.gather([self._scope.start(self._turn, context, each) for each in assignments])
        parts = [proposal for proposal in proposals if proposal.patch.text != workboard.patch.text]
        if plan.kind == "rivals" or len(parts) < 2:
            return Work(proposals, proposals)
        try:
            merged = self._merge(parts, workboard.patch)
        except PatchError as conflict:
            return Work(proposals, [], str(conflict))
        context.log.emit_once(Proposed(proposal=merged))
        return Work([*proposals, merged], [merged])

    def best_draft(self) -> Proposal | None:
        """What to hand over if the episode ends before anything was verified."""
        return min((draft for draft in self._drafts if draft.patch), key=lambda draft: draft.precedence, default=None)

    def _turn(self, context: RoleContext, assignment: Assignment) -> Proposal:
        recorded = {event.proposal.name: event.proposal for event in context.log.recorded(Proposed)}
        if proposal := recorded.get(assignment.name):
            self._drafts.append(proposal)
            return proposal
        try:
            handover = work(context, self._workspaces[assignment.number].result(), assignment)
        except SandboxError:
            context.budget.check_cancelled()
            if not _died_before(assignment.name, context):
                raise
            # Twice is the worker's own doing, and every resume would replay it. It forfeits the round.
            self._workspaces[assignment.number] = self._scope.start(self._scope.open_workspace)
            proposal = Proposal(assignment.name, assignment.round, assignment.workboard.patch, "", submitted=False)
        else:
            self._drafts.append(proposal := handover.proposal)
            handover.raise_if_cut_short()
        context.log.emit(Proposed(proposal=proposal))
        return proposal

    def _merge(self, parts: list[Proposal], start: Patch) -> Proposal:
        patch, round = parts[0].patch, parts[0].round
        for part in parts[1:]:
            patch = self._workspaces[1].result().merge(start, patch, part.patch)
        merged = Proposal(f"r{round}-merged", round, patch, "\n".join(p.reflection for p in parts), is_merge=True)
        self._drafts.append(merged)
        return merged


def _died_before(agent: str, context: RoleContext) -> bool:
    return any(event.agent == agent and event.stop is Stop.SANDBOX_ERROR for event in context.log.recorded(Closed))
