"""Which failures stop a call, and which are waited out."""

import socket
import ssl
import subprocess
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from agents.budget import Budget
from agents.model.client import connect
from agents.model.messages import Message, Usage
from agents.model.options import NO_LIMITS, ModelOptions
from agents.model.protocol import UnexplainedBadRequest
from agents.stop import Stop, Stopped
from benchmarks.support.model_server import ModelServer, Response, fail, hang, in_turn, say
from tests.support.model_calls import OPENING, Notes, ask, stop_of

pytestmark = pytest.mark.slow


def test_words_in_the_request_that_an_error_quotes_do_not_decide_its_meaning():
    quoting = Response(body={"detail": [{"msg": "Field required", "input": "insufficient funds"}]}, status=422)
    with ModelServer(in_turn(quoting)) as server:
        assert stop_of(server).reason is Stop.MODEL_REJECTED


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
    for module in ("agents.budget", "agents.meter", "agents.model.retry"):
        monkeypatch.setattr(f"{module}.time", clock)
    with ModelServer(in_turn(fail(503, headers={"Retry-After": 600}))) as server:
        budget = Budget(replace(NO_LIMITS, time_limit=1000), elapsed=1000 - waited)
        assert stop_of(server, budget=budget, retry_time=900).reason is stop
