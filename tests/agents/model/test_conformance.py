"""The same behaviour on every protocol, through real litellm, against servers that refuse whatever is not exact."""

import json
from functools import partial

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agents.budget import Budget
from agents.event_log import EventLog
from agents.events import EVENT, Replied
from agents.model.client import connect
from agents.model.messages import Message
from agents.model.options import NO_LIMITS
from agents.model.protocol import Listener, ToolSpec
from agents.stop import Stop, Stopped
from agents.task import Task
from harness.demo.recording import Recording
from harness.doctor import check_models
from harness.run_episode import run_task
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings
from tests.support import provider_servers as providers
from tests.support.provider_servers import COMPLETION, KEY, PROMPT, ProviderServer

pytestmark = pytest.mark.slow

ROUTES = {
    "anthropic": (providers.Anthropic(), "anthropic/claude-opus-4-8"),
    "chat": (providers.OpenAIChat(), "openai/gpt-4.1"),
    "responses": (providers.OpenAIResponses(), "openai/gpt-5.4"),
    "gemini": (providers.Gemini(), "gemini/gemini-3.1-pro-preview"),
    "bedrock": (providers.Bedrock(), "bedrock/us.anthropic.claude-sonnet-5-5"),
    "ollama": (providers.Ollama(), "ollama/qwen3:8b"),
}
REFUSALS = {"anthropic": "refusal", "chat": "content_filter", "responses": "content_filter", "gemini": "SAFETY"}
REFUSALS |= {"bedrock": "guardrail_intervened"}
CUT_OFFS = {"anthropic": "max_tokens", "chat": "length", "responses": "max_output_tokens", "gemini": "MAX_TOKENS"}
CUT_OFFS |= {"bedrock": "max_tokens", "ollama": "length"}
TOOLS = [ToolSpec("bash", "Run.", {"type": "object", "properties": {"command": {"type": "string"}}})]


def two_calls(text, step):
    return [("bash", {"command": "echo one"}), ("bash", {"command": "echo two"})]


@pytest.fixture
def settings_for(monkeypatch):
    """Points each provider's own variables at a server."""

    def point_at(server, model):
        for provider in ("ANTHROPIC", "OPENAI", "GEMINI", "OLLAMA", "AZURE", "MOONSHOT", "DEEPSEEK", "ZAI", "VERTEXAI"):
            monkeypatch.setenv(f"{provider}_API_BASE", server.url)
        monkeypatch.setenv(f"{model.partition('/')[0].upper()}_API_KEY", KEY)
        monkeypatch.setenv("AWS_BEDROCK_RUNTIME_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_REGION_NAME", "eu-west-1")
        for name, value in zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), providers.AWS_KEYS, strict=True):
            monkeypatch.setenv(name, value)
        return Settings.of(model=model, retry_time=0, sandbox="local")

    return point_at


@pytest.fixture
def ask(settings_for):
    def ask_once(route, budget, **behaviour):
        protocol, model = ROUTES[route]
        with ProviderServer(protocol, two_calls, **behaviour) as server:
            worker = connect(settings_for(server, model).models)("worker")
            return worker.reply([Message("user", "Go.")], TOOLS, budget, Listener())

    return ask_once


@pytest.mark.parametrize("route", ROUTES)
def test_a_whole_episode_of_two_rounds(route, settings_for, tmp_path):
    (protocol, model), demo, events = ROUTES[route], Recording.bundled(), []
    task = Task(demo.issue, test_command="python -m unittest")  # This starts much faster than pytest.
    demo.unpack(tmp_path / "repository")

    def script(text, step):
        heading = max(demo.replies, key=lambda heading: text.rfind(f"# {heading}\\n"))
        return [("bash", {"command": "true"}), *demo.replies[heading][step].items()]

    with ProviderServer(protocol, script) as server:
        settings = settings_for(server, model)
        open_sandbox = partial(LocalSandbox, tmp_path / "repository")
        result = run_task(task, open_sandbox, settings, EventLog([events.append]), Budget(settings.limits))

    assert server.faults == []
    assert (result.status, result.rounds) == ("verified", 2)
    calls, usage = len(server.requests), result.usage
    assert (usage.calls, usage.prompt_tokens, usage.completion_tokens) == (calls, calls * PROMPT, calls * COMPLETION)
    assert route == "ollama" or (usage.cached_tokens == calls * providers.CACHED and usage.cost > 0)
    replies = [event for event in events if isinstance(event, Replied)]
    assert [EVENT.validate_json(EVENT.dump_json(event)) for event in replies] == replies


@pytest.mark.parametrize("route", REFUSALS)
def test_a_refusal_under_status_200_stops_the_conversation_and_is_counted(route, ask):
    with pytest.raises(Stopped, match=r"refused.*--fallback-model") as caught:
        ask(route, budget := Budget(NO_LIMITS), stop=REFUSALS[route])
    assert (caught.value.reason, budget.usage.calls) == (Stop.REFUSED, 1)


@pytest.mark.parametrize("route", CUT_OFFS)
def test_a_reply_that_hit_its_length_limit_is_marked_even_if_it_has_calls(route, ask):
    assert ask(route, Budget(NO_LIMITS), stop=CUT_OFFS[route]).cut_off


@pytest.mark.parametrize("route", ROUTES)
def test_a_stream_that_breaks_off_is_no_reply_and_is_counted(route, ask):
    with pytest.raises(Stopped, match="broke off") as caught:
        ask(route, budget := Budget(NO_LIMITS), damage=lambda data: data[: len(data) * 2 // 3])
    assert (caught.value.reason, budget.usage.estimated_calls) == (Stop.PROVIDER_ERROR, 1)


@pytest.mark.parametrize("route", ["anthropic", "responses"])
def test_a_stream_that_breaks_off_while_the_model_reasons_in_silence_is_counted(route, ask):
    with pytest.raises(Stopped, match="broke off"):
        ask(route, budget := Budget(NO_LIMITS), damage=lambda data: b"\n\n".join(data.split(b"\n\n")[:2]))
    assert budget.usage.estimated_calls == 1


@pytest.mark.parametrize(
    ("route", "error"),
    [
        ("anthropic", b'data: {"type": "error", "error": {"type": "overloaded_error", "message": "Slow down"}}\n\n'),
        ("chat", b'data: {"error": {"code": 502, "message": "Slow down"}, "choices": []}\n\n'),
        ("responses", b'data: {"type": "error", "code": "server_error", "message": "Slow down"}\n\n'),
        ("gemini", b'data: {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Slow down"}}\n\n'),
        ("bedrock", providers.Bedrock.frame({":exception-type": "throttlingException"}, {"message": "Slow down"})),
        ("ollama", b'{"error": "Slow down"}\n'),
    ],
)
def test_an_error_inside_a_stream_is_an_outage_and_costs_nothing_before_any_text(route, error, ask):
    with pytest.raises(Stopped, match=r"did not answer \(Slow down\)"):
        ask(route, budget := Budget(NO_LIMITS), damage=lambda data: error)
    assert budget.usage.calls == 0


@pytest.mark.parametrize(
    ("protocol", "model"),
    [
        (providers.OpenAIChat(), "azure/my-deployment"),
        (providers.OpenAIResponses(), "azure/gpt-5.6"),
        (providers.OpenAIChat(), "moonshot/kimi-k3"),
        (providers.OpenAIChat(), "deepseek/deepseek-v4-pro"),
        (providers.OpenAIChat(), "zai/glm-5.3"),
        (providers.Anthropic(), "anthropic/claude-haiku-4-5"),
        (providers.Anthropic(), "anthropic/claude-sonnet-5-5"),
    ],
)
def test_the_doctor_takes_two_turns_on_further_routes(protocol, model, settings_for):
    with ProviderServer(protocol, two_calls) as server:
        finding, *_ = check_models(settings_for(server, model).models, call=True)
    assert (server.faults, finding.verdict, len(server.requests)) == ([], "ok", 2)


@pytest.mark.parametrize(
    ("protocol", "model"),
    [(providers.Gemini(), "gemini-3.1-pro-preview"), (providers.AnthropicOnVertex(), "claude-sonnet-5-5")],
)
def test_vertex_signs_in_with_a_service_account(protocol, model, settings_for, monkeypatch):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with ProviderServer(protocol, two_calls) as server:
        account = {"type": "service_account", "project_id": "p", "client_email": "a@p.invalid"}
        account |= {"private_key": key.decode(), "token_uri": f"{server.url}/token"}
        monkeypatch.setenv("VERTEXAI_CREDENTIALS", json.dumps(account))
        monkeypatch.setenv("VERTEXAI_PROJECT", "p")
        monkeypatch.setenv("VERTEXAI_LOCATION", "global")
        options = Settings.of(model=f"vertex_ai/{model}", api_base=server.url).models
        (finding,) = check_models(options, call=True)
    assert (server.faults, finding.verdict, len(server.requests)) == ([], "ok", 2)


@pytest.mark.parametrize(
    ("route", "field", "value"),
    [("anthropic", "thinking", "adaptive"), ("responses", "reasoning", "medium"), ("chat", "store", "false")],
)
def test_by_default_models_reason_and_nothing_is_stored(route, field, value, settings_for):
    protocol, model = ROUTES[route]
    with ProviderServer(protocol, two_calls) as server:
        list(check_models(settings_for(server, model).models, call=True))
    assert value in json.dumps(server.requests[0][field])
