"""Calls a model on a loopback server, with no agent around it."""

import pytest

from agents.budget import Budget
from agents.events import EVENT, Replied
from agents.model.client import connect
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.model.protocol import Listener, ToolSpec
from agents.stop import Stopped
from benchmarks.support.model_server import Response

OPENING = [Message("system", "rules"), Message("user", "shared"), Message("user", "own")]
TOOLS = [ToolSpec("bash", "Run.", {"type": "object", "properties": {"command": {"type": "string"}}})]
COUNTED = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
THINKING = {"type": "thinking", "thinking": "Let me look.", "signature": "c2lnbmVk"}


class Notes(Listener):
    def __init__(self, on_wait=lambda: None):
        self.waits, self.discards, self.on_wait = [], [], on_wait

    def waiting(self, seconds, reason):
        self.waits.append((seconds, reason))
        self.on_wait()

    def discarded(self, usage):
        self.discards.append(usage)


def model_at(server, **options):
    return connect(ModelOptions(**{"model": "local", "api_base": server.url, "retry_time": 5, **options}))("worker")


def ask(server, messages=OPENING, budget=None, notes=None, **options):
    return model_at(server, **options).reply(messages, TOOLS, budget or Budget(NO_LIMITS), notes or Notes())


def stop_of(server, **options):
    with pytest.raises(Stopped) as caught:
        ask(server, **options)
    return caught.value


def run_agent(server, turns, **options):
    """Ask `turns` times. Each reply goes through the log's format and back, as on a resume."""
    messages = list(OPENING)
    for _ in range(turns):
        event = Replied(agent="a", reply=ask(server, messages, **options))
        said = EVENT.validate_json(EVENT.dump_json(event)).reply.message
        messages += [said, *([Message("tool", "ok", call_id=call.id) for call in said.calls] or [Message("user", "?")])]
    return messages


def claude(request):
    use = {"type": "tool_use", "id": f"toolu_{len(request['messages'])}", "name": "bash", "input": {"command": "ls"}}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90, "output_tokens": 5}
    body = {"id": "m", "type": "message", "role": "assistant", "model": request["model"], "stop_reason": "tool_use"}
    return Response(body=body | {"content": [THINKING, use], "usage": usage})
