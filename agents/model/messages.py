"""What is said to a model, what it says back, and what that used."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is the JSON text as the model wrote it, valid or not."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Message:
    """One turn. A tool's answer names its `call_id`. `extra` holds what must go back to the provider unchanged."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    extra: Json = field(default_factory=dict)
    images: tuple[str, ...] = ()
    """Pictures that go before a user's text, as `data:` URLs."""

    @property
    def size(self) -> int:
        """The characters that take up room in a model's context."""
        reasoning = self.extra.get("reasoning_content") or ""
        return len(self.content) + len(reasoning) + sum(len(call.arguments) for call in self.calls)


@dataclass(frozen=True)
class Usage:
    """`cached_tokens` are a part of `prompt_tokens`. `cost` is in US dollars, and None once any price was unknown.

    For `estimated_calls` of the `calls`, the provider reported no tokens, so they were estimated from the text.
    """

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0
    estimated_calls: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.cached_tokens + other.cached_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.estimated_calls + other.estimated_calls,
        )


@dataclass(frozen=True)
class Reply:
    """A `discarded` reply was paid for but is no part of the conversation: it was refused, broken or given up."""

    message: Message
    usage: Usage
    cut_off: bool = False
    discarded: bool = False
