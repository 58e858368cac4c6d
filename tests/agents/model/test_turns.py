"""A model's turns go back to its provider as they came."""

import json

import pytest

from agents.budget import Budget
from agents.model.client import connect
from agents.model.messages import Message, ToolCall
from agents.model.options import NO_LIMITS, ModelOptions
from benchmarks.support.model_server import ModelServer, Response, calls, fail, in_turn, say
from tests.support.model_calls import (
    OPENING,
    THINKING,
    TOOLS,
    Notes,
    ask,
    claude,
    run_agent,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("thought", ["I should list the files.", ""])
@pytest.mark.parametrize("provider", ["openai", "openrouter", "hosted_vllm", "moonshot", "deepseek"])
def test_reasoning_goes_back_on_every_route(provider, thought):
    with ModelServer(in_turn(calls(("bash", {"command": "ls"}), reasoning_content=thought))) as server:
        run_agent(server, 2, model=f"{provider}/thinker")
    assert server.requests[1]["messages"][2]["reasoning_content"].strip() == thought


def test_openrouter_gets_its_reasoning_details_back():
    details = [{"type": "reasoning.encrypted", "data": "abc"}]
    with ModelServer(in_turn(calls(("bash", {}), reasoning_details=details))) as server:
        run_agent(server, 2, model="openrouter/some/thinker")
    assert server.requests[1]["messages"][2]["reasoning_details"] == details


def test_anthropic_gets_thinking_back_unchanged_and_two_cache_marks():
    with ModelServer(claude) as server:
        run_agent(server, 4, model="anthropic/claude-sonnet-5-5")
    messages = server.requests[-1]["messages"]
    marked = [block for message in messages for block in message["content"] if "cache_control" in block]
    assert [message["content"][0] for message in messages if message["role"] == "assistant"] == [THINKING] * 3
    assert marked == [messages[0]["content"][0], messages[-1]["content"][-1]]
    assert marked[0]["text"] == "shared"


def test_thinking_that_is_bound_to_a_history_since_shortened_is_left_out():
    def respond(request):
        if THINKING["signature"] in json.dumps(request):
            return fail(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
        return claude(request)

    with ModelServer(respond) as server:
        messages = run_agent(server, 1, model="anthropic/claude-sonnet-5-5")
        model = connect(ModelOptions(model="anthropic/claude-sonnet-5-5", api_base=server.url))("worker")
        for _ in range(2):
            assert model.reply(messages, TOOLS, Budget(NO_LIMITS), Notes()).message.calls
    assert [THINKING["signature"] in json.dumps(request) for request in server.requests[1:]] == [True, False, False]


def test_a_call_and_its_answer_still_match_when_litellm_changes_the_id():
    def respond(request):
        reply = claude(request)
        reply.body["content"][1]["id"] = "functions.bash:0"
        return reply

    with ModelServer(respond) as server:
        run_agent(server, 2, model="anthropic/kimi")
    _, said, answer = server.requests[1]["messages"]
    assert said["content"][-1]["id"] == answer["content"][0]["tool_use_id"]


def test_a_gateway_for_gemini_that_has_no_stream_and_no_call_ids_works():
    parts = [{"functionCall": {"name": "bash", "args": {}}, "thoughtSignature": "c2ln"}]
    reply = Response(body={"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": {}})
    with ModelServer(in_turn(fail(404), reply)) as server:
        run_agent(server, 2, model="gemini/gemini-3.1-pro-preview")
    assert server.requests[-1]["contents"][1] == {"role": "model", "parts": parts}
    assert '"id"' not in json.dumps(server.requests[-1]["contents"][2])


def test_reasoning_from_a_run_folder_of_the_first_release_goes_back():
    said = Message("assistant", "", (ToolCall("toolu_1", "bash", "{}"),), extra={"thinking_blocks": [THINKING]})
    with ModelServer(claude) as server:
        ask(server, [*OPENING, said, Message("tool", "ok", call_id="toolu_1")], model="anthropic/claude-sonnet-5-5")
    assert server.requests[0]["messages"][1]["content"][0] == THINKING


def test_a_malformed_reply_is_counted_logged_and_sent_back_well_formed():
    broken = calls(("ba sh!", '{"command": "\ud83d'), ("bash", "[]"), reasoning_content="\udc00")
    for made in broken.message["tool_calls"]:
        made["id"] = "same"
    with ModelServer(in_turn(broken, say(""), say("half \ud83d"))) as server:
        messages = run_agent(server, 3)
    sent = server.requests[-1]["messages"]
    assert [made["function"] for made in sent[2]["tool_calls"]] == [
        {"name": "ba_sh_", "arguments": "{}"},
        {"name": "bash", "arguments": "{}"},
    ]
    assert sent[3]["tool_call_id"] != sent[4]["tool_call_id"]
    assert sent[5]["content"].strip()
    assert messages[-2].content == "half \ufffd"
