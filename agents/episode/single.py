"""`--mode single`: the same-model baseline, with one worker and no plan, checks or gate."""

from dataclasses import dataclass, replace

from agents.episode.resources import EpisodeResources
from agents.events import Proposed
from agents.roles.context import RoleContext
from agents.roles.worker import work_alone
from agents.stop import Stop, Stopped
from agents.task import Result
from gating.memory import Proposal


@dataclass
class SingleEpisode:
    context: RoleContext
    scope: EpisodeResources
    _proposal: Proposal | None = None

    def play(self) -> Stop:
        handover = work_alone(self.context, self.scope.open_workspace())
        self._proposal = handover.proposal
        handover.raise_if_cut_short()
        self.context.log.emit_once(Proposed(proposal=handover.proposal))
        if handover.stopped:
            raise handover.stopped
        return Stop.SUBMITTED

    def result(self, ending: Stopped) -> Result:
        return replace(Result.of(ending, self._proposal), rounds=1)
