"""From the settings to a model for each role, and the checks that come before anything is spent."""

import functools
import importlib.util
import math
from collections.abc import Sequence
from typing import get_args
from urllib.parse import urlsplit
from urllib.request import getproxies

from agents.model.fallback import SECONDS_BEFORE_FALLBACK, WithFallback
from agents.model.keys import missing_key_variables
from agents.model.litellm_model import LiteLLMModel
from agents.model.options import ModelOptions, ModelProfile
from agents.model.price import ASSUMED_PRICE, Price
from agents.model.profiles import SELF_HOSTED, names_for, profile_for, profiles_in_use, with_fallbacks
from agents.model.protocol import Model, Models, Role
from agents.model.route import Route
from agents.model.text_actions import TextActions
from gating.common.errors import UserError
from prompts import Prompts


def connect(options: ModelOptions, prompts: Prompts | None = None) -> Models:
    """The model for each role. `prompts` holds the text action format. Nothing is loaded until a model is asked for."""

    @functools.cache
    def first_that_answers(name: str, *fallbacks: str) -> Model:
        retry_time = min(options.retry_time, SECONDS_BEFORE_FALLBACK if fallbacks else math.inf)
        model = open_model(profile_for(name, options), options.request_timeout, retry_time, prompts)
        return WithFallback(model, name, first_that_answers(*fallbacks), fallbacks[0]) if fallbacks else model

    def model_for(role: Role, number: int = 1) -> Model:
        names = names_for(role, options)
        return first_that_answers(*with_fallbacks([names[(number - 1) % len(names)]], options))

    return model_for


def open_model(profile: ModelProfile, request_timeout: float, retry_time: float, prompts: Prompts | None) -> Model:
    """One model, without its fallback."""
    model = LiteLLMModel(profile, request_timeout, retry_time)
    return TextActions(model, prompts or Prompts()) if profile.actions == "text" else model


def preflight(options: ModelOptions, roles: Sequence[Role] = get_args(Role)) -> None:
    """Raise UserError unless each of `roles` has a model that can be called. Sends nothing.

    A model on the user's own server is checked without waiting for litellm to load.
    """
    _check_proxies()
    for name, profile in profiles_in_use(roles, options).items():
        if profile.price:
            Price.parse(profile.price)
        if profile.api_key_variable and not profile.api_key:
            raise UserError(f"There is no key for the profile {name}: its api_key_variable names an unset variable.")
        if profile.name.startswith("vertex_ai") and not _is_installed("google.auth"):
            raise UserError(f"{profile.name} needs Google's sign-in library. Install srma[vertex].")
        if profile.api_base:
            _check_address(name, profile.api_base)
        else:
            _check_key(profile, Route.to(profile))


def price_warnings(options: ModelOptions, roles: Sequence[Role] = get_args(Role)) -> list[str]:
    """A line for each model without a known price, which the user must see before any money is spent."""
    rates = f"${ASSUMED_PRICE.input:g} in and ${ASSUMED_PRICE.output:g} out"
    return [
        f"No price is known for {name}, so the cost limits count it at {rates} per million tokens. "
        "Give --price, which is 0,0 for a free server."
        for name, profile in profiles_in_use(roles, options).items()
        if not (profile.price or Route.to(profile).price)
    ]


def _check_key(profile: ModelProfile, route: Route) -> None:
    needs_key = not profile.api_key and route.provider not in SELF_HOSTED
    if needs_key and (missing := missing_key_variables(route.provider, route.arguments["model"])):
        raise UserError(f"There is no key for {profile.name}. Set {' or '.join(missing)}.")


def _check_address(name: str, api_base: str) -> None:
    try:
        address = urlsplit(api_base)
        is_usable = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise UserError(f"The --api-base of {name} is not a web address. Give one such as http://localhost:8000/v1.")


def _check_proxies() -> None:
    for kind, address in getproxies().items():
        scheme, found, _ = address.partition("://")
        if kind in ("http", "https", "all") and found and scheme not in ("http", "https", "socks5", "socks5h"):
            raise UserError(f"{kind.upper()}_PROXY starts with {scheme}://. Use http://, https:// or socks5://.")


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
