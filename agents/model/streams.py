"""Puts a streamed reply together into the JSON body that the provider would have sent without streaming.

litellm has its own assembler, but that one loses the order of a reply's parts and the fields that it does not know.
Each `assemble_*` function returns None for a stream that ended too early, and a body with "error" for one that failed.
"""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from agents.model.messages import Json

if TYPE_CHECKING:
    import httpx

_TEXT_FIELDS = {"content", "text", "delta", "thinking", "reasoning", "reasoning_content", "summary", "refusal"}
_TEXT_FIELDS |= {"arguments", "partial_json", "input"}


def read_events(response: "httpx.Response") -> Iterator[Json] | None:
    """The events of a streamed response as they arrive, or None if the server answered in one piece."""
    content_type = response.headers.get("content-type", "")
    if "amazon.eventstream" in content_type:
        return _aws_events(response.iter_bytes())
    if "event-stream" in content_type or "ndjson" in content_type:
        return _line_events(response.iter_bytes())
    return None


def _line_events(chunks: Iterator[bytes]) -> Iterator[Json]:
    """Server-sent events, or JSON lines. httpx's `iter_lines` would also split at a U+2028 inside a string."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, map(_line_event, lines))
    yield from filter(None, [_line_event(rest)])


def _line_event(line: bytes) -> Json | None:
    data = line.removeprefix(b"data:").strip()
    if data == b"[DONE]":
        return {"done": True}
    return json.loads(data.decode(errors="replace")) if data.startswith(b"{") else None


def _aws_events(chunks: Iterator[bytes]) -> Iterator[Json]:
    from botocore.eventstream import EventStreamBuffer

    buffer = EventStreamBuffer()
    for chunk in chunks:
        buffer.add_data(chunk)
        for message in buffer:
            payload = json.loads(message.payload or b"{}")
            if kind := message.headers.get(":event-type"):
                yield {kind: payload}
            else:
                yield {"error": payload | {"type": message.headers.get(":exception-type")}}


def text_length(value: Any, field: str = "") -> int:
    """The characters that the model wrote in some events or in a body, for estimating tokens."""
    if isinstance(value, dict):
        return sum(text_length(item, key) for key, item in value.items())
    if isinstance(value, list):
        return sum(text_length(item, field) for item in value)
    return len(value) if isinstance(value, str) and field in _TEXT_FIELDS else 0


def assemble_chat(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    choice: Json = {"index": 0, "message": {"role": "assistant", "content": None}}
    for event in events:
        body |= _given(event)
        for part in event.get("choices") or ():
            _add_delta(choice["message"], part.get("delta") or {})
            choice |= _given(part)
    choice.pop("delta", None)
    for call in choice["message"].get("tool_calls") or ():
        call.pop("index", None)
    if usage := choice.pop("usage", None):  # Moonshot reports it here.
        body.setdefault("usage", usage)
    is_whole = body.pop("done", False) or choice.get("finish_reason")
    return body | {"object": "chat.completion", "choices": [choice]} if is_whole else None


def assemble_responses(events: Sequence[Json]) -> Json | None:
    for event in events:
        if event.get("type") == "error":
            return {"error": event}
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            items = [done["item"] for done in events if done.get("type") == "response.output_item.done"]
            return {**event["response"], "output": items or event["response"].get("output")}
    return None


def assemble_anthropic(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = event["message"]
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                _add_delta(blocks[event["index"]], {key: v for key, v in event["delta"].items() if key != "type"})
            case "message_delta":
                body |= event["delta"] | {"usage": body.get("usage", {}) | _given(event.get("usage") or {})}
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = _arguments(arguments)
    return body | {"content": list(blocks.values())} if body.get("stop_reason") else None


def assemble_converse(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if part := event.get("contentBlockStart") or event.get("contentBlockDelta"):
            _add_delta(blocks.setdefault(part["contentBlockIndex"], {}), part.get("start") or part.get("delta") or {})
        body |= event.get("messageStop") or event.get("metadata") or {}
    for block in blocks.values():
        if call := block.get("toolUse"):
            call["input"] = _arguments(call.get("input", ""))
        elif (reasoning := block.get("reasoningContent")) and "redactedContent" not in reasoning:
            block["reasoningContent"] = {"reasoningText": {"text": ""} | reasoning}
    message = {"role": "assistant", "content": list(blocks.values())}
    return body | {"output": {"message": message}} if "stopReason" in body else None


def assemble_gemini(events: Sequence[Json]) -> Json | None:
    """Parts are not joined, because a signature must stay on the part that it came with."""
    body: Json = {}
    candidate: Json = {}
    parts: list[Json] = []
    for event in events:
        body |= event
        for piece in event.get("candidates") or ():
            candidate |= piece
            parts += (piece.get("content") or {}).get("parts") or ()
    if "finishReason" in candidate:
        return body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}
    return body if body.get("promptFeedback", {}).get("blockReason") else None


def assemble_ollama(events: Sequence[Json]) -> Json | None:
    message: Json = {}
    for event in events:
        _add_delta(message, event.get("message") or {})
    return events[-1] | {"message": message} if events and events[-1].get("done") else None


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "")}


def _arguments(text: str) -> Json:
    """Arguments that were cut off are no JSON, and a call can only go back with an object."""
    try:
        arguments = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _add_delta(whole: Json, delta: Json) -> None:
    """Strings grow, except for a label such as `role` that a server repeats in each event."""
    for key, new in delta.items():
        old = whole.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            _add_delta(old, new)
        elif isinstance(new, list) or isinstance(old, list):
            whole[key] = _add_items(_as_items(old), _as_items(new))
        elif isinstance(old, str) and isinstance(new, str):
            whole[key] = old + new if key in _TEXT_FIELDS or new != old else old
        elif new is not None:
            whole[key] = new


def _as_items(value: Any) -> list[Any]:
    """Mistral streams `content` as a list while the model reasons, and as a string after that."""
    return value if isinstance(value, list) else [{"type": "text", "text": value}] if value else []


def _add_items(items: list[Any], additions: list[Any]) -> list[Any]:
    for addition in additions:
        if (item := next((item for item in reversed(items) if _continues(addition, item)), None)) is None:
            items.append(addition)
        else:
            _add_delta(item, addition)
    return items


def _continues(addition: Any, item: Any) -> bool:
    """Some servers give every call the index 0, so a new id or type starts a new item too."""
    if not (isinstance(addition, dict) and "index" in addition and addition["index"] == item.get("index")):
        return False
    return all(not addition.get(key) or not item.get(key) or addition[key] == item[key] for key in ("id", "type"))
