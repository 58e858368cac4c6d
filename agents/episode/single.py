"""`--mode single`: the same-model baseline, with one worker and no plan, checks or gate."""

from dataclasses import dataclass, replace

from agents.episode.resources import EpisodeResources
from agents.episode.status import result_of
from agents.events import Proposed
from agents.roles.context import RoleContext
from agents.roles.worker import work_alone
from agents.stop import Stop, Stopped
from agents.task import Result
from gating.memory import Proposal


@dataclass
class SingleEpisode:
    context: RoleContext
    resources: EpisodeResources
    _proposal: Proposal | None = None

    def play(self) -> Stop:
        result = work_alone(self.context, self.resources.open_workspace())
        self._proposal = result.proposal
        result.raise_if_interrupted()
        self.context.log.emit_once(Proposed(proposal=result.proposal))
        if result.stopped:
            raise result.stopped
        return Stop.SUBMITTED

    def result(self, ending: Stopped) -> Result:
        return replace(result_of(ending, self._proposal), rounds=1)
