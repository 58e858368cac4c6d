"""The one HTTP client through which litellm reaches every provider."""

import functools
from contextvars import ContextVar
from typing import Any

import httpx

from agents.model.exchange import Exchange
from agents.model.litellm_loader import load_litellm

_current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


def complete(exchange: Exchange, **arguments: Any) -> Any:
    """`litellm.completion`, with its HTTP requests sent through `exchange`."""
    litellm = load_litellm()
    _install()
    token = _current.set(exchange)
    try:
        return litellm.completion(**arguments)
    finally:
        _current.reset(token)


class _SharedClient(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        if exchange := _current.get():
            return exchange.send(request, functools.partial(super().send, stream=True, follow_redirects=False))
        return super().send(request, **options)

    def close(self) -> None:
        """litellm closes a client when it drops a handler from its cache, but other handlers still use this one."""


@functools.cache
def _install() -> None:
    from litellm.llms.custom_httpx.http_handler import HTTPHandler, get_ssl_configuration

    # litellm's own clients allow 100 connections, which would make the agents of a large batch queue unseen.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30)
    client = _SharedClient(limits=limits, verify=get_ssl_configuration(), follow_redirects=True, timeout=600)
    # Routes that use OpenAI's SDK take `client_session`. All others make an HTTPHandler. Passing a handler as `client`
    # would be tidier, but Azure fails on one for its chat models and needs one for its Responses models.
    load_litellm().client_session = client
    HTTPHandler.create_client = lambda self: client  # type: ignore[method-assign]
