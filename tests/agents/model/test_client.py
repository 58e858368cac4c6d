import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from agents.budget import Budget
from agents.events import EVENT, Replied
from agents.model.client import connect, preflight, price_warnings
from agents.model.litellm_loader import load_litellm
from agents.model.messages import Message, ToolCall, Usage
from agents.model.options import NO_LIMITS, ModelOptions, ModelProfile
from agents.model.protocol import Listener, ToolSpec, UnexplainedBadRequest
from agents.stop import Stop, Stopped
from benchmarks.support.model_server import ModelServer, Response, bash, calls, fail, hang, in_turn, say
from gating.common.errors import UserError
from harness import doctor

pytestmark = pytest.mark.slow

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


@pytest.mark.parametrize(
    ("name", "sent"),
    [("tiny", "tiny"), ("openai/tiny", "tiny"), ("Org/Tiny", "Org/Tiny"), ("openai/gpt-oss-20b", "openai/gpt-oss-20b")],
)
def test_a_local_server_needs_no_key_and_no_provider(name, sent):
    with ModelServer(in_turn(bash("ls"))) as server:
        preflight(ModelOptions(model=name, api_base=server.url))
        (call,) = ask(server, model=name).message.calls
    assert (server.requests[0]["model"], call.name, call.arguments) == (sent, "bash", '{"command": "ls"}')


def test_a_name_that_the_server_does_not_know_is_tried_with_its_prefix():
    with ModelServer(lambda request: say("hi") if request["model"] == "openai/new" else fail(404)) as server:
        model = model_at(server, model="openai/new")
        for _ in range(2):
            model.reply(OPENING, (), Budget(NO_LIMITS), Notes())
    assert [request["model"] for request in server.requests] == ["new", "openai/new", "openai/new"]


def test_a_server_that_refuses_to_stream_is_asked_without():
    refusal = fail(400, "Your organization must be verified to stream this model.")
    with ModelServer(lambda request: refusal if request.get("stream") else say("hi")) as server:
        model = model_at(server)
        for _ in range(2):
            model.reply(OPENING, (), Budget(NO_LIMITS), Notes())
    assert [request.get("stream") for request in server.requests] == [True, None, None]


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


def test_sampling_is_left_to_the_provider_unless_the_user_sets_it():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, model="moonshot/kimi-k2.6")
        ask(server, temperature=0, reasoning_effort="high", reply_tokens=99)
    plain, tuned = server.requests
    assert set(plain) == {"model", "messages", "tools", "stream", "stream_options"}
    assert (tuned["temperature"], tuned["reasoning_effort"], tuned["max_tokens"]) == (0, "high", 99)


@pytest.mark.parametrize("model", ["moonshot/newer-than-litellm", "azure/my-deployment"])
def test_an_effort_reaches_a_model_that_litellm_does_not_know(model):
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, model=model, api_key="key", reasoning_effort="high")
    assert server.requests[0]["reasoning_effort"] == "high"


def test_extra_fields_and_headers_are_sent_and_override_ours():
    extra = {"provider": {"order": ["a"]}, "stream_options": {"include_usage": False}}
    with ModelServer(in_turn(say("hi"))) as server:
        ask(server, model="openrouter/a/b", extra_body=extra, extra_headers={"X-Team": "blue"})
    assert server.requests[0]["provider"] == {"data_collection": "deny", "order": ["a"]}
    assert (server.requests[0]["stream_options"], server.headers[0]["x-team"]) == (extra["stream_options"], "blue")


def test_a_conversation_that_cannot_fit_the_context_is_not_sent():
    with ModelServer(in_turn(say("hi"))) as server:
        stopped = stop_of(server, messages=[Message("user", "word " * 1000)], context_tokens=1000)
    assert (stopped.reason, server.requests) == (Stop.CONTEXT_OVERFLOW, [])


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


def test_words_in_the_request_that_an_error_quotes_do_not_decide_its_meaning():
    quoting = Response(body={"detail": [{"msg": "Field required", "input": "insufficient funds"}]}, status=422)
    with ModelServer(in_turn(quoting)) as server:
        assert stop_of(server).reason is Stop.MODEL_REJECTED


def test_reasoning_from_a_run_folder_of_the_first_release_goes_back():
    said = Message("assistant", "", (ToolCall("toolu_1", "bash", "{}"),), extra={"thinking_blocks": [THINKING]})
    with ModelServer(claude) as server:
        ask(server, [*OPENING, said, Message("tool", "ok", call_id="toolu_1")], model="anthropic/claude-sonnet-5-5")
    assert server.requests[0]["messages"][1]["content"][0] == THINKING


def test_kimis_cached_tokens_get_the_cached_price():
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000, "cached_tokens": 1000}
    with ModelServer(in_turn(replace(say("hi"), usage=usage))) as server:
        usage = ask(server, model="moonshot/kimi-k2.6", api_key="key").usage
    cached_price = load_litellm().model_cost["moonshot/kimi-k2.6"]["cache_read_input_token_cost"]
    assert (usage.cached_tokens, usage.cost) == (1000, pytest.approx(1000 * cached_price))


def test_tokens_are_estimated_if_the_server_reports_none():
    choice = {"index": 0, "finish_reason": "stop", "message": say("word " * 400).message}
    with ModelServer(in_turn(Response(body={"id": "x", "model": "local", "choices": [choice]}))) as server:
        usage = ask(server, [Message("user", "word " * 4000)], price="1,1").usage
    assert 4000 < usage.prompt_tokens < 8000
    assert 400 < usage.completion_tokens < 800
    assert (usage.estimated_calls, usage.cost * 1e6) == (
        1,
        pytest.approx(usage.prompt_tokens + usage.completion_tokens),
    )


@pytest.mark.parametrize("model", [{"price": "1,1,0.5"}, {"model": "moonshot/kimi-k2.6", "api_key": "key"}])
@pytest.mark.parametrize(
    "counted",
    [
        {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 10**6}},
        {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 10**6 + 15},
        {"prompt_tokens": 10**6 + 15, "completion_tokens": -1},
    ],
    ids=["cached tokens apart", "reasoning only in the total", "unknown as -1"],
)
def test_every_billed_token_counts_however_the_server_reports_it(counted, model):
    with ModelServer(in_turn(replace(say("hi"), usage=counted))) as server:
        usage = ask(server, **model).usage
    assert usage.prompt_tokens + usage.completion_tokens == 10**6 + 15
    assert usage.cost > 0.05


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


def error(status, message, /, **fields):
    return Response(body={"error": {"message": f"{message}\nsecond line", **fields}}, status=status)


@pytest.mark.parametrize(
    ("provider", "response", "reason"),
    [
        ("openai", error(401, "Incorrect API key provided", code="invalid_api_key"), Stop.MODEL_REJECTED),
        ("gemini", error(400, "Not valid", details=[{"reason": "API_KEY_INVALID"}]), Stop.MODEL_REJECTED),
        ("moonshot", error(404, "Not found the model", type="resource_not_found_error"), Stop.MODEL_REJECTED),
        ("deepseek", error(400, "Model Not Exist", type="invalid_request_error"), Stop.MODEL_REJECTED),
        ("deepseek", error(402, "Insufficient Balance", type="unknown_error"), Stop.OUT_OF_CREDIT),
        ("openai", error(429, "You exceeded your current quota", code="insufficient_quota"), Stop.OUT_OF_CREDIT),
        ("moonshot", error(429, "Suspended", type="exceeded_current_quota_error"), Stop.OUT_OF_CREDIT),
        ("anthropic", error(400, "Your credit balance is too low", type="invalid_request_error"), Stop.OUT_OF_CREDIT),
        ("anthropic", error(429, "No", details={"error_code": "enforced_spend_limit_reached"}), Stop.OUT_OF_CREDIT),
        (
            "gemini",
            error(429, "Your prepayment credits are depleted.", status="RESOURCE_EXHAUSTED"),
            Stop.OUT_OF_CREDIT,
        ),
        ("zai", error(429, "余额不足", code="1113"), Stop.OUT_OF_CREDIT),
        ("openai", error(400, "Too much", code="context_length_exceeded"), Stop.CONTEXT_OVERFLOW),
        ("openai", error(429, "Request too large for x on tokens per min", type="tokens"), Stop.CONTEXT_OVERFLOW),
        ("anthropic", error(400, "prompt is too long: 9 tokens > 8 maximum"), Stop.CONTEXT_OVERFLOW),
        ("moonshot", error(400, "Your request exceeded model token limit: 262144"), Stop.CONTEXT_OVERFLOW),
        ("openai", error(500, "the request exceeds the available context size"), Stop.CONTEXT_OVERFLOW),
        ("azure", error(400, "The response was filtered", code="content_filter"), Stop.REFUSED),
        ("deepseek", error(400, "Content Exists Risk", type="invalid_request_error"), Stop.REFUSED),
    ],
)
def test_an_error_that_will_not_pass_stops_at_once_under_its_name(provider, response, reason):
    with ModelServer(in_turn(response)) as server:
        stopped = stop_of(server, model=f"{provider}/x", api_key="made-up", retry_time=2)
    assert stopped.reason is reason
    assert len(server.requests) == 1 or response.status == 404
    assert " ".join(response.body["error"]["message"].split()) in stopped.detail


def test_a_bad_request_later_in_a_conversation_may_mean_that_it_is_too_long():
    with ModelServer(in_turn(error(400, "Words that nobody has seen"))) as server:
        stopped = stop_of(server, messages=[*OPENING, Message("assistant", "Hm."), Message("user", "Go on.")])
    assert (type(stopped), stopped.reason) == (UnexplainedBadRequest, Stop.PROVIDER_ERROR)


def test_a_missing_module_stops_at_once_with_the_extra_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    for name in ("AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_TENANT_ID"):
        monkeypatch.setenv(name, "made-up")
    with ModelServer(in_turn(say("hi"))) as server:
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", server.url)
        stopped = stop_of(server, model="azure/my-deployment")
    assert (stopped.reason, "Install srma[azure]" in stopped.detail) == (Stop.MODEL_REJECTED, True)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_an_untrusted_certificate_stops_at_once_with_the_remedy(provider, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer(in_turn(say("hi")))
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server.socket, server.url = (
        context.wrap_socket(server.socket, server_side=True),
        server.url.replace("http", "https"),
    )
    with server:
        stopped = stop_of(server, model=f"{provider}/x", api_key="made-up", notes=(notes := Notes()))
    assert (stopped.reason, "SSL_CERT_FILE" in stopped.detail, notes.waits) == (Stop.MODEL_REJECTED, True, [])


def test_a_socks_proxy_in_the_environment_is_no_obstacle():
    script = """
import sys
from agents.model.options import ModelOptions
from harness.doctor import check_models
print(next(check_models(ModelOptions(model="local", api_base=sys.argv[1]), call=True)).verdict)
"""
    with ModelServer(in_turn(bash("ls"))) as server:
        proxy = {"all_proxy": f"socks5://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        assert subprocess.check_output([sys.executable, "-c", script, server.url], env=os.environ | proxy) == b"ok\n"


@pytest.mark.parametrize("provider", ["openai", "openrouter", "hosted_vllm", "moonshot", "zai", "anthropic"])
def test_no_route_retries_underneath_us(provider):
    with ModelServer(in_turn(fail(500))) as server:
        stopped = stop_of(server, model=f"{provider}/x", retry_time=0)
    assert (stopped.reason, len(server.requests)) == (Stop.PROVIDER_ERROR, 1)


def test_a_failing_or_silent_provider_is_tried_again_and_the_abandoned_request_is_counted():
    notes, budget = Notes(), Budget(NO_LIMITS)
    with ModelServer(in_turn(hang(), fail(502, "down"), say("back"))) as server:
        reply = ask(server, budget=budget, notes=notes, request_timeout=1, retry_time=60, price="1,1")
    assert reply.message.content == "back"
    assert budget.usage == sum(notes.discards, Usage()) + reply.usage
    assert notes.discards[0].cost > 0
    assert notes.waits[0][0] < notes.waits[1][0]
    assert any("down" in reason for _, reason in notes.waits)


@pytest.mark.parametrize(
    ("provider", "busy"),
    [
        ("openai", fail(429, headers={"Retry-After": "500"})),
        ("deepseek", fail(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})),
        ("anthropic", fail(529, headers={"Retry-After": "500"})),
        ("gemini", error(429, "You exceeded your current quota", details=[{"retryDelay": "500s"}])),
    ],
)
def test_a_busy_provider_pauses_every_agent_of_the_run_that_uses_that_model(provider, busy):
    run = Budget(NO_LIMITS)
    with ModelServer(in_turn(busy, say("hi"))) as server:
        for budget in (Budget(NO_LIMITS, run), Budget(NO_LIMITS, run)):
            notes = Notes(partial(budget.cancel, Stopped(Stop.INTERRUPTED)))
            stop_of(server, model=f"{provider}/x", api_key="made-up", budget=budget, notes=notes, retry_time=1e10)
            assert notes.waits[0][0] > 200
        assert len(server.requests) == 1
        assert ask(server, budget=run).message.content == "hi"


def test_a_server_that_was_never_there_is_not_waited_for():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = connect(ModelOptions(model="local", api_base=f"http://127.0.0.1:{closed.getsockname()[1]}/v1"))
        with pytest.raises(Stopped, match="--api-base") as caught:
            model("worker").reply(OPENING, (), Budget(NO_LIMITS), Notes())
    assert caught.value.reason is Stop.PROVIDER_ERROR


def test_cancelling_an_ancestor_frees_a_thread_from_a_silent_provider():
    run = Budget(NO_LIMITS)
    with ModelServer(lambda _: run.cancel(Stopped(Stop.INTERRUPTED)) or hang()) as server:
        assert stop_of(server, budget=Budget(NO_LIMITS, Budget(NO_LIMITS, run))).reason is Stop.INTERRUPTED
    assert run.usage.estimated_calls == 1


def test_the_time_limit_ends_a_request_in_flight():
    budget = Budget(replace(NO_LIMITS, time_limit=1000))
    with ModelServer(lambda _: budget.carry_over(Usage(), elapsed=1000) or hang()) as server:
        assert stop_of(server, budget=budget).reason is Stop.TIME_LIMIT


@pytest.mark.parametrize(("waited", "stop"), [(500, Stop.PROVIDER_ERROR), (5, Stop.TIME_LIMIT)])
def test_an_outage_that_uses_up_the_time_limit_is_the_providers_fault(waited, stop, monkeypatch):
    now = [1.0]
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda seconds: now.append(now.pop() + seconds))
    for module in ("agents.budget", "agents.model.retry"):
        monkeypatch.setattr(f"{module}.time", clock)
    with ModelServer(in_turn(fail(503, headers={"Retry-After": 600}))) as server:
        budget = Budget(replace(NO_LIMITS, time_limit=1000), elapsed=1000 - waited)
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
options = ModelOptions(model="local", api_base="http://127.0.0.1:1/v1", price="1,1")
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
        ({"model": "a", "profiles": {"a": ModelProfile("zai/x", api_key_variable="UNSET")}}, "api_key_variable"),
        ({"model": "zai/glm-5.3"}, "ZAI_API_KEY"),
        ({"model": "azure/gpt-5.6"}, "AZURE_API_KEY"),
        ({"model": "local", "api_base": "http://localhost/v1", "fallback_model": "xai/grok"}, "XAI_API_KEY"),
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


def test_the_user_is_told_of_a_model_without_a_price():
    options = ModelOptions(model="local", api_base="http://localhost/v1")
    (warning,) = price_warnings(options)
    assert "No price is known for local" in warning
    assert price_warnings(replace(options, price="0,0")) == price_warnings(ModelOptions(model="moonshot/kimi-k3")) == []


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


@pytest.mark.parametrize(("status", "was_slow", "counted"), [(504, True, 1), (504, False, 0), (503, True, 0)])
def test_a_request_that_a_gateway_gave_up_on_is_counted(status, was_slow, counted, monkeypatch):
    monkeypatch.setattr("agents.model.exchange._SECONDS_TO_BEGIN", 0 if was_slow else 1e9)
    with ModelServer(in_turn(fail(status))) as server:
        stop_of(server, budget=(budget := Budget(NO_LIMITS)), retry_time=0)
    assert budget.usage.estimated_calls == counted


def test_the_doctor_tries_a_single_roles_model_and_gives_up_on_one_that_never_ends(monkeypatch):
    monkeypatch.setattr(doctor, "_MODEL_TIME_LIMIT", 0.01)
    with ModelServer(in_turn(hang())) as server:
        options = ModelOptions(examiner_model="local", api_base=server.url, price="0,0")
        missing, tried = doctor.check_models(options, call=True)
    assert (missing.verdict, tried.verdict) == ("warn", "fail") and "did not finish" in tried.text


def test_models_that_are_each_others_fallback_are_each_asked_once():
    profiles = {"a": ModelProfile("a", fallback_model="b"), "b": ModelProfile("b", fallback_model="a")}
    with ModelServer(in_turn(fail(503))) as server:
        assert stop_of(server, model="a", profiles=profiles, retry_time=0).reason is Stop.PROVIDER_ERROR
    assert [request["model"] for request in server.requests] == ["a", "b"]
