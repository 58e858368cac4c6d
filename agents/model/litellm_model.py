"""Asks any provider's model for one reply, through litellm."""

import functools
import hashlib
import json
import math
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

from agents.budget import POLL_SECONDS, Budget
from agents.model.background import DaemonPool
from agents.model.chat_format import native_turns, read_message, read_usage, write_messages, write_tools
from agents.model.errors import REFUSAL_REMEDY, Failure
from agents.model.exchange import BYTES_PER_TOKEN, Exchange
from agents.model.http_client import complete
from agents.model.keys import secrets_of
from agents.model.messages import Message, Reply, Usage
from agents.model.options import ModelProfile
from agents.model.protocol import Listener, ToolSpec
from agents.model.retry import Transient, with_retries
from agents.model.route import Route
from agents.stop import Stop, Stopped

_REQUESTS = DaemonPool()
_SECONDS_FOR_FIRST_CONTACT = 3

# Why a model stopped, in the words of all the wire formats.
_REFUSED = {"refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive", "safety"}
_REFUSED |= {"recitation", "blocklist", "prohibited_content", "spii", "model_armor"}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "error", "network_error", "insufficient_system_resource"}
_CONTEXT_FULL = "model_context_window_exceeded"

_REFUSES_A_BODY = (400, 404, 413, 415, 422)
"""OpenRouter answers 404 when no provider of a model takes pictures."""
_BLAMES_STREAMING = re.compile(r"(?<![a-z])stream", re.IGNORECASE)
_BLAMES_A_TURN = re.compile(
    r"signature|thinking|encrypted|is unsupported|extra (inputs|fields)|unknown (field|name|parameter)", re.IGNORECASE
)


class LiteLLMModel:
    """A Model. Making one loads nothing and sends nothing."""

    def __init__(self, profile: ModelProfile, request_timeout: float, retry_time: float) -> None:
        self._profile, self._name = profile, profile.name
        self._request_timeout, self._retry_time = request_timeout, retry_time
        # What the server has taught us. Threads that learn the same thing at once do no harm.
        self._has_answered = False
        self._can_stream = True
        self._served_name = 0
        self._rejected_turns: set[int] = set()

    @functools.cached_property
    def _route(self) -> Route:
        return Route.to(self._profile)

    @property
    def discounts_shared_prefix(self) -> bool:
        price = self._route.price
        return price is not None and price.cached < price.input

    def reply(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget, listener: Listener
    ) -> Reply:
        self._check_fits(messages, tools)
        ask = functools.partial(self._ask, messages, tools, budget, listener)
        try:
            reply = with_retries(
                ask, f"{self._name} at {self._profile.api_base}", self._seconds_to_retry, budget, listener
            )
        except Transient as failure:
            where = "the server at --api-base" if self._profile.api_base else "the network and the provider"
            raise Stopped(Stop.PROVIDER_ERROR, f"{self._name} did not answer ({failure}). Check {where}.") from None
        budget.charge(reply.usage)
        return reply

    def _check_fits(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> None:
        """Some servers cut a conversation that is too long and say nothing, so such a conversation is not sent."""
        size = sum(message.size for message in messages) + len(json.dumps(write_tools(tools)))
        if (window := self._route.context_tokens) and size // BYTES_PER_TOKEN > window:
            detail = f"The conversation is too long for the {window:,} --context-tokens of {self._name}."
            raise Stopped(Stop.CONTEXT_OVERFLOW, detail)

    def _seconds_to_retry(self, failure: Transient) -> float:
        """An address that has never answered is more likely mistyped than down."""
        is_doubtful = failure.unreachable and not self._has_answered
        return min(self._retry_time, _SECONDS_FOR_FIRST_CONTACT if is_doubtful else math.inf)

    def _ask(self, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget, listener: Listener) -> Reply:
        """One request, sent again at once if the server only objects to its form. What worked is remembered."""
        stream, served_name, rejected = self._can_stream, self._served_name, self._rejected_turns
        while True:
            sent = list(self._as_sent(messages, rejected))
            named = {"model": self._route.served_names[served_name]} if self._route.served_names else {}
            exchange = Exchange(native_turns(sent), named | self._route.extra_body, stream, self._route.guard)
            outcome = self._request(exchange, sent, tools, budget, listener)
            if isinstance(outcome, Reply):
                self._has_answered, self._can_stream, self._served_name = True, stream, served_name
                self._rejected_turns |= rejected
                return outcome
            meaning = outcome.meaning(
                is_opening=all(message.role != "assistant" for message in messages), has_answered=self._has_answered
            )
            is_unexplained = isinstance(meaning, Stopped) and meaning.reason in (
                Stop.MODEL_REJECTED,
                Stop.PROVIDER_ERROR,
            )
            may_be_form = is_unexplained and outcome.is_bad_request
            if stream and (_lacks_stream_path(exchange) or (may_be_form and _BLAMES_STREAMING.search(outcome.text))):
                stream = False
            elif outcome.status == 404 and not self._has_answered and served_name + 1 < len(self._route.served_names):
                served_name += 1
            elif may_be_form and _BLAMES_A_TURN.search(outcome.text) and any(message.extra for message in sent):
                # Anthropic binds a thinking block to all that came before it, and refuses it in a shortened history.
                rejected = rejected | {_fingerprint(message) for message in sent if message.extra}
            elif outcome.status in _REFUSES_A_BODY and any(message.images for message in sent):
                rejected = rejected | {hash(message.images) for message in sent if message.images}
            else:
                raise meaning

    def _as_sent(self, messages: Sequence[Message], rejected: set[int]) -> Iterator[Message]:
        """A turn that another model wrote, or that the provider has rejected, loses its signed reasoning and its ids.

        Gemini's ids hold a signature, and Kimi's have characters that Anthropic refuses. Pictures are left out if the
        model cannot see, or if the provider has rejected them.
        """
        # DeepSeek refuses a turn with calls that has no reasoning at all.
        no_reasoning = {"reasoning_content": " "} if self._route.provider == "deepseek" else {}
        ids: dict[str, str] = {}
        for place, message in enumerate(messages):
            is_foreign = message.extra.get("model", self._name) != self._name
            if message.call_id:
                yield replace(message, call_id=ids.pop(message.call_id, message.call_id))
            elif is_foreign or (rejected and _fingerprint(message) in rejected):
                ids = {call.id: _portable_id(f"{place} {call.id}") for call in message.calls}
                calls = tuple(replace(call, id=ids[call.id]) for call in message.calls)
                yield replace(message, calls=calls, extra=no_reasoning)
            elif message.images and (not self._route.may_see_images or hash(message.images) in rejected):
                yield replace(message, images=())
            else:
                yield message

    def _request(
        self,
        exchange: Exchange,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        budget: Budget,
        listener: Listener,
    ) -> Reply | Failure:
        """Send one request. The caller charges for a returned Reply. Any other billable outcome is charged here."""
        response = reply = None
        try:
            request = self._send_and_wait(exchange, messages, tools, budget)
            response = None if (error := request.exception()) else request.result()
            reason = exchange.stop_reason or next((c.finish_reason for c in getattr(response, "choices", ())), "")
            if reason in _REFUSED:
                raise Stopped(Stop.REFUSED, f"{self._name} refused the conversation ({reason}). {REFUSAL_REMEDY}")
            if reason == _CONTEXT_FULL:
                raise Stopped(Stop.CONTEXT_OVERFLOW, f"The conversation filled the context of {self._name}.")
            if error:
                return Failure(self._name, error, exchange, secrets_of(self._profile))
            message = read_message(response, self._name, exchange.format, exchange.body, cut_off=reason in _CUT_OFF)
            reply = Reply(message, self._usage(response, exchange), cut_off=reason in _CUT_OFF)
            return reply
        finally:
            if not reply and (response or exchange.may_be_billed):
                budget.charge(usage := self._usage(response, exchange))
                listener.discarded(usage)

    def _send_and_wait(
        self, exchange: Exchange, messages: Sequence[Message], tools: Sequence[ToolSpec], budget: Budget
    ) -> Future[Any]:
        """Returns the finished request. A socket's timeout is not enough, since each keep-alive byte restarts it."""
        is_claude = "claude" in self._name.lower() or self._route.provider == "anthropic"
        arguments = self._route.arguments | {"timeout": self._request_timeout, "max_retries": 0}
        arguments |= {"messages": write_messages(messages, mark_cache=is_claude), "tools": write_tools(tools) or None}
        request = _REQUESTS.submit(lambda: complete(exchange, **arguments))
        try:
            while not wait([request], POLL_SECONDS).done:
                budget.check_waiting()
                budget.check_arriving(self._priced(Usage(1, 0, 0, exchange.completion_tokens, cost=None)))
                if exchange.last_progress and time.monotonic() - exchange.last_progress > self._request_timeout:
                    raise Transient(f"silent for the --request-timeout of {self._request_timeout:g} s")
        except BaseException:
            exchange.is_abandoned = True
            raise
        return request

    def _usage(self, response: Any, exchange: Exchange) -> Usage:
        usage = read_usage(response)
        if not usage.prompt_tokens:
            completion_tokens = usage.completion_tokens or exchange.completion_tokens
            usage = Usage(1, exchange.prompt_tokens, 0, completion_tokens, cost=None, estimated_calls=1)
        return self._priced(usage)

    def _priced(self, usage: Usage) -> Usage:
        """litellm's own figure knows of tiers and cache writes, so it is better than the list price."""
        price = self._route.price
        return replace(usage, cost=price.of(usage)) if price and (self._profile.price or not usage.cost) else usage


def _lacks_stream_path(exchange: Exchange) -> bool:
    """Whether the streaming URL is missing. Some gateways serve only a provider's non-streaming URL."""
    format = exchange.format
    return exchange.status in (404, 405) and bool(format and format.stream_paths and not format.stream_fields)


def _portable_id(seed: str) -> str:
    """Nine letters and digits: Mistral takes no other id, and every provider takes this one."""
    return hashlib.sha256(seed.encode()).hexdigest()[:9]


def _fingerprint(message: Message) -> int:
    return hash(str(message.extra))
