"""Each model gets its own address and key, and no key reaches another host or a message."""

import pytest

from agents.budget import Budget
from agents.model.client import connect
from agents.model.messages import Message
from agents.model.options import NO_LIMITS
from agents.model.profiles import profile_for
from agents.model.protocol import Listener
from agents.stop import Stop, Stopped
from benchmarks.support.model_server import ModelServer, fail, in_turn, say
from harness.settings import Settings

OWN = "http://localhost/v1"


def ask(role="worker", number=1, **settings):
    model = connect(Settings.of(retry_time=0, **settings).models)(role, number)
    return model.reply([Message("user", "Go.")], (), Budget(NO_LIMITS), Listener())


@pytest.mark.parametrize(
    ("model", "worker_model", "api_base", "on_main_server"),
    [
        ("moonshot/a", "anthropic/b", None, ["moonshot/a"]),
        ("gpt-5.4", "claude-sonnet-5-5", None, ["gpt-5.4"]),
        ("moonshot/a", "moonshot/b", OWN, ["moonshot/a", "moonshot/b"]),
        ("local", "anthropic/b", OWN, ["local"]),
        ("local", "openai/b", OWN, ["local"]),
        ("anthropic/a", "local", OWN, ["local"]),
        ("anthropic/a", "hosted_vllm/b", OWN, ["hosted_vllm/b"]),
        ("openai/a", "local", OWN, ["openai/a", "local"]),
    ],
)
def test_the_top_level_address_key_and_price_are_for_one_server(model, worker_model, api_base, on_main_server):
    options = Settings.of(model=model, worker_model=worker_model, api_base=api_base, api_key="k", price="0,0").models
    for name in (model, worker_model):
        profile = profile_for(name, options)
        expected = (api_base, "k", "0,0") if name in on_main_server else (None, None, None)
        assert (profile.api_base, profile.api_key, profile.price) == expected


def test_each_role_and_each_worker_can_have_its_own_server_key_and_settings(monkeypatch):
    monkeypatch.setenv("SECOND", "second-key")
    with ModelServer(in_turn(say("hi"))) as first, ModelServer(in_turn(say("hi"))) as second:
        other = {"name": "big", "api_base": second.url, "api_key_variable": "SECOND", "reply_tokens": 7}
        settings = {"model": "usual", "worker_model": "small, other", "profiles": {"other": other}}
        for role, number in (("examiner", 1), ("worker", 1), ("worker", 2), ("worker", 3)):
            ask(role, number, api_base=first.url, api_key="first-key", reply_tokens=9, **settings)

    def seen(server):
        pairs = zip(server.requests, server.headers, strict=True)
        return [(request["model"], request["max_tokens"], headers["authorization"]) for request, headers in pairs]

    assert seen(first) == [(name, 9, "Bearer first-key") for name in ("usual", "small", "small")]
    assert seen(second) == [("big", 7, "Bearer second-key")]


@pytest.mark.parametrize("model", ["local", "openai/local", "hosted_vllm/local"])
def test_openais_key_is_not_sent_to_the_users_own_server(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "belongs-to-openai")
    with ModelServer(in_turn(say("hi"))) as server:
        ask(model=model, api_base=server.url)
    assert "belongs-to-openai" not in str(server.headers)


@pytest.mark.parametrize("provider", ["zai", "cerebras", "nvidia_nim"])
def test_a_provider_whose_key_is_missing_is_not_sent_openais(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "belongs-to-openai")
    with ModelServer(in_turn(fail(401))) as server, pytest.raises(Stopped, match="key") as caught:
        ask(model=f"{provider}/x", api_base=server.url)
    assert caught.value.reason is Stop.MODEL_REJECTED
    assert "belongs-to-openai" not in str(server.headers)


def test_one_key_may_be_set_for_two_providers(monkeypatch):
    for name in ("OPENAI_API_KEY", "ZAI_API_KEY"):
        monkeypatch.setenv(name, "a-gateways-key")
    with ModelServer(in_turn(say("hi"))) as server:
        ask(model="zai/x", api_base=server.url)
    assert server.headers[0]["authorization"] == "Bearer a-gateways-key"


def test_a_redirect_is_followed_on_the_same_server_only():
    with ModelServer(in_turn(say("hi"))) as other:
        redirects = [fail(307, headers={"Location": address}) for address in ("/v2/messages", f"{other.url}/messages")]
        with ModelServer(in_turn(*redirects)) as server, pytest.raises(Stopped, match="redirected"):
            ask(model="anthropic/x", api_base=server.url, api_key="a-key")
    assert (len(server.requests), other.requests) == (2, [])


def test_no_secret_reaches_a_message(monkeypatch, capfd):
    monkeypatch.setenv("SOME_TOKEN", "MARK-in-the-environment")
    echo = fail(401, "MARK-in-the-environment MARK-as-option MARK-in-a-header MARK-in-the-path are all wrong")
    with ModelServer(in_turn(echo)) as server, pytest.raises(Stopped, match="all wrong") as caught:
        address = f"{server.url}/MARK-in-the-path"
        ask(model="local", api_base=address, api_key="MARK-as-option", extra_headers={"X-Key": "MARK-in-a-header"})
    assert "MARK" not in caught.value.detail + "".join(capfd.readouterr())
