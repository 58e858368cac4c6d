"""Another model takes over a conversation."""

import json
import re
from dataclasses import replace

import pytest

from agents.model.messages import Message, ToolCall
from agents.model.options import ModelProfile
from agents.stop import Stop
from benchmarks.support.model_server import ModelServer, bash, calls, fail, in_turn, say
from tests.support.model_calls import (
    OPENING,
    ask,
    run_agent,
    stop_of,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("trouble", [fail(503), replace(say("No."), finish_reason="content_filter")])
def test_a_fallback_takes_over_a_conversation_and_keeps_it(trouble):
    first = in_turn(calls(("bash", {}), reasoning_content="signed by the first"), trouble)
    with ModelServer(lambda request: first(request) if request["model"] == "local" else bash("ls")) as server:
        run_agent(server, 3, fallback_model="spare", retry_time=0)
    assert [request["model"] for request in server.requests] == ["local", "local", "spare", "spare"]
    assert "signed by the first" not in json.dumps(server.requests[2:])


def test_several_fallbacks_are_asked_in_turn():
    with ModelServer(lambda request: say("hi") if request["model"] == "b" else fail(503)) as server:
        ask(server, fallback_model="a, b", retry_time=0)
    assert [request["model"] for request in server.requests] == ["local", "a", "b"]


KIMIS_TURN = [
    Message("assistant", "", (ToolCall("functions.bash:0", "bash", '{"command": "ls"}'),), extra={"model": "kimi"}),
    Message("tool", "ok", call_id="functions.bash:0"),
]


def test_another_models_turns_get_ids_that_every_provider_takes_and_the_reasoning_that_deepseek_needs():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, OPENING + KIMIS_TURN * 2, model="deepseek/deepseek-v4-pro", api_key="k")
    said, answers = server.requests[0]["messages"][2::2], server.requests[0]["messages"][3::2]
    ids = [turn["tool_calls"][0]["id"] for turn in said]
    assert ids == [answer["tool_call_id"] for answer in answers] and ids[0] != ids[1]
    assert re.fullmatch("[a-z0-9]{9}", ids[0]) and all(turn["reasoning_content"] for turn in said)


def test_a_fallback_without_tool_calls_sees_the_earlier_commands():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, OPENING + KIMIS_TURN, actions="text")
    assert server.requests[0]["messages"][2] == {"role": "assistant", "content": "```bash\nls\n```"}


def test_models_that_are_each_others_fallback_are_each_asked_once():
    profiles = {"a": ModelProfile("a", fallback_model="b"), "b": ModelProfile("b", fallback_model="a")}
    with ModelServer(in_turn(fail(503))) as server:
        assert stop_of(server, model="a", profiles=profiles, retry_time=0).reason is Stop.PROVIDER_ERROR
    assert [request["model"] for request in server.requests] == ["a", "b"]
