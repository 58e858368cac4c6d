"""Each model gets its own address and key, and no key reaches another host or a message."""

import json

import httpx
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
        ("local", "openai/gpt-5.4", OWN, ["local"]),
        ("local", "openai/qwen", OWN, ["local", "openai/qwen"]),
        ("anthropic/a", "openai/qwen", OWN, ["openai/qwen"]),
        ("openai/gpt-5.4", "openai/qwen", OWN, ["openai/gpt-5.4", "openai/qwen"]),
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


@pytest.mark.parametrize(
    "hosted", [{"name": "anthropic/a", "fallback_model": "local"}, {"name": "openai/gpt-5.4", "api_key": "its own"}]
)
def test_a_hosted_profile_is_not_sent_to_the_address_of_a_local_model(hosted):
    options = Settings.of(model="hosted", profiles={"hosted": hosted}, api_base=OWN).models
    assert (profile_for("hosted", options).api_base, profile_for("local", options).api_base) == (None, OWN)


@pytest.mark.parametrize("is_in_file", [True, False])
@pytest.mark.parametrize(
    ("written", "flags", "expected"),
    [
        ({"model": "moonshot/a"}, {"model": "anthropic/b"}, (None, None, None)),
        ({"model": "moonshot/a"}, {"model": "moonshot/b"}, (None, "k", None)),
        ({"model": "moonshot/a"}, {"check_model": "moonshot/kimi-k3"}, (None, "k", "0,0")),
        ({"model": "ollama/a"}, {"model": "ollama/b"}, (None, "k", "0,0")),
        ({"model": "moonshot/a"}, {"model": "mine"}, ("http://mine", None, None)),
        ({"model": "moonshot/a"}, {"model": "local", "api_base": OWN}, (OWN, None, None)),
        ({"model": "local", "api_base": OWN}, {"model": "anthropic/b"}, (None, None, None)),
        ({"model": "local", "api_base": OWN}, {"model": "openai/b"}, (OWN, "k", "0,0")),
        ({"model": "local", "api_base": OWN}, {"examiner_model": "anthropic/b"}, (OWN, "k", "0,0")),
        ({"model": "local", "api_base": OWN}, {"api_base": "http://other"}, ("http://other", None, "0,0")),
        ({"model": "local", "api_base": OWN}, {"api_base": "http://localhost:9"}, ("http://localhost:9", "k", "0,0")),
        ({"model": "local"}, {"model": "other", "api_base": OWN}, (OWN, "k", "0,0")),
        ({}, {"model": "anthropic/b"}, (None, "k", "0,0")),
    ],
)
def test_a_stored_key_address_and_price_do_not_follow_a_flag_to_another_server(
    written, flags, expected, is_in_file, tmp_path, monkeypatch
):
    lines = []
    for name, value in (written | {"api_key": "k", "price": "0,0"}).items():
        if is_in_file:
            lines.append(f"{name} = {json.dumps(value)}")
        else:
            monkeypatch.setenv(f"SRMA_{name.upper()}", value)
    (file := tmp_path / "srma.toml").write_text("\n".join([*lines, '[profiles.mine]\napi_base = "http://mine"']))
    options = Settings.load(file, **flags).models
    profile = profile_for(options.model, options)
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


@pytest.mark.parametrize("model", ["local", "openai/local", "hosted_vllm/local", "anthropic/local"])
def test_the_key_of_a_protocols_owner_is_not_sent_to_the_users_own_server(model, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, f"MARK-{variable}")
    with ModelServer(in_turn(fail(401))) as server, pytest.raises(Stopped, match="SRMA_API_KEY"):
        ask(model=model, api_base=server.url)
    assert "MARK" not in str(server.headers[0])


@pytest.mark.parametrize("provider", ["hosted_vllm", "lm_studio", "litellm_proxy", "custom_openai"])
def test_a_self_hosted_model_without_an_address_is_not_sent_to_openai(provider, monkeypatch):
    sent = []
    monkeypatch.setattr(httpx.Client, "send", lambda self, request, **options: sent.append(request))
    with pytest.raises(Stopped, match="no address"):
        ask(model=f"{provider}/x", api_key="my-servers-key")
    assert sent == []


def test_a_line_break_is_stripped_from_a_key_and_never_shown_from_a_header():
    with ModelServer(in_turn(say("hi"))) as server:
        ask(model="local", api_base=server.url, api_key="a-key\r\n")
        with pytest.raises(Stopped, match="line break") as caught:
            ask(model="local", api_base=server.url, extra_headers={"X-Key": "MARK\nMARK"})
    assert [headers["authorization"] for headers in server.headers] == ["Bearer a-key"]
    assert (caught.value.reason, "MARK" in caught.value.detail) == (Stop.MODEL_REJECTED, False)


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
    places = ("the-environment", "an-option", "a-header", "the-path", "the-body")
    echo = fail(401, " ".join(f"MARK-in-{place}" for place in places) + " are all wrong")
    extras = {"extra_headers": {"X-Key": "Token MARK-in-a-header", "X-App": "a"}}
    extras |= {"extra_body": {"auth": {"token": "MARK-in-the-body"}}}
    with ModelServer(in_turn(echo)) as server, pytest.raises(Stopped, match="are all wrong") as caught:
        ask(model="local", api_base=f"{server.url}/MARK-in-the-path", api_key="MARK-in-an-option", **extras)
    assert "MARK" not in caught.value.detail + "".join(capfd.readouterr())
