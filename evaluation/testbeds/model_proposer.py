"""Lets a model propose a testbed's memory updates, and judge them for the `self` gate."""

from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Done, Tool
from agents.model.messages import Message
from agents.model.protocol import Models
from agents.roles.judge import model_judge
from agents.stop import Stopped
from gating.gates import Judge
from prompts import Prompts

MAX_STEPS = 3

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass
class ModelProposer:
    """Serves one trial. Proposing and judging draw on the same `budget`, so no arm can spend more than another."""

    models: Models
    budget: Budget
    log: EventLog
    prompts: Prompts
    asked: int = 0
    missed: int = 0

    def ask(self, template: str, form: type[Answer], **values: object) -> Answer | None:
        """The model's answer, or None if no valid one came within the limits. Raises Stopped if the provider fails."""
        self.asked += 1
        tools: list[Tool[Answer]] = [Tool("propose", form, Done)]
        agent = Agent(
            f"proposer-{self.asked}", self.models("worker"), tools, self.budget, self.log, self.prompts, MAX_STEPS
        )
        answer = agent.run_to_stop([Message("user", self.prompts.render(f"testbeds/{template}", **values))])
        if isinstance(answer, Stopped):
            self.missed += 1
            return None
        return answer

    def judge(self, goal: str) -> Judge:
        """`goal` names the template that states what the memory is for."""
        text = self.prompts.render(f"testbeds/{goal}")
        return model_judge(text, self.models("examiner"), self.budget, self.log, self.prompts)
