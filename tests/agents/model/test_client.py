"""What a request holds, and how it reaches a server."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.budget import Budget
from agents.model.client import preflight
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.stop import Stop
from benchmarks.support.model_server import ModelServer, bash, fail, in_turn, say
from tests.support.model_calls import OPENING, Notes, ask, claude, model_at, run_agent, stop_of

pytestmark = pytest.mark.slow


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
