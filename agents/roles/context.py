"""What all the roles of one episode share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Tool, bash
from agents.model.messages import Message
from agents.model.protocol import Models, Role
from agents.options import EpisodeOptions
from agents.stop import Stopped
from agents.task import Task
from gating.suite.layout import SuiteLayout
from gating.workspace.workspace import Workspace
from prompts import Prompts

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class RoleContext:
    """Every later conversation starts with the same issue and scout's `findings`, so the provider can cache them."""

    task: Task
    options: EpisodeOptions
    models: Models
    budget: Budget
    log: EventLog
    prompts: Prompts
    findings: str = ""
    layout: SuiteLayout = field(default_factory=SuiteLayout)

    def run_agent(
        self,
        name: str,
        role: Role,
        workspace: Workspace,
        brief: str,
        tools: Sequence[Tool[Answer]],
        max_steps: int = 0,
        number: int = 1,
    ) -> Answer | Stopped:
        """Run one conversation with a shell in `workspace`, until one of `tools` ends it.

        `number` is a worker's number, which chooses its model. `Agent.run_to_stop` says what is returned and raised.
        """
        context = self.prompts.render("context", issue=self.task.issue, findings=self.findings)
        opening = [
            Message("system", self.prompts.render("system")),
            Message("user", context, images=self.task.images),
            Message("user", brief),
        ]
        shell = bash(workspace.sandbox, self.options.command_timeout, self.prompts, self.budget)
        model = self.models(role, number)
        agent = Agent(name, model, [shell, *tools], self.budget, self.log, self.prompts, max_steps)
        return agent.run_to_stop(opening)
