"""What a resumed episode takes from the log of the interrupted attempt. Conversations resume in `loop/replay.py`."""

from agents.event_log import EventLog
from agents.events import Closed, Planned, Proposed
from agents.roles.context import RoleContext
from agents.stop import Stop
from gating.memory import Proposal


def recorded_proposal(log: EventLog, name: str) -> Proposal | None:
    return next((event.proposal for event in log.recorded(Proposed)[::-1] if event.proposal.name == name), None)


def sandbox_died_before(log: EventLog, agent: str) -> bool:
    return any(event.agent == agent and event.stop is Stop.SANDBOX_ERROR for event in log.recorded(Closed))


def check_budget(context: RoleContext, round: int) -> None:
    """Raise Stopped if the budget is spent at the end of `round`.

    The check is skipped if the log has a later round: a resumed episode is charged up front for all its earlier calls,
    and must still replay those rounds.
    """
    if all(planned.round <= round for planned in context.log.recorded(Planned)):
        context.budget.check()
