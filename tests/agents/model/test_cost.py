"""What a call is counted at, and how far a limit can be passed."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agents.budget import Budget
from agents.model.client import price_warnings
from agents.model.litellm_loader import load_litellm
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.model.profiles import profile_for
from agents.stop import Stop, Stopped
from benchmarks.support.loopback import Handler, LoopbackServer
from benchmarks.support.model_server import ModelServer, Response, fail, in_turn, say
from tests.support.model_calls import (
    COUNTED,
    Notes,
    ask,
    claude,
    stop_of,
)

pytestmark = pytest.mark.slow


def test_a_reply_without_choices_is_counted():
    with ModelServer(in_turn(Response(body={"id": "x", "model": "local", "choices": [], "usage": COUNTED}))) as server:
        assert ask(server, retry_time=0).usage.prompt_tokens == 1000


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


class _Endless(Handler):
    def do_POST(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        event = {"choices": [{"index": 0, "delta": {"content": "again " * 50}}]}
        while True:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
            time.sleep(0.001)


@pytest.mark.parametrize(("limit", "value"), [("cost_limit", 0.01), ("token_limit", 1000)])
def test_a_reply_that_never_ends_is_cut_off_at_the_limit_and_counted(limit, value):
    budget, notes = Budget(replace(NO_LIMITS, **{limit: value})), Notes()
    with LoopbackServer(_Endless) as server:
        server.url = server.origin
        assert stop_of(server, budget=budget, notes=notes, price="1,10").reason == limit
    assert notes.discards == [budget.usage] and budget.usage.cost >= 0.01


@pytest.mark.parametrize(
    ("model", "check_model", "priced"),
    [
        ("moonshot/kimi-k2.6", "moonshot/kimi-k3", ["moonshot/kimi-k2.6"]),
        ("moonshot/new", "moonshot/kimi-k3", ["moonshot/new"]),
        ("moonshot/kimi-k3", "moonshot/new", ["moonshot/new"]),
        ("ollama/a", "ollama/b", ["ollama/a", "ollama/b"]),
    ],
)
def test_one_models_price_does_not_replace_the_list_price_of_another(model, check_model, priced):
    options = ModelOptions(model=model, check_model=check_model, price="0.1,0.1")
    assert [name for name in (model, check_model) if profile_for(name, options).price] == priced


def test_the_user_is_told_of_a_model_without_a_price():
    options = ModelOptions(model="local", api_base="http://localhost/v1")
    (warning,) = price_warnings(options)
    assert "No price is known for local" in warning
    assert price_warnings(replace(options, price="0,0")) == price_warnings(ModelOptions(model="moonshot/kimi-k3")) == []


@pytest.mark.parametrize(("status", "was_slow", "counted"), [(504, True, 1), (504, False, 0), (503, True, 0)])
def test_a_request_that_a_gateway_gave_up_on_is_counted(status, was_slow, counted, monkeypatch):
    monkeypatch.setattr("agents.model.exchange._SECONDS_TO_BEGIN", 0 if was_slow else 1e9)
    with ModelServer(in_turn(fail(status))) as server:
        stop_of(server, budget=(budget := Budget(NO_LIMITS)), retry_time=0)
    assert budget.usage.estimated_calls == counted
