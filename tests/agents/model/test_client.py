import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from time import time

import pytest

from agents.budget import Budget
from agents.events import EVENT, Replied
from agents.model.client import connect, preflight
from agents.model.library import load_litellm
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.model.protocol import ToolSpec
from agents.stop import Stop, Stopped
from benchmarks.support.model_server import ModelServer, Response, bash, calls, fail, hang, in_turn, say
from gating.common.errors import UserError

OPENING = [Message("system", "rules"), Message("user", "shared"), Message("user", "own")]
TOOLS = [ToolSpec("bash", "Run.", {"type": "object", "properties": {"command": {"type": "string"}}})]
COUNTED = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
THINKING = {"type": "thinking", "thinking": "Let me look.", "signature": "c2lnbmVk"}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "MOONSHOT", "DEEPSEEK", "OPENROUTER"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)


def ask(server, messages=OPENING, budget=None, on_wait=lambda *_: None, **options):
    options = ModelOptions(**{"model": "local", "api_base": server.url, "retry_time": 5, **options})
    return connect(options)("worker").reply(messages, TOOLS, budget or Budget(NO_LIMITS), on_wait)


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


@pytest.mark.parametrize(("name", "sent"), [("tiny", "tiny"), ("openai/tiny", "tiny"), ("Org/Tiny-7B", "Org/Tiny-7B")])
def test_a_local_server_needs_no_key_and_no_provider(name, sent):
    with ModelServer(in_turn(bash("ls"))) as server:
        preflight(ModelOptions(model=name, api_base=server.url))
        (call,) = ask(server, model=name).message.calls
    assert (server.requests[0]["model"], call.name, call.arguments) == (sent, "bash", '{"command": "ls"}')


def test_an_empty_key_variable_does_not_keep_a_local_server_away(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    with ModelServer(in_turn(say("hi"))) as server:
        assert ask(server, retry_time=0).message.content == "hi"


def test_a_reply_without_choices_is_counted():
    with ModelServer(in_turn(Response(body={"id": "x", "model": "local", "choices": [], "usage": COUNTED}))) as server:
        assert ask(server, retry_time=0).usage.prompt_tokens == 1000


@pytest.mark.parametrize("provider", ["openai", "deepseek", "anthropic"])
def test_a_large_batch_has_all_its_requests_in_flight_at_once(provider):
    everyone = threading.Barrier(105, timeout=45)

    def respond(request):
        everyone.wait()
        return claude(request) if provider == "anthropic" else bash("ls")

    with ModelServer(respond) as server, ThreadPoolExecutor(everyone.parties) as pool:
        replies = pool.map(lambda _: ask(server, model=f"{provider}/x"), range(everyone.parties))
        assert {reply.message.calls[0].name for reply in replies} == {"bash"}


def test_each_role_can_have_its_own_model():
    with ModelServer(in_turn(say("hi"))) as server:
        models = connect(ModelOptions(model="usual", examiner_model="wise", api_base=server.url))
        for role in ("worker", "examiner"):
            models(role).reply(OPENING, (), Budget(NO_LIMITS), print)
    assert [request["model"] for request in server.requests] == ["usual", "wise"]


def test_nothing_is_sent_that_the_user_did_not_set():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, model="moonshot/kimi-k2.6")
        ask(server, temperature=0, reasoning_effort="high", reply_tokens=99)
    plain, tuned = server.requests
    assert set(plain) == {"model", "messages", "tools"}
    assert (tuned["temperature"], tuned["reasoning_effort"], tuned["max_tokens"]) == (0, "high", 99)


def test_user_messages_in_a_row_are_sent_as_one():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server)
    assert server.requests[0]["messages"][1:] == [{"role": "user", "content": "shared\n\nown"}]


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
            assert model.reply(messages, TOOLS, Budget(NO_LIMITS), print).message.calls
    assert [THINKING["signature"] in json.dumps(request) for request in server.requests[1:]] == [True, False, False]


def test_anthropic_cache_reads_are_a_part_of_the_prompt():
    with ModelServer(claude) as server:
        usage = ask(server, model="anthropic/claude-sonnet-5-5").usage
    assert (usage.prompt_tokens, usage.cached_tokens) == (1000, 900)
    assert 0 < usage.cost < 1000 * load_litellm().model_cost["claude-sonnet-5-5"]["input_cost_per_token"]


@pytest.mark.parametrize(
    ("price", "cost"), [(None, None), ("2,10", 0.003), ("$2, $10, $0.5", pytest.approx(0.0018)), ("0,0", 0)]
)
def test_cost_is_unknown_unless_there_is_a_price(price, cost):
    budget = Budget(NO_LIMITS)
    with ModelServer(in_turn(replace(say("hi"), usage=COUNTED))) as server:
        ask(server, budget=budget, price=price)
    assert (budget.usage.calls, budget.usage.cached_tokens, budget.usage.cost) == (1, 800, cost)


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


@pytest.mark.parametrize(
    ("status", "message", "reason"),
    [
        (401, "Incorrect API key provided", Stop.MODEL_REJECTED),
        (404, "Not found the model kimi-k2.5 or Permission denied", Stop.MODEL_REJECTED),
        (400, "Model Not Exist", Stop.MODEL_REJECTED),
        (402, "Insufficient Balance", Stop.OUT_OF_CREDIT),
        (429, "You exceeded your current quota, please check your plan: insufficient_quota", Stop.OUT_OF_CREDIT),
        (429, "Your account is suspended due to insufficient balance, please recharge", Stop.OUT_OF_CREDIT),
        (400, "Your credit balance is too low to access the Anthropic API", Stop.OUT_OF_CREDIT),
        (400, "Invalid request: Your request exceeded model token limit: 262144", Stop.CONTEXT_OVERFLOW),
        (400, "This model's maximum context length is 131072 tokens", Stop.CONTEXT_OVERFLOW),
        (500, "the request exceeds the available context size, try increasing it", Stop.CONTEXT_OVERFLOW),
        (400, "Content Exists Risk", Stop.REFUSED),
    ],
)
def test_an_error_that_will_not_pass_stops_at_once_under_its_name(status, message, reason):
    with ModelServer(in_turn(fail(status, f"{message}\nsecond line"))) as server:
        stopped = stop_of(server, retry_time=2)
    assert (stopped.reason, len(server.requests)) == (reason, 1)
    assert message in stopped.detail
    assert "\n" not in stopped.detail


@pytest.mark.parametrize("provider", ["openai", "openrouter", "hosted_vllm", "moonshot", "deepseek", "anthropic"])
def test_no_route_retries_underneath_us(provider):
    with ModelServer(in_turn(fail(500))) as server:
        stopped = stop_of(server, model=f"{provider}/x", retry_time=0)
    assert (stopped.reason, len(server.requests)) == (Stop.PROVIDER_ERROR, 1)


def test_keys_reach_the_provider_and_no_message(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    with ModelServer(in_turn(fail(401, "Neither from-the-environment nor from-an-option is valid"))) as server:
        details = stop_of(server).detail + stop_of(server, api_key="from-an-option").detail
    assert [sent["authorization"] for sent in server.headers] == [
        "Bearer from-the-environment",
        "Bearer from-an-option",
    ]
    assert details.count("from-the-environment") == 0
    assert details.count("from-an-option") == 1  # Where it was not our key.
    assert "from-" not in "".join(capfd.readouterr())


def test_a_failing_or_silent_provider_is_tried_again_and_the_wait_is_shown():
    waits, budget = [], Budget(NO_LIMITS)
    with ModelServer(in_turn(hang(), fail(502, "down"), say("back"))) as server:
        reply = ask(server, budget=budget, on_wait=lambda *wait: waits.append(wait), request_timeout=0.5, retry_time=60)
    assert (reply.message.content, budget.usage.calls) == ("back", 1)
    assert waits[0][0] < waits[1][0]
    assert any("down" in reason for _, reason in waits)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "deepseek"])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_the_whole_run_until_it_is_cancelled(provider, as_date):
    run, waits = Budget(NO_LIMITS), []
    after = formatdate(time() + 500, usegmt=True) if as_date else "500"

    def note_and_cancel(budget):
        return lambda seconds, _: (waits.append(seconds), budget.cancel(Stopped(Stop.INTERRUPTED)))

    with ModelServer(in_turn(fail(429, "slow down", {"Retry-After": after}))) as server:
        for budget in (Budget(NO_LIMITS, run), Budget(NO_LIMITS, run)):
            stopped = stop_of(
                server, model=f"{provider}/x", budget=budget, on_wait=note_and_cancel(budget), retry_time=900
            )
            assert stopped.reason is Stop.INTERRUPTED
    assert len(server.requests) == 1
    assert len(waits) == 2
    assert min(waits) > 200


def test_a_server_that_was_never_there_is_not_waited_for():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = connect(ModelOptions(model="local", api_base=f"http://127.0.0.1:{closed.getsockname()[1]}/v1"))
        with pytest.raises(Stopped, match="--api-base") as caught:
            model("worker").reply(OPENING, (), Budget(NO_LIMITS), lambda *_: None)
    assert caught.value.reason is Stop.PROVIDER_ERROR


def test_cancelling_an_ancestor_frees_a_thread_from_a_silent_provider():
    run = Budget(NO_LIMITS)
    with ModelServer(lambda _: run.cancel(Stopped(Stop.INTERRUPTED)) or hang()) as server:
        assert stop_of(server, budget=Budget(NO_LIMITS, Budget(NO_LIMITS, run))).reason is Stop.INTERRUPTED


def test_the_time_limit_ends_a_request_in_flight():
    with ModelServer(in_turn(hang())) as server:
        assert stop_of(server, budget=Budget(replace(NO_LIMITS, time_limit=0.3))).reason is Stop.TIME_LIMIT


@pytest.mark.parametrize(("worked", "stop"), [(0, Stop.PROVIDER_ERROR), (3600, Stop.TIME_LIMIT)])
def test_an_outage_that_uses_up_the_time_limit_is_the_providers_fault(worked, stop):
    load_litellm()
    with ModelServer(in_turn(fail(503, headers={"Retry-After": 60}))) as server:
        budget = Budget(replace(NO_LIMITS, time_limit=worked + 3), elapsed=worked)
        assert stop_of(server, budget=budget, retry_time=900).reason is stop


def test_a_cap_is_overrun_by_no_more_than_the_calls_in_flight():
    run = Budget(replace(NO_LIMITS, step_limit=30), stop=Stop.RUN_LIMIT)

    def spend(server):
        with pytest.raises(Stopped) as caught:
            while True:
                ask(server, budget=Budget(NO_LIMITS, run))
        return caught.value.reason

    with ModelServer(in_turn(say("hi"))) as server, ThreadPoolExecutor(4) as pool:
        assert set(pool.map(spend, [server] * 4)) == {Stop.RUN_LIMIT}
    assert 30 <= run.usage.calls == len(server.requests) < 30 + 4


def test_calls_in_turn_share_a_thread_and_a_connection():
    handlers = set()
    with ModelServer(lambda _: handlers.add(threading.current_thread()) or say("hi")) as server:
        ask(server)
        before = sum(thread.name == "model-request" for thread in threading.enumerate())
        run_agent(server, 10)
    assert sum(thread.name == "model-request" for thread in threading.enumerate()) == before
    assert len(handlers) == 1


def test_litellm_loads_late_and_an_abandoned_request_does_not_block_exit():
    script = """
import sys, threading
from agents.loop.agent import Agent
from agents.model.background import DaemonPool
from agents.model.client import ModelOptions, connect, preflight
options = ModelOptions(model="local", api_base="http://127.0.0.1:1/v1")
preflight(options), connect(options)("worker"), DaemonPool().submit(threading.Event().wait)
print("litellm" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "False\n"


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({}, "--model"),
        ({"worker_model": "local", "api_base": "http://localhost/v1"}, "--model"),
        ({"model": "no-such-model"}, "PROVIDER/NAME"),
        ({"model": "nobody/model"}, "PROVIDER/NAME"),
        ({"model": "anthropic/claude-sonnet-5-5"}, "ANTHROPIC_API_KEY"),
        ({"model": "moonshot/kimi-k2.6"}, "MOONSHOT_API_KEY"),
        ({"model": "deepseek/deepseek-v4-pro"}, "DEEPSEEK_API_KEY"),
        ({"model": "local", "api_base": "localhost:8000"}, "http://"),
        ({"model": "local", "api_base": "http://localhost:port"}, "http://"),
        ({"model": "local", "api_base": "http://localhost/v1", "price": "cheap"}, "--price"),
        ({"model": "local", "api_base": "http://localhost/v1", "price": "nan,1"}, "--price"),
    ],
)
def test_bad_settings_get_one_line_with_the_remedy(options, remedy, capfd):
    with pytest.raises(UserError, match=remedy):
        preflight(ModelOptions(**options))
    assert capfd.readouterr() == ("", "")


def test_a_key_may_come_from_the_environment_or_an_option(monkeypatch):
    options = ModelOptions(model="deepseek/deepseek-v4-pro")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "")
    with pytest.raises(UserError, match="DEEPSEEK_API_KEY"):
        preflight(options)
    preflight(replace(options, api_key="given"))
    monkeypatch.setenv("DEEPSEEK_API_KEY", "set")
    preflight(options)
