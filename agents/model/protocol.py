"""What the rest of srma needs from a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from agents.budget import Budget
from agents.model.messages import Message, Reply


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


OnWait = Callable[[float, str], None]
"""Told the seconds and the reason before each wait for a provider."""


class Model(Protocol):
    def reply(self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget, on_wait: OnWait) -> Reply:
        """Check `budget`, get the next assistant message, and charge `budget` for it. Safe to call from many threads.

        Raises Stopped if the budget is spent or cancelled, or if the provider will not answer. The reason is
        CONTEXT_OVERFLOW where fewer messages might do.
        """
        ...


Role = Literal["orchestrator", "worker", "check", "examiner"]


class Models(Protocol):
    def __call__(self, role: Role, number: int = 1) -> Model:
        """The model for a role. Workers are numbered from 1, and each may have a different model."""
        ...
