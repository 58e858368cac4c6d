"""The six JSON formats that providers speak, as far as srma must know them. litellm does the rest of the translation.

srma knows where a model's turn is in a response and in a request, why the model stopped, and how to ask for a stream.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from agents.model import streams
from agents.model.messages import Json


@dataclass(frozen=True)
class WireFormat:
    """A turn is a list of items, because the Responses format spreads one turn over several."""

    name: str
    path: str
    """A pattern for the end of a request's path."""
    read_turn: Callable[[Json], list[Json]]
    read_stop_reason: Callable[[Json], Any]
    assemble: Callable[[Sequence[Json]], Json | None]
    conversation_field: str = "messages"
    calls_have_ids: bool = True
    default_fields: Json = field(default_factory=dict)
    stream_fields: Json = field(default_factory=dict)
    stream_paths: dict[str, str] = field(default_factory=dict)
    """What to replace in the address to ask for a stream."""
    stream_query: dict[str, str] = field(default_factory=dict)

    def with_turns(self, body: Json, turns: Sequence[Json]) -> Json:
        """`body` with each of the model's turns as it came. `turns` has `{format name: turn}` or `{}` for each."""
        runs = [(is_model, list(run)) for is_model, run in groupby(body[self.conversation_field], _is_from_model)]
        if sum(is_model for is_model, _ in runs) != len(turns):
            return body
        remaining, made_up = iter(turns), set[str | int]()
        items: list[Json] = []
        for is_model, run in runs:
            if is_model and (native := next(remaining).get(self.name)):
                made_up = _ids(run) - _ids(native)
                # An id that litellm has changed or made up is in the call's answer too, and the two must match.
                items += run if made_up and self.calls_have_ids else native
            elif is_model:
                made_up = set()
                items += run
            else:
                items += _without_ids(run, made_up) if made_up and not self.calls_have_ids else run
        return body | {self.conversation_field: items}


def _ids(items: list[Json]) -> set[str | int]:
    return set(values_under(items, "id", "call_id", "toolUseId"))


def _without_ids(value: Any, ids: set[str | int]) -> Any:
    if isinstance(value, dict):
        return {key: _without_ids(item, ids) for key, item in value.items() if key != "id" or str(item) not in ids}
    return [_without_ids(item, ids) for item in value] if isinstance(value, list) else value


def values_under(body: Any, *keys: str) -> Iterator[str | int]:
    """The strings and numbers under `keys`, at any depth."""
    for key, value in body.items() if isinstance(body, dict) else enumerate(body) if isinstance(body, list) else ():
        if key in keys and isinstance(value, str | int):
            yield value
        yield from values_under(value, *keys)


def _is_from_model(item: Json) -> bool:
    return item.get("role") in ("assistant", "model") or item.get("type") in ("reasoning", "function_call")


def _at(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None if a step is missing."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _without_nulls(item: Json | None) -> Json:
    return {key: value for key, value in (item or {}).items() if value is not None}


def _without_blank_text(blocks: list[Json] | None) -> list[Json]:
    """Providers sometimes write a blank text block, and refuse to take it back."""
    return [block for block in blocks or () if block.keys() - {"type", "text"} or block.get("text", "-").strip()]


def _chat_turn(body: Json) -> list[Json]:
    """Without empty lists, because OpenAI's format refuses `"tool_calls": []` in a request."""
    message = _without_nulls(_at(body, "choices", 0, "message"))
    return [{"role": "assistant", "content": None} | {key: value for key, value in message.items() if value != []}]


def _chat_stop_reason(body: Json) -> Any:
    return "refusal" if _at(body, "choices", 0, "message", "refusal") else _at(body, "choices", 0, "finish_reason")


def _responses_stop_reason(body: Json) -> Any:
    parts = (part for item in body.get("output") or () for part in item.get("content") or ())
    return "refusal" if any(p.get("type") == "refusal" for p in parts) else _at(body, "incomplete_details", "reason")


def _gemini_stop_reason(body: Json) -> Any:
    return "refusal" if _at(body, "promptFeedback", "blockReason") else _at(body, "candidates", 0, "finishReason")


def _turn_of(role: str, parts_field: str, *path: str | int) -> Callable[[Json], list[Json]]:
    return lambda body: [{"role": role, parts_field: _without_blank_text(_at(body, *path, parts_field))}]


FORMATS = (
    WireFormat(
        "chat",
        "/chat/completions",
        _chat_turn,
        _chat_stop_reason,
        streams.assemble_chat,
        stream_fields={"stream": True, "stream_options": {"include_usage": True}},
    ),
    WireFormat(
        "responses",
        "/responses",
        lambda body: [_without_nulls(item) for item in body.get("output") or ()],
        _responses_stop_reason,
        streams.assemble_responses,
        conversation_field="input",
        # By default OpenAI stores the user's code for 30 days. With nothing stored, reasoning must travel encrypted.
        default_fields={"store": False, "include": ["reasoning.encrypted_content"]},
        stream_fields={"stream": True},
    ),
    WireFormat(
        "anthropic",
        "/messages|/anthropic/models/.*:rawPredict",
        _turn_of("assistant", "content"),
        lambda body: body.get("stop_reason"),
        streams.assemble_anthropic,
        stream_fields={"stream": True},
        stream_paths={":rawPredict": ":streamRawPredict"},
    ),
    WireFormat(
        "gemini",
        ":generateContent",
        _turn_of("model", "parts", "candidates", 0, "content"),
        _gemini_stop_reason,
        streams.assemble_gemini,
        conversation_field="contents",
        calls_have_ids=False,
        stream_paths={":generateContent": ":streamGenerateContent"},
        stream_query={"alt": "sse"},
    ),
    WireFormat(
        "converse",
        "/converse",
        _turn_of("assistant", "content", "output", "message"),
        lambda body: body.get("stopReason"),
        streams.assemble_converse,
        stream_paths={"/converse": "/converse-stream"},
    ),
    WireFormat(
        "ollama",
        "/api/chat",
        lambda body: [_without_nulls(body.get("message"))],
        lambda body: body.get("done_reason"),
        streams.assemble_ollama,
        calls_have_ids=False,
        default_fields={"truncate": False, "shift": False},  # Else Ollama cuts a long conversation without a word.
        stream_fields={"stream": True},
    ),
)


def format_of(path: str) -> WireFormat | None:
    return next((format for format in FORMATS if re.search(f"({format.path})$", path)), None)
