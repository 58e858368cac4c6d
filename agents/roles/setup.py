"""The set-up agent finds a recipe under which the tests run. It is online, so it is never shown the issue."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Done, Tool, bash
from agents.model.messages import Message
from agents.model.protocol import Model
from gating.workspace.sandbox import Sandbox
from prompts import Prompts

COMMAND_TIMEOUT = 900


class RecipeArgs(BaseModel):
    """Have your recipe built in a new container and its tests tried. If they run, you are done."""

    install: list[str] = Field(description="Commands, each run in a fresh bash at the repository's root.")
    test_command: str | None = Field(None, description="Runs the tests, with no network. Leave out for plain pytest.")
    env: list[str] = Field([], description="NAME=VALUE for all commands, such as PATH=/opt/venv/bin:$PATH.")
    base_image: str | None = Field(None, description="Another official Docker image, such as node:22.")


class GiveUpArgs(BaseModel):
    """Stop, because no recipe can make the tests run here."""

    reason: str


@dataclass(frozen=True)
class RecipeFailure:
    """Why a `recipe`, given as TOML, did not work."""

    summary: str
    recipe: str = ""
    output: str = ""


TryRecipe = Callable[[dict[str, object]], RecipeFailure | None]
"""Builds the recipe that has these keys, and checks that tests run in it. Returns None if they do."""


def set_up(
    failure: RecipeFailure,
    try_recipe: TryRecipe,
    sandbox: Sandbox,
    model: Model,
    budget: Budget,
    log: EventLog,
    prompts: Prompts,
    max_steps: int,
) -> None:
    """Work in `sandbox` until a recipe passes `try_recipe` or the agent gives up. Raises Stopped or SandboxError."""

    def submit(recipe: RecipeArgs) -> str | Done[None]:
        variables = {name: value for name, _, value in (entry.partition("=") for entry in recipe.env)}
        keys = {key: value for key, value in recipe.model_dump().items() if value not in (None, "")}
        refusal = try_recipe(keys | {"env": variables})
        return prompts.render("setup_failure", failure=refusal) if refusal else Done(None)

    tools: list[Tool[None]] = [
        bash(sandbox, COMMAND_TIMEOUT, prompts),
        Tool("submit_recipe", RecipeArgs, submit),
        Tool("give_up", GiveUpArgs, lambda arguments: Done(None)),
    ]
    opening = [
        Message("system", prompts.render("setup")),
        Message("user", prompts.render("setup_failure", failure=failure)),
    ]
    Agent("setup", model, tools, budget, log, prompts, max_steps).run(opening)
