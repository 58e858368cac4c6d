"""Strict loopback servers for six providers' protocols, written from their docs and checked with their SDKs' types.

Each one streams its replies. It refuses a request that its SDK's types reject, a wrong key, a call without its answer,
and a turn of its own that does not come back exactly as it was sent, with a field that no client knows.
"""

import base64
import functools
import itertools
import json
import struct
import traceback
import zlib
from collections.abc import Iterator

from pydantic import ConfigDict, TypeAdapter

from benchmarks.support.loopback import Handler, LoopbackServer

KEY = "the-made-up-key"
AWS_KEYS = ("AKIAMADEUP", "the-made-up-aws-secret")
UNKNOWN = {"field_of_the_future": "must come back"}
PROMPT, CACHED, COMPLETION = 1000, 800, 100


@functools.cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid"))


def _validate(kind, value):
    def exhaust(item):  # Pydantic checks an Iterable only as it is read.
        for part in item.values() if isinstance(item, dict) else item if isinstance(item, list | Iterator) else ():
            exhaust(part)

    exhaust(_adapter(kind).validate_python([value]))


def _without(value, *fields):
    if isinstance(value, dict):
        return {key: _without(item, *fields) for key, item in value.items() if key not in fields}
    return [_without(item, *fields) for item in value] if isinstance(value, list) else value


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _signature(number):
    return base64.b64encode(f"signature {number}".encode()).decode()


def server_sent_events(events):
    lines = (
        f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n" for event in events
    )
    return "text/event-stream", "".join([": keep-alive\n\n", *lines]).encode()


class Anthropic:
    """Each protocol has the same four methods. `calls` are (id, tool, arguments), and a turn is a list of items."""

    def check(self, path, headers, body, raw):
        assert (path, headers["x-api-key"]) == ("/v1/messages", KEY) and headers["anthropic-version"]
        self._check_body(body)

    def _check_body(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        _validate(MessageCreateParamsStreaming, body)
        assert json.dumps(body).count('"cache_control"') <= 4

    def turns(self, body):
        return [[message] for message in body["messages"] if message["role"] == "assistant"]

    def answered(self, body):
        return [b["tool_use_id"] for m in body["messages"] for b in m["content"] if b["type"] == "tool_result"]

    def reply(self, number, calls, stop="tool_use"):
        usage = {"input_tokens": PROMPT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": "claude-opus-4-8", "content": []}
        events, content = [{"type": "message_start", "message": message | {"usage": usage}}, {"type": "ping"}], []

        def stream(block, empty, deltas):
            index = {"index": len(content)}
            events.append({"type": "content_block_start", "content_block": block | empty} | index)
            events.extend({"type": "content_block_delta", "delta": delta} | index for delta in deltas)
            events.append({"type": "content_block_stop"} | index)
            content.append(block)

        for id, tool, arguments in calls:
            thought = [{"type": "thinking_delta", "thinking": half} for half in _halves("hmhm")]
            signed = {"type": "signature_delta", "signature": _signature(id)}
            thinking = {"type": "thinking", "thinking": "hmhm", "signature": _signature(id)}
            stream(thinking, {"thinking": "", "signature": ""}, [*thought, signed])
            pieces = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(arguments))]
            stream({"type": "tool_use", "id": id, "name": tool, "input": arguments} | UNKNOWN, {"input": {}}, pieces)
        events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": COMPLETION}})
        return [{"role": "assistant", "content": content}], server_sent_events([*events, {"type": "message_stop"}])


class AnthropicOnVertex(Anthropic):
    def check(self, path, headers, body, raw):
        assert ":streamRawPredict" in path and headers["authorization"] == f"Bearer {KEY}"
        assert "model" not in body and body["anthropic_version"] == "vertex-2023-10-16"
        self._check_body(_without(body, "anthropic_version") | {"model": "in the path"})


class OpenAIChat:
    def check(self, path, headers, body, raw):
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        assert path.partition("?")[0].endswith("/chat/completions")
        assert KEY in (headers["authorization"], headers["api-key"]) or headers["authorization"] == f"Bearer {KEY}"
        _validate(CompletionCreateParamsStreaming, _without(body, "reasoning_content"))
        assert body["stream_options"]["include_usage"]

    def turns(self, body):
        return [[message] for message in body["messages"] if message["role"] == "assistant"]

    def answered(self, body):
        return [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]

    def reply(self, number, calls, stop="tool_calls"):
        deltas = [{"role": "assistant", "content": None} | UNKNOWN]
        deltas += [{"reasoning_content": half} for half in _halves("hmhm")] + [{"content": "a\u2028b"}]
        made = []
        for index, (id, tool, arguments) in enumerate(calls):
            first, second = _halves(json.dumps(arguments))
            call = {"id": id, "type": "function"} | UNKNOWN
            deltas.append({"tool_calls": [call | {"index": index, "function": {"name": tool, "arguments": first}}]})
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
            made.append(call | {"function": {"name": tool, "arguments": first + second}})
        choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
        choices.append([{"index": 0, "delta": {}, "finish_reason": stop}])
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4.1", "usage": None}
        usage = {"prompt_tokens": PROMPT, "completion_tokens": COMPLETION, "total_tokens": PROMPT + COMPLETION}
        last = chunk | {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": CACHED}}}
        turn = {"role": "assistant", "content": "a\u2028b", "reasoning_content": "hmhm", "tool_calls": made} | UNKNOWN
        return [turn], server_sent_events([*(chunk | {"choices": choice} for choice in choices), last, "[DONE]"])


class OpenAIResponses:
    def check(self, path, headers, body, raw):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        assert path.partition("?")[0].endswith("/responses")
        assert headers["api-key"] == KEY or headers["authorization"] == f"Bearer {KEY}"
        _validate(ResponseCreateParamsStreaming, body)
        assert body["store"] is False and "reasoning.encrypted_content" in body["include"]

    def turns(self, body):
        def is_output(item):
            return item.get("role") in (None, "assistant") and item["type"] != "function_call_output"

        return [list(items) for is_turn, items in itertools.groupby(body["input"], is_output) if is_turn]

    def answered(self, body):
        return [item["call_id"] for item in body["input"] if item["type"] == "function_call_output"]

    def reply(self, number, calls, stop=None):
        text = [{"type": "output_text", "text": "Looking.", "annotations": []}]
        done = {"status": "completed"}
        output = [{"type": "message", "id": f"msg_{number}", "role": "assistant", "phase": "commentary"}]
        output[0] |= done | {"content": text}
        for id, tool, arguments in calls:
            output.append({"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": _signature(id)})
            call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": tool}
            output.append(call | done | {"arguments": json.dumps(arguments)} | UNKNOWN)
        usage = {"input_tokens": PROMPT, "output_tokens": COMPLETION, "total_tokens": PROMPT + COMPLETION}
        usage |= {"input_tokens_details": {"cached_tokens": CACHED}, "output_tokens_details": {"reasoning_tokens": 9}}
        status = "incomplete" if stop else "completed"
        response = {"id": "resp", "object": "response", "created_at": 1, "model": "gpt-5.4", "error": None}
        ending = {"status": status, "incomplete_details": stop and {"reason": stop}, "output": output, "usage": usage}
        events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
        events += [{"type": "response.output_item.done", "item": item} for item in output]
        return output, server_sent_events([*events, {"type": f"response.{status}", "response": response | ending}])


class Gemini:
    def check(self, path, headers, body, raw):
        from google.genai import types

        assert path.endswith(":streamGenerateContent?alt=sse")
        assert headers["x-goog-api-key"] == KEY or headers["authorization"] == f"Bearer {KEY}"
        kinds = {"contents": list[types.Content], "tools": list[types.Tool], "generationConfig": types.GenerationConfig}
        for field, value in body.items():
            _adapter((kinds | {"system_instruction": types.Content})[field]).validate_json(json.dumps([value]))

    def turns(self, body):
        return [[content] for content in body["contents"] if content["role"] == "model"]

    def answered(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        return [answer["id"] for p in parts if (answer := p.get("functionResponse") or p.get("function_response"))]

    def reply(self, number, calls, stop="STOP"):
        parts = [{"text": "hmhm", "thought": True}, {"text": "Looking."}]
        parts += [{"functionCall": {"id": id, "name": tool, "args": arguments}} for id, tool, arguments in calls]
        parts[2] |= {"thoughtSignature": _signature(number)} | UNKNOWN
        events = [{"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]} for part in parts]
        usage = {"promptTokenCount": PROMPT, "cachedContentTokenCount": CACHED, "totalTokenCount": PROMPT + COMPLETION}
        usage |= {"candidatesTokenCount": COMPLETION - 9, "thoughtsTokenCount": 9}
        last = {"index": 0, "content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": stop}
        events.append({"candidates": [last], "usageMetadata": usage})
        return [{"role": "model", "parts": parts}], server_sent_events(events)


class Bedrock:
    def check(self, path, headers, body, raw):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials
        from botocore.validate import validate_parameters

        assert path.endswith("/converse-stream")
        validate_parameters(body | {"modelId": "model"}, self._request_shape)
        assert body["inferenceConfig"]["maxTokens"] > 4096
        fields = dict(field.split("=") for field in headers["authorization"].replace(",", "").split()[1:])
        signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
        request = AWSRequest("POST", f"http://{headers['host']}{path}", signed, raw)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(*AWS_KEYS), "bedrock", "eu-west-1")
        expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        assert fields["Signature"] == expected

    @functools.cached_property
    def _request_shape(self):
        from botocore.session import Session

        return Session().get_service_model("bedrock-runtime").operation_model("ConverseStream").input_shape

    def turns(self, body):
        return [[message] for message in body["messages"] if message["role"] == "assistant"]

    def answered(self, body):
        return [b["toolResult"]["toolUseId"] for m in body["messages"] for b in m["content"] if "toolResult" in b]

    def reply(self, number, calls, stop="tool_use"):
        events, content = [("messageStart", {"role": "assistant"})], []
        for id, tool, arguments in calls:
            thinking, using = {"contentBlockIndex": len(content)}, {"contentBlockIndex": len(content) + 1}
            for delta in ({"text": "hm"}, {"text": "hm"}, {"signature": _signature(id)}):
                events.append(("contentBlockDelta", thinking | {"delta": {"reasoningContent": delta}}))
            call = {"toolUseId": id, "name": tool} | UNKNOWN
            events += [("contentBlockStop", thinking), ("contentBlockStart", using | {"start": {"toolUse": call}})]
            for half in _halves(json.dumps(arguments)):
                events.append(("contentBlockDelta", using | {"delta": {"toolUse": {"input": half}}}))
            events.append(("contentBlockStop", using))
            content.append({"reasoningContent": {"reasoningText": {"text": "hmhm", "signature": _signature(id)}}})
            content.append({"toolUse": call | {"input": arguments}})
        usage = {"inputTokens": PROMPT - CACHED, "cacheReadInputTokens": CACHED, "outputTokens": COMPLETION}
        usage["totalTokens"] = PROMPT + COMPLETION
        events += [("messageStop", {"stopReason": stop}), ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}})]
        frames = b"".join(self.frame({":message-type": "event", ":event-type": kind}, data) for kind, data in events)
        return [{"role": "assistant", "content": content}], ("application/vnd.amazon.eventstream", frames)

    @staticmethod
    def frame(headers, payload):
        """One message in AWS's event stream encoding, in which 7 is the type of a string."""
        head = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in headers.items()
        )
        data = json.dumps(payload).encode()
        prelude = struct.pack(">II", 16 + len(head) + len(data), len(head))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + data
        return message + struct.pack(">I", zlib.crc32(message))


class Ollama:
    def check(self, path, headers, body, raw):
        from ollama._types import ChatRequest

        assert path == "/api/chat" and ChatRequest.model_validate(body).stream
        assert body["options"]["num_ctx"] > 4096 and body["truncate"] is False

    def turns(self, body):
        return [[message] for message in body["messages"] if message["role"] == "assistant"]

    def answered(self, body):
        return [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]

    def reply(self, number, calls, stop="stop"):
        made = [
            {"id": id, "function": {"index": index, "name": tool, "arguments": arguments}} | UNKNOWN
            for index, (id, tool, arguments) in enumerate(calls)
        ]
        empty = {"role": "assistant", "content": ""}
        deltas = [{"thinking": "hm"}, {"thinking": "hm"}, *({"tool_calls": [call]} for call in made)]
        lines = [{"model": "qwen3:8b", "message": empty | delta, "done": False} for delta in deltas]
        counts = {"prompt_eval_count": PROMPT, "eval_count": COMPLETION}
        lines.append({"model": "qwen3:8b", "message": empty, "done": True, "done_reason": stop} | counts)
        stream = "".join(json.dumps(line) + "\n" for line in lines).encode()
        return [empty | {"thinking": "hmhm", "tool_calls": made}], ("application/x-ndjson", stream)


class ProviderServer(LoopbackServer):
    """`script(request_text, step)` gives a reply's (tool, arguments) pairs. `faults` holds why requests were refused.

    `stop` is the reason to give for the end of each reply. `damage` may change a reply's bytes before they are sent.
    """

    def __init__(self, protocol, script, stop=None, damage=lambda data: data):
        super().__init__(_Handler)
        self.protocol, self._script, self._stop, self._damage = protocol, script, [stop] if stop else [], damage
        self.url = self.origin
        self.requests, self.faults = [], []
        self._numbers, self._sent = itertools.count(), []

    def answer(self, path, headers, raw):
        if path == "/token":  # Google's exchange of a service account's key for an access token.
            return "application/json", json.dumps({"access_token": KEY, "expires_in": 3600}).encode()
        self.requests.append(body := json.loads(raw))
        self.protocol.check(path, headers, _without(body, *UNKNOWN), raw)
        turns = self.protocol.turns(body)
        asked = [next((ids for sent, ids in self._sent if sent == turn), None) for turn in turns]
        assert None not in asked, f"a turn was changed: {turns[asked.index(None)]}"
        assert self.protocol.answered(body) == [id for ids in asked for id in ids]
        number = next(self._numbers)
        calls = [(f"call_{number}_{n}", *call) for n, call in enumerate(self._script(raw.decode(), len(turns)))]
        turn, (content_type, data) = self.protocol.reply(number, calls, *self._stop)
        self._sent.append((turn, [call[0] for call in calls]))
        return content_type, self._damage(data)


class _Handler(Handler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, (content_type, data) = 200, self.server.answer(self.path, self.headers, raw)
        except Exception:
            self.server.faults.append(f"{self.path}: {traceback.format_exc()[-3000:]}")
            status, content_type, data = 401, "application/json", b"{}"  # This status stops the client at once.
        self.reply(status, data, {"Content-Type": content_type})
