"""The judge of the `self` gate, which reads two memories and runs nothing."""

from itertools import count

from pydantic import BaseModel

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Done, Tool
from agents.model.messages import Message
from agents.model.protocol import Model
from gating.gates import Judge
from prompts import Prompts

MAX_STEPS = 4


class DecideArgs(BaseModel):
    """Say whether the candidate should replace the kept memory."""

    reason: str = ""
    better: bool


DECIDE: Tool[bool] = Tool("decide", DecideArgs, lambda arguments: Done(arguments.better))


def model_judge(goal: str, model: Model, budget: Budget, log: EventLog, prompts: Prompts) -> Judge:
    """A judge that asks `model`. If the model reaches a limit before it decides, the old memory is kept."""
    numbers = count(1)

    def judge(kept: str, candidate: str) -> bool:
        brief = prompts.render("judge", goal=goal, kept=kept, candidate=candidate)
        agent = Agent(f"judge-{next(numbers)}", model, [DECIDE], budget, log, prompts, MAX_STEPS)
        return agent.run_to_stop([Message("user", brief)]) is True

    return judge
