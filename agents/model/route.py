"""How to call one model through litellm, with the defaults that its provider needs."""

from dataclasses import dataclass
from typing import Any, Self

from agents.model.exchange import merged
from agents.model.keys import KeyGuard, is_third_party, missing_key_variables
from agents.model.litellm_loader import load_litellm
from agents.model.messages import Json
from agents.model.options import ModelProfile
from agents.model.price import Price
from agents.model.profiles import facts_about, provider_of

OLLAMA_CONTEXT_TOKENS = 32_768
"""Ollama's own default can be as low as 4,096, which is less than the opening of a conversation."""

_NO_KEY = "none"
"""Sent to a server that has no key. litellm insists on one, and would otherwise take the provider's."""


@dataclass(frozen=True)
class Route:
    provider: str
    arguments: Json
    """For `litellm.completion`."""
    extra_body: Json
    served_names: tuple[str, ...]
    """The model's possible names on the user's own server, the likelier first. Empty if the name is certain."""
    context_tokens: int | None
    price: Price | None
    """The user's, or else the list price in litellm's table."""
    guard: KeyGuard
    may_see_images: bool
    """Whether the model takes pictures. Assumed true for a model that litellm's table lacks."""

    @classmethod
    def to(cls, profile: ModelProfile) -> Self:
        """Loads litellm, and sends nothing."""
        provider, model = _provider_and_model(profile)
        is_own_server = is_third_party(provider, profile.api_base)
        name = f"{provider}/{model}"
        facts = facts_about(provider, name)
        context_tokens = profile.context_tokens or facts.get("max_input_tokens")
        body: Json = {}
        if provider == "ollama_chat":
            context_tokens = context_tokens or OLLAMA_CONTEXT_TOKENS
            # For a model that its table lacks, litellm would ask Ollama for facts that srma has no use for.
            load_litellm().model_cost.setdefault(name, {"litellm_provider": provider, "mode": "chat"})
            body = {"options": {"num_ctx": context_tokens}}
        elif provider == "openrouter":
            body = {"provider": {"data_collection": "deny"}}
        elif provider == "openai" and not is_own_server and facts:
            body = {"store": False}
        is_keyless = is_own_server or (profile.api_base and missing_key_variables(provider, name))
        effort = profile.reasoning_effort or _default_effort(profile, provider, facts)
        arguments = {
            "model": name,
            "api_base": profile.api_base,
            "api_key": profile.api_key or (_NO_KEY if is_keyless else None),
            "extra_headers": profile.extra_headers,
            "temperature": profile.temperature,
            "reasoning_effort": effort,
            "max_tokens": profile.reply_tokens or _default_reply_tokens(provider, facts),
            "allowed_openai_params": _unknown_to_litellm(name, provider, effort),
        }
        return cls(
            provider,
            {key: value for key, value in arguments.items() if value is not None},
            merged(body, profile.extra_body or {}),
            _served_names(profile.name) if is_own_server and provider == "openai" else (),
            context_tokens,
            Price.parse(profile.price) if profile.price else Price.from_table(facts),
            KeyGuard.of(provider, profile),
            not facts or bool(facts.get("supports_vision")),
        )


def _provider_and_model(profile: ModelProfile) -> tuple[str, str]:
    """A server of the user's own speaks OpenAI's protocol, unless the name has another provider."""
    provider = provider_of(profile.name, has_address=bool(profile.api_base)) or "openai"
    model = profile.name.removeprefix(f"{provider}/")
    return "ollama_chat" if provider == "ollama" else provider, model  # `ollama/` is an endpoint without tool calls.


def _served_names(name: str) -> tuple[str, ...]:
    """`openai/` usually names the protocol. But it is also the publisher of gpt-oss, which servers keep in the name."""
    if (short := name.removeprefix("openai/")) == name:
        return ()
    return (name, short) if short.startswith("gpt-oss-") else (short, name)


def _default_effort(profile: ModelProfile, provider: str, facts: Json) -> str | None:
    """The provider's usual effort, for models that reason only when asked. They then refuse a temperature."""
    if profile.temperature is not None or not facts.get("supports_reasoning"):
        return None
    if "claude" in facts["key"]:
        return None if facts.get("thinking_always_on") else "high"
    is_gpt = provider in ("openai", "azure", "azure_ai") and facts.get("supports_none_reasoning_effort")
    return "medium" if is_gpt or facts.get("default_reasoning_effort") == "none" else None


def _default_reply_tokens(provider: str, facts: Json) -> Any:
    """Without a number, Bedrock ends Claude's reply at 4,096 tokens. On Claude's other routes litellm sends one."""
    return facts.get("max_output_tokens") if provider == "bedrock" and "claude" in facts.get("key", "") else None


def _unknown_to_litellm(name: str, provider: str, effort: str | None) -> list[str] | None:
    """litellm refuses an effort for any model that its table lacks, though only the server can know."""
    known = load_litellm().get_supported_openai_params(name.partition("/")[2], provider) if effort else None
    return ["reasoning_effort"] if effort and "reasoning_effort" not in (known or ()) else None
