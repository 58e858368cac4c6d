"""Our messages as the chat-completion JSON that litellm takes for every provider, and its answer as our message.

The `extra` of a model's message holds `model`, the name of its author, and `reasoning_content` for people to read.
It also holds the turn itself as the provider wrote it, under `native`. A turn that the provider would not take back
has litellm's fields in place of `native`, and so has a turn from a run folder of release 0.1.
"""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from agents.model.messages import Json, Message, ToolCall, Usage
from agents.model.protocol import ToolSpec
from agents.model.wire_formats import WireFormat

_OUR_FIELDS = ("model", "native", "replaces")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_PLACEHOLDER = "..."  # Anthropic and Moonshot refuse an empty message, even one that they wrote.


def encodable(text: str) -> str:
    """`text` without lone surrogates, which JSON can spell but UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def write_tools(tools: Sequence[ToolSpec]) -> list[Json]:
    return [{"type": "function", "function": vars(tool).copy()} for tool in tools]


def write_messages(messages: Sequence[Message], *, mark_cache: bool) -> list[Json]:
    """User messages in a row become one, since some chat templates insist that roles alternate.

    `mark_cache` sets at most two cache marks, never on an assistant's turn. One is on the first user message, which
    ends the opening that conversations share. The other is on the newest message.
    """
    first_user = next((index for index, message in enumerate(messages) if message.role == "user"), None)
    marked = {first_user, len(messages) - 1} if mark_cache else set()
    written: list[Json] = []
    for role, run in groupby(enumerate(messages), key=lambda pair: pair[1].role):
        if role == "user":
            written.append(_write_user([(message, index in marked) for index, message in run], mark_cache))
        else:
            written += [_write_other(message, index in marked) for index, message in run]
    return written


def _write_user(parts: list[tuple[Message, bool]], as_blocks: bool) -> Json:
    if not as_blocks and not any(message.images for message, _ in parts):
        return {"role": "user", "content": "\n\n".join(message.content for message, _ in parts) or _PLACEHOLDER}
    blocks: list[Json] = []
    for message, marked in parts:
        blocks += [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
        blocks.append({"type": "text", "text": message.content or _PLACEHOLDER, **_mark(marked)})
    return {"role": "user", "content": blocks}


def _write_other(message: Message, marked: bool) -> Json:
    written: Json = {"role": message.role, "content": message.content if message.content.strip() else _PLACEHOLDER}
    if message.role == "tool":
        return written | {"tool_call_id": message.call_id} | _mark(marked)
    if message.calls:
        written["tool_calls"] = [_write_call(call) for call in message.calls]
        written["content"] = message.content if message.content.strip() else None
    return written | {key: value for key, value in message.extra.items() if key not in _OUR_FIELDS}


def native_turns(messages: Sequence[Message]) -> list[Json]:
    return [message.extra.get("native", {}) for message in messages if message.role == "assistant"]


def _mark(wanted: bool) -> Json:
    return {"cache_control": {"type": "ephemeral"}} if wanted else {}


def _write_call(call: ToolCall) -> Json:
    """A malformed call is resent well-formed. Otherwise the provider would refuse the request that reports it."""
    name = _NOT_IN_A_NAME.sub("_", call.name)[:64] or "_"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": _as_object(call.arguments)}}


def _as_object(text: str) -> str:
    for strict in (True, False):  # Without `strict`, a raw line break may stand in a string.
        with suppress(ValueError, RecursionError):
            if isinstance(arguments := json.loads(text, strict=strict), dict):
                return text if strict else json.dumps(arguments)
    return "{}"


def read_message(response: Any, model: str, format: WireFormat | None, body: Any, *, cut_off: bool) -> Message:
    """A litellm response as plain data for the log. `body` is the same response in the provider's `format`."""
    said = _plain(response.choices[0].message.model_dump(warnings=False)) if response.choices else {}
    calls, content = tuple(_read_calls(said)), said.get("content") or ""
    turn = _plain(format.read_turn(body)) if format and isinstance(body, dict) and not cut_off else None
    if format and turn and (calls or content.strip()) and all(_can_go_back(call, turn, format) for call in calls):
        extra = {"native": {format.name: turn}, "reasoning_content": said.get("reasoning_content")}
    else:
        nested = said.get("provider_specific_fields") or {}
        extra = (nested if format and format.name == "chat" else {}) | _given(said)
    extra = {key: value for key, value in _given(extra).items() if key not in ("role", "content", "tool_calls")}
    return Message("assistant", content, calls, extra=extra | {"model": model})


def _can_go_back(call: ToolCall, turn: Any, format: WireFormat) -> bool:
    """Whether the call is well-formed, and has the id that the provider gave it."""
    is_well_formed = _write_call(call)["function"] == {"name": call.name, "arguments": call.arguments}
    return is_well_formed and (not format.calls_have_ids or json.dumps(call.id) in json.dumps(turn))


def _plain(value: Any) -> Any:
    return json.loads(encodable(json.dumps(value, ensure_ascii=False, default=str)))


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _read_calls(said: Json) -> Iterator[ToolCall]:
    """Each call gets an id of its own, which some local servers leave out or repeat."""
    seen: set[str] = set()
    for call in said.get("tool_calls") or ():
        given, function = call.get("id"), call.get("function") or {}
        call_id = given if given and given not in seen else f"call_{uuid.uuid4().hex[:12]}"
        seen.add(call_id)
        yield ToolCall(call_id, function.get("name") or "", function.get("arguments") or "")


def read_usage(response: Any) -> Usage:
    """What the provider reported, and litellm's cost for it if the counts agree. `response` may be None.

    Some servers leave cached tokens out of the prompt's count, or reasoning out of the completion's. Both are billed.
    """
    counted = getattr(response, "usage", None)
    prompt, completion, total = (_count(counted, f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    cached = _count(getattr(counted, "prompt_tokens_details", None), "cached_tokens")
    whole_prompt = prompt + cached if cached > prompt else prompt
    whole_completion = max(completion, total - whole_prompt) if prompt else completion
    cost = getattr(response, "_hidden_params", {}).get("response_cost") or 0  # litellm's 0 means unknown.
    is_priced = cost > 0 and (whole_prompt, whole_completion) == (prompt, completion)
    return Usage(1, whole_prompt, cached, whole_completion, cost if is_priced else None)


def _count(counts: Any, name: str) -> int:
    """A server may give nothing, null or -1 for a count that it does not know."""
    return max(0, getattr(counts, name, 0) or 0)
