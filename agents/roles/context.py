"""What all the roles of one episode share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Tool, bash
from agents.model.messages import Message
from agents.model.protocol import Models, Role, ToolSpec
from agents.options import EpisodeOptions
from agents.stop import Stopped
from agents.task import Task
from gating.suite.edits.layout import SuiteLayout
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace
from prompts import Prompts

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class RoleContext:
    """Every later conversation starts with the same issue and scout's `findings`, so the provider can cache them.

    A model that is cheaper for a cached opening is offered the `shared_tools`. Any other sees only its role's tools.
    """

    task: Task
    options: EpisodeOptions
    models: Models
    budget: Budget
    log: EventLog
    prompts: Prompts
    findings: str = ""
    layout: SuiteLayout = field(default_factory=SuiteLayout)
    shared_tools: tuple[ToolSpec, ...] = ()
    format_patch: Callable[[Patch], Patch] = lambda patch: patch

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
        guidance = self.prompts.render("guidance", task=self.task)
        opening = [
            Message("system", self.prompts.render("system")),
            Message("user", f"{context}\n\n{guidance}".rstrip(), images=self.task.images),
            Message("user", brief),
        ]
        shell = bash(workspace.sandbox, self.options.command_timeout, self.prompts, self.budget)
        model = self.models(role, number)
        offered = self.shared_tools if self.shared_tools and model.discounts_shared_prefix else ()
        agent = Agent(name, model, [shell, *tools], self.budget, self.log, self.prompts, max_steps, offered)
        return agent.run_to_stop(opening)
