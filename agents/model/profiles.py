"""Which model each role and each worker gets, and with which address, key and settings."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args

from agents.model.litellm_loader import load_litellm
from agents.model.options import ModelOptions, ModelProfile
from agents.model.protocol import Role
from gating.common.errors import UserError

SELF_HOSTED = {None, "hosted_vllm", "litellm_proxy", "llamafile", "lm_studio", "ollama", "ollama_chat"}
"""Providers that stand for the user's own server. None is a name without a provider."""

_FOR_EVERY_MODEL = ("actions", "temperature", "reasoning_effort", "reply_tokens", "fallback_model")
_FOR_ONE_SERVER = ("api_base", "api_key", "price", "context_tokens", "extra_body", "extra_headers")


def names_for(role: Role, options: ModelOptions) -> list[str]:
    """The role's model, as a list because workers may have several. Raises UserError if there is none."""
    if names := _split(getattr(options, f"{role}_model")) or _split(options.model):
        return names
    raise UserError("No model is set. Pass --model PROVIDER/NAME, such as anthropic/claude-sonnet-5-5.")


def profiles_in_use(roles: Iterable[Role], options: ModelOptions) -> dict[str, ModelProfile]:
    """The models of `roles` and their fallbacks, by the name that the settings call them."""
    names = [name for role in roles for name in names_for(role, options)]
    found: dict[str, ModelProfile] = {}
    for name in names:
        if name not in found:
            found[name] = profile_for(name, options)
            names += _split(found[name].fallback_model)
    return found


def profile_for(name: str, options: ModelOptions) -> ModelProfile:
    """The profile called `name`, or a plain one for the model `name`, filled in from the top-level settings."""
    profile = _as_written(name, options)
    if variable := profile.api_key_variable:
        profile = replace(profile, api_key=os.environ.get(variable, ""))
    inherited = _FOR_EVERY_MODEL + (_FOR_ONE_SERVER if _is_on_main_server(profile, options) else ())
    values: dict[str, Any] = {key: getattr(options, key) for key in inherited if getattr(profile, key) is None}
    return replace(profile, **values)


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


def _is_on_main_server(profile: ModelProfile, options: ModelOptions) -> bool:
    """Whether the top-level address and key are meant for this model. They must never reach a second provider.

    `api_base` is for the self-hosted models, and for a main model in OpenAI's protocol. Without any self-hosted model,
    the address and the key are for the main model's provider.
    """
    settings = ["model", *(f"{role}_model" for role in get_args(Role)), "fallback_model"]
    named = [_as_written(name, options) for setting in settings for name in _split(getattr(options, setting))]

    def server(model: ModelProfile) -> tuple[str | None, str | None]:
        return model.api_base, provider_of(model.name, bool(model.api_base or options.api_base))

    def is_self_hosted(model: ModelProfile) -> bool:
        return not model.api_base and server(model)[1] in SELF_HOSTED

    if options.api_base and (profile.api_base or is_self_hosted(profile)):
        return not profile.api_base
    if options.api_base and any(map(is_self_hosted, named)) and server(profile)[1] != "openai":
        return False
    return server(profile) == server(named[0])


def _as_written(name: str, options: ModelOptions) -> ModelProfile:
    return (options.profiles or {}).get(name) or ModelProfile(name)


def _split(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]
