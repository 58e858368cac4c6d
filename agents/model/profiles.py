"""Which model each role and each worker gets, and with which address, key and settings."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args
from urllib.parse import urlsplit

from agents.model.litellm_loader import load_litellm
from agents.model.messages import Json
from agents.model.options import ModelOptions, ModelProfile
from agents.model.price import Price
from agents.model.protocol import Role
from gating.common.errors import UserError

SELF_HOSTED = {None, "hosted_vllm", "litellm_proxy", "llamafile", "lm_studio", "ollama", "ollama_chat"}
"""Providers that stand for the user's own server. None is a name without a provider."""

_FOR_EVERY_MODEL = ("actions", "temperature", "reasoning_effort", "reply_tokens", "fallback_model")
_FOR_ONE_HOST = ("api_key", "extra_headers")
_FOR_ONE_SERVER = (*_FOR_ONE_HOST, "api_base", "price", "context_tokens", "extra_body")


def names_for(role: Role, options: ModelOptions) -> list[str]:
    """The role's model, as a list because workers may have several. Raises UserError if there is none."""
    if names := _split(getattr(options, f"{role}_model")) or _split(options.model):
        return names
    raise UserError("No model is set. Pass --model PROVIDER/NAME, such as anthropic/claude-sonnet-5-5.")


def with_fallbacks(names: Iterable[str], options: ModelOptions) -> list[str]:
    """`names`, then their fallbacks and the fallbacks of those, each once."""
    found = list(names)
    for name in found:
        fallbacks = _as_written(name, options).fallback_model
        found += [new for new in _split(options.fallback_model if fallbacks is None else fallbacks) if new not in found]
    return list(dict.fromkeys(found))


def names_in_use(options: ModelOptions) -> list[str]:
    """Every model and profile that a role or a fallback names. The main model is first."""
    settings = ["model", *(f"{role}_model" for role in get_args(Role))]
    return with_fallbacks((name for setting in settings for name in _split(getattr(options, setting))), options)


def profiles_in_use(roles: Iterable[Role], options: ModelOptions) -> dict[str, ModelProfile]:
    """The models of `roles` and their fallbacks, by the name that the settings call them."""
    names = with_fallbacks((name for role in roles for name in names_for(role, options)), options)
    return {name: profile_for(name, options) for name in names}


def profile_for(name: str, options: ModelOptions) -> ModelProfile:
    """The profile called `name`, or a plain one for the model `name`, filled in from the top-level settings."""
    profile = _as_written(name, options)
    inherited = _FOR_EVERY_MODEL + (_FOR_ONE_SERVER if _is_on_main_server(profile, options) else ())
    values: dict[str, Any] = {key: getattr(options, key) for key in inherited if getattr(profile, key) is None}
    if values.get("price") and not _takes_top_level_price(profile, options):
        del values["price"]
    profile = replace(profile, **values)
    key = os.environ.get(profile.api_key_variable) if profile.api_key_variable else profile.api_key
    return replace(profile, api_key=key and key.strip())  # A key that was read from a file often ends in a line break.


def meant_for_another_server(written: ModelOptions, final: ModelOptions) -> tuple[str, ...]:
    """The stored settings in `written` to drop, because the overrides in `final` point at another server.

    A key or an address that was written beside one provider's model must not follow `--model` to another provider.
    A hosted model's price does not even follow it to another model.
    """
    if not any(getattr(written, setting) for setting in _FOR_ONE_SERVER):
        return ()
    if written.model and _models_in_use(written) != _models_in_use(final):
        before, after = _main_servers(written), _main_servers(final)
        if before and after - before - {(_host(written.api_base), None)}:
            return _FOR_ONE_SERVER
        is_hosted = before and after and all(not host and provider not in SELF_HOSTED for host, provider in after)
        if is_hosted and not written.api_base and _priced_models(final) - _priced_models(written):
            return ("price",)
    return _FOR_ONE_HOST if written.api_base and _host(written.api_base) != _host(final.api_base) else ()


def provider_of(name: str, has_address: bool) -> str | None:
    """litellm's provider for a model. At a given address, a name without a provider is one of that server's own."""
    prefix, slash, _ = name.partition("/")
    if slash and prefix in load_litellm().provider_list:
        return prefix
    if has_address:
        return None
    litellm = load_litellm()
    try:
        return str(litellm.get_llm_provider(name)[1])
    except litellm.BadRequestError:
        remedy = "Write it as PROVIDER/NAME, or give your own server with --api-base"
        raise UserError(f"No provider is known for the model {name!r}. {remedy}.") from None


def facts_about(provider: str | None, name: str) -> Json:
    """The entry for a model in litellm's table, or nothing."""
    if provider in SELF_HOSTED:  # litellm would ask the server.
        return {}
    litellm = load_litellm()
    try:
        return dict(litellm.get_model_info(name))
    except litellm.exceptions.ModelNotMappedError:
        return {}


def _takes_top_level_price(profile: ModelProfile, options: ModelOptions) -> bool:
    """A server of the user's own has one price, but a provider has one for each model."""
    return bool(options.api_base) or profile.name in _priced_models(options)


def _priced_models(options: ModelOptions) -> set[str]:
    """The main provider's models that have no price otherwise. If all have one, the main model."""
    models = _models_in_use(options)
    unpriced = (model for model in models if not model.price and _is_on_main_server(model, options))
    return {model.name for model in unpriced if not _list_price(model)} or {model.name for model in models[:1]}


def _list_price(model: ModelProfile) -> Price | None:
    return Price.from_table(facts_about(provider_of(model.name, bool(model.api_base)), model.name))


def _is_on_main_server(profile: ModelProfile, options: ModelOptions) -> bool:
    """Whether the top-level address and key are meant for this model. They must never reach a second provider.

    `api_base` is for the self-hosted models, and for a main model in OpenAI's protocol. Without any self-hosted model,
    the address and the key are for the main model's provider.
    """
    models = _models_in_use(options)

    def server(model: ModelProfile) -> tuple[str | None, str | None]:
        return model.api_base, provider_of(model.name, bool(model.api_base or options.api_base))

    if options.api_base:
        if _is_self_hosted(profile):
            return True
        if profile.api_base or _has_own_key(profile):
            return False
        if any(map(_is_self_hosted, models)) and server(profile)[1] != "openai":
            return False
    return server(profile) == server(models[0])


def _is_self_hosted(model: ModelProfile) -> bool:
    """Whether the model needs the top-level address. `openai/NAME` does if OpenAI has no model called NAME."""
    provider = provider_of(model.name, has_address=True)
    if provider == "openai" and not _has_own_key(model):
        return not model.api_base and model.name.rpartition("/")[2] not in load_litellm().open_ai_chat_completion_models
    return not model.api_base and provider in SELF_HOSTED


def _has_own_key(model: ModelProfile) -> bool:
    return bool(model.api_key or model.api_key_variable)


def _main_servers(options: ModelOptions) -> set[tuple[str | None, str | None]]:
    """The host and provider of each model that gets the top-level settings. Empty if a model still lacks an address.

    The provider is None at an address where the model's name only says which protocol to speak.
    """
    servers = set()
    try:
        for model in _models_in_use(options):
            if _is_on_main_server(model, options):
                address = model.api_base or options.api_base
                provider = provider_of(model.name, bool(address))
                servers.add((_host(address), None if address and provider in {"openai", *SELF_HOSTED} else provider))
    except UserError:
        return set()
    return servers


def _host(address: str | None) -> str | None:
    try:
        return urlsplit(address or "").hostname
    except ValueError:  # `preflight` reports it.
        return None


def _models_in_use(options: ModelOptions) -> list[ModelProfile]:
    return [_as_written(name, options) for name in names_in_use(options)]


def _as_written(name: str, options: ModelOptions) -> ModelProfile:
    return (options.profiles or {}).get(name) or ModelProfile(name)


def _split(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]
