"""Our messages as the chat-completion JSON that litellm takes for every provider, and its answer as our reply."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from agents.model.messages import Message, Reply, ToolCall, Usage
from agents.model.price import Price
from agents.model.protocol import ToolSpec

Json = dict[str, Any]

_REASONING = ("reasoning_content", "thinking_blocks", "reasoning_items", "reasoning_details")
"""Providers refuse a turn, or reason worse, unless these come back as they were sent."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_SILENCE = "..."  # Anthropic and Moonshot refuse an empty message, even one that they wrote.


def encodable(text: str) -> str:
    """`text` without lone surrogates, which JSON can spell but UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def write_tools(tools: Sequence[ToolSpec]) -> list[Json]:
    return [{"type": "function", "function": vars(tool).copy()} for tool in tools]


def write_messages(messages: Sequence[Message], *, mark_cache: bool) -> list[Json]:
    """User messages in a row become one, since some chat templates insist that roles alternate.

    With `mark_cache` there are at most two marks, neither on an assistant's turn: on the first user message, where
    the opening that conversations share ends, and on the newest message.
    """
    first_user = next((index for index, message in enumerate(messages) if message.role == "user"), None)
    marked = {first_user, len(messages) - 1} if mark_cache else set()
    written: list[Json] = []
    for role, run in groupby(enumerate(messages), key=lambda pair: pair[1].role):
        if role == "user":
            written.append(_write_user([(message.content, index in marked) for index, message in run], mark_cache))
        else:
            written += [_write_other(message, index in marked) for index, message in run]
    return written


def _write_user(parts: list[tuple[str, bool]], as_blocks: bool) -> Json:
    if as_blocks:
        blocks = [{"type": "text", "text": text or _SILENCE, **_mark(marked)} for text, marked in parts]
        return {"role": "user", "content": blocks}
    return {"role": "user", "content": "\n\n".join(text for text, _ in parts) or _SILENCE}


def _write_other(message: Message, marked: bool) -> Json:
    written: Json = {"role": message.role, "content": message.content if message.content.strip() else _SILENCE}
    if message.role == "tool":
        return written | {"tool_call_id": message.call_id} | _mark(marked)
    if message.calls:
        written["tool_calls"] = [_write_call(call) for call in message.calls]
        written["content"] = message.content if message.content.strip() else None
    return written | message.extra


def _mark(wanted: bool) -> Json:
    return {"cache_control": {"type": "ephemeral"}} if wanted else {}


def _write_call(call: ToolCall) -> Json:
    """A malformed call goes back well-formed, or the provider would refuse the very turn that explains the fault."""
    name = _NOT_IN_A_NAME.sub("_", call.name)[:64] or "_"
    arguments = call.arguments if _is_object(call.arguments) else "{}"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def read_reply(response: Any, price: Price | None) -> Reply:
    """A litellm response as plain data that any log can hold."""
    usage = _read_usage(response, price)
    if not response.choices:
        return Reply(Message("assistant", ""), usage)
    choice = response.choices[0]
    said = json.loads(encodable(json.dumps(choice.message.model_dump(warnings=False), ensure_ascii=False, default=str)))
    fields = (said.get("provider_specific_fields") or {}) | {
        key: value for key, value in said.items() if value is not None
    }
    extra = {key: fields[key] for key in _REASONING if fields.get(key) not in (None, [])}
    message = Message("assistant", said.get("content") or "", tuple(_read_calls(said)), extra=extra)
    return Reply(message, usage, cut_off=choice.finish_reason == "length")


def _read_calls(said: Json) -> Iterator[ToolCall]:
    """Each call gets an id of its own, which some local servers leave out or repeat."""
    seen: set[str] = set()
    for call in said.get("tool_calls") or ():
        given, function = call.get("id"), call.get("function") or {}
        call_id = given if given and given not in seen else f"call_{uuid.uuid4().hex[:12]}"
        seen.add(call_id)
        yield ToolCall(call_id, function.get("name") or "", function.get("arguments") or "")


def _read_usage(response: Any, price: Price | None) -> Usage:
    counted = getattr(response, "usage", None)
    usage = Usage(
        calls=1,
        prompt_tokens=getattr(counted, "prompt_tokens", 0) or 0,
        cached_tokens=getattr(getattr(counted, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
        completion_tokens=getattr(counted, "completion_tokens", 0) or 0,
    )
    # litellm says 0 for some models that it has no price for.
    return replace(usage, cost=price.of(usage) if price else response._hidden_params.get("response_cost") or None)
