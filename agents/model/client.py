"""Any provider's model, through litellm."""

import functools
import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import TypeVar, get_args
from urllib.parse import urlsplit

from agents.budget import POLL_SECONDS, Budget
from agents.model.background import DaemonPool
from agents.model.chat_format import Json, read_reply, write_messages, write_tools
from agents.model.errors import Transient, interpret, is_stale_thinking
from agents.model.library import client_for, is_loaded, load_litellm, preload
from agents.model.messages import Message, Reply
from agents.model.options import ModelOptions
from agents.model.price import Price
from agents.model.protocol import Model, Models, OnWait, Role, ToolSpec
from agents.model.retry import with_retries
from agents.model.text_actions import TextActions
from agents.stop import Stop, Stopped
from gating.common.errors import UserError
from prompts import Prompts

__all__ = ["LiteLLMModel", "connect", "preflight", "preload"]

T = TypeVar("T")

_REQUESTS = DaemonPool()
_SECONDS_FOR_FIRST_CONTACT = 3


class LiteLLMModel:
    """A Model. Making one loads nothing and sends nothing."""

    def __init__(self, name: str, options: ModelOptions) -> None:
        self._name, self._options = name, options
        self._price = Price.parse(options.price) if options.price else None
        self._needs_cache_marks = "claude" in name.lower() or name.startswith("anthropic/")
        self._has_answered = False
        self._stale_thinking: set[int] = set()

    def reply(self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget, on_wait: OnWait) -> Reply:
        try:
            reply = with_retries(lambda: self._ask(messages, tools, budget), self._patience, budget, on_wait)
        except Transient as failure:
            remedy = (
                "Check the server at --api-base" if self._options.api_base else "Check the network and the provider"
            )
            raise Stopped(Stop.PROVIDER_ERROR, f"{self._name} did not answer ({failure}). {remedy}.") from None
        self._has_answered = True
        budget.charge(reply.usage)
        return reply

    def _patience(self, failure: Transient) -> float:
        """An address that has never answered is more likely mistyped than down."""
        is_doubtful = failure.unreachable and not self._has_answered
        return min(self._options.retry_time, _SECONDS_FOR_FIRST_CONTACT if is_doubtful else math.inf)

    def _ask(self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget) -> Reply:
        """One request. The deadline is ours, since a socket's starts again with every keep-alive byte."""
        if not is_loaded():
            _outcome(_REQUESTS.submit(load_litellm), budget, timeout=math.inf)
        return _outcome(_REQUESTS.submit(lambda: self._send(messages, tools)), budget, self._options.request_timeout)

    def _send(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Reply:
        if self._stale_thinking:
            messages = [replace(m, extra={}) if _thinking(m) in self._stale_thinking else m for m in messages]
        written = write_messages(messages, mark_cache=self._needs_cache_marks)
        try:
            response = load_litellm().completion(messages=written, tools=write_tools(tools) or None, **self._settings)
        except Exception as error:
            if is_stale_thinking(error) and (sent := set(filter(None, map(_thinking, messages)))):
                self._stale_thinking.update(sent)  # Remembered, so that later requests share this one's prefix.
                return self._send(messages, tools)
            is_opening = all(message.role != "assistant" for message in messages)
            raise interpret(error, self._name, key=self._options.api_key, is_opening=is_opening) from None
        return read_reply(response, self._price)

    @functools.cached_property
    def _settings(self) -> Json:
        options = self._options
        route = _route(self._name, options)
        wanted = {
            "client": client_for(route),
            "api_base": options.api_base,
            "api_key": options.api_key or ("none" if options.api_base and _missing_keys(route) else None),
            "temperature": options.temperature,
            "reasoning_effort": options.reasoning_effort,
            "max_tokens": options.reply_tokens,
            # Else litellm refuses it for any model that its table lacks, though only the server can know.
            "allowed_openai_params": ["reasoning_effort"] if options.api_base and route.startswith("openai/") else None,
        }
        given = {key: value for key, value in wanted.items() if value is not None}
        return {"model": route, "timeout": options.request_timeout, "max_retries": 0, **given}


def _thinking(message: Message) -> int | None:
    blocks = message.extra.get("thinking_blocks")
    return hash(str(blocks)) if blocks else None


def _outcome(future: Future[T], budget: Budget, timeout: float) -> T:
    deadline = time.monotonic() + timeout
    while not wait([future], POLL_SECONDS).done:
        budget.check_waiting()
        if time.monotonic() > deadline:
            raise Transient(f"no reply within the --request-timeout of {timeout:g} s")
    return future.result()


def connect(options: ModelOptions, prompts: Prompts | None = None) -> Models:
    """The model for each role. `prompts` holds the text action format. Nothing is loaded until the first reply."""

    @functools.cache
    def named(name: str) -> Model:
        model = LiteLLMModel(name, options)
        return TextActions(model, prompts or Prompts()) if options.actions == "text" else model

    def model_for(role: Role, number: int = 1) -> Model:
        names = _names_for(role, options)
        return named(names[(number - 1) % len(names)])

    return model_for


def preflight(options: ModelOptions, roles: Sequence[Role] = get_args(Role)) -> None:
    """Raise UserError unless each of `roles` has a model, a known provider and a key. Sends nothing.

    With `api_base`, any name will do and no key is needed, so this does not wait for litellm to load.
    """
    names = dict.fromkeys(name for role in roles for name in _names_for(role, options))
    if options.price:
        Price.parse(options.price)
    if options.api_base:
        _check_address(options.api_base)
        return
    for name in names:
        _check_provider(name, options)


def _names_for(role: Role, options: ModelOptions) -> list[str]:
    name: str = (getattr(options, f"{role}_model") or options.model or "").strip()
    if not name:
        raise UserError("No model is set. Pass --model PROVIDER/NAME, such as anthropic/claude-sonnet-5-5.")
    return [part.strip() for part in name.split(",")]


def _check_address(api_base: str) -> None:
    try:
        address = urlsplit(api_base)
        is_usable = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise UserError("--api-base is not a web address. Give one such as http://localhost:8000/v1.")


def _check_provider(name: str, options: ModelOptions) -> None:
    litellm = load_litellm()
    try:
        litellm.get_llm_provider(name)
    except litellm.BadRequestError:
        remedy = "Write it as PROVIDER/NAME, or give your own server with --api-base"
        raise UserError(f"No provider is known for the model {name!r}. {remedy}.") from None
    if not options.api_key and (missing := _missing_keys(name)):
        raise UserError(f"There is no key for {name}. Set {' or '.join(missing)}.")


def _route(name: str, options: ModelOptions) -> str:
    """litellm's name for the model. One's own server speaks OpenAI's protocol, unless the name has a provider."""
    provider, slash, _ = name.partition("/")
    has_provider = slash and provider in load_litellm().provider_list
    return f"openai/{name}" if options.api_base and not has_provider else name


def _missing_keys(route: str) -> list[str]:
    """Only keys: litellm also lists addresses that have defaults, and cloud credentials that may be in files."""
    usual = f"{route.partition('/')[0].upper()}_API_KEY"
    if os.environ.get(usual) == "":  # As an unset secret arrives in CI.
        return [usual]
    return [name for name in load_litellm().validate_environment(route)["missing_keys"] if name.endswith("_API_KEY")]
