"""One HTTP request to a provider, and its response, as they are on the wire.

litellm translates a conversation for each provider and authenticates it. On the way it reorders the model's turns,
drops fields that it does not know, and rewrites status codes. So litellm sends through an `Exchange`, which puts the
model's own turns back into the request, streams the reply, and keeps the real status and body for `errors.py`.
"""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx

from agents.model.keys import KeyGuard, sign_for_aws
from agents.model.messages import Json
from agents.model.streams import read_events, text_length
from agents.model.wire_formats import WireFormat, format_of

Send = Callable[[httpx.Request], httpx.Response]

BYTES_PER_TOKEN = 3
"""For estimates. Code has nearer 4, so an estimate errs on the high side."""

_MOST_REDIRECTS = 10
_GATEWAY_GAVE_UP = (502, 504, 524)
_SECONDS_TO_BEGIN = 10
"""A request that was lost sooner than this, with no word from the model, is taken not to have reached the model."""
_PICTURE = re.compile(rb'(?<=[,"])[A-Za-z0-9+/=]{20000,}')
_TOKENS_PER_PICTURE = 2000


@dataclass
class Exchange:
    """One request and its response. The sending thread fills the fields below `guard`, for the waiting thread."""

    turns: Sequence[Json]
    extra_body: Json
    stream: bool
    guard: KeyGuard

    format: WireFormat | None = None
    prompt_tokens: int = 0
    """An estimate, which is 0 until the request is sent."""
    last_progress: float | None = None
    events: list[Json] = field(default_factory=list)
    streamed: int = 0
    """The characters that the model has written in `events`."""
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    """The response as JSON, or as text if it is no JSON."""
    failure: Exception | None = None
    """What was raised here. litellm hides it behind an exception of its own."""
    is_abandoned: bool = False
    """Set this to close the stream at its next event, which stops the provider from writing and billing more."""

    @property
    def completion_tokens(self) -> int:
        """An estimate of what has arrived."""
        return (self.streamed if self.events else text_length(self.body)) // BYTES_PER_TOKEN

    @property
    def may_be_billed(self) -> bool:
        """Providers bill for a request once the model has begun on it, whether or not anyone waits for the end."""
        if self.stop_reason or self.streamed:
            return True
        if self.last_progress is None:
            return False
        if self.is_abandoned or isinstance(self.failure, httpx.ReadTimeout):
            return True
        broke_off = isinstance(self.failure, httpx.ReadError | httpx.RemoteProtocolError)
        if self.status == httpx.codes.OK:
            return bool(self.format) and (broke_off or isinstance(self.body, dict))
        was_lost = broke_off or self.status in _GATEWAY_GAVE_UP
        return was_lost and time.monotonic() - self.last_progress >= _SECONDS_TO_BEGIN

    @property
    def stop_reason(self) -> str:
        """Why the model stopped, in the provider's own word and in lower case."""
        is_reply = self.status == httpx.codes.OK and isinstance(self.body, dict)
        return str(self.format.read_stop_reason(self.body) or "").lower() if self.format and is_reply else ""

    def send(self, request: httpx.Request, send: Send) -> httpx.Response:
        """`send` must leave the response unread, and follow no redirect."""
        if self.failure:  # On some routes OpenAI's SDK retries by itself, whatever `max_retries` is.
            raise self.failure
        format = format_of(request.url.path)
        try:
            self.guard.check(request)
            if format and not (body := json.loads(request.read())).get("stream"):
                self.format = format
                return self._record(self._rewritten(request, body, format), send)
            # litellm also fetches tokens and facts about a model. Those must not replace the model's response here.
            return _read(send(request)) if self.format else self._record(request, send)
        except Exception as error:
            self.failure = error
            raise

    def _rewritten(self, request: httpx.Request, body: Json, format: WireFormat) -> httpx.Request:
        body, url = format.with_turns(body, self.turns) | format.default_fields, request.url
        if self.stream:
            body |= format.stream_fields
            path, mark, query = url.raw_path.decode().partition("?")
            for plain, streamed in format.stream_paths.items():
                path = path.removesuffix(plain) + streamed if path.endswith(plain) else path
            url = url.copy_with(raw_path=(path + mark + query).encode())
            url = url.copy_merge_params(format.stream_query) if format.stream_query else url
        headers = [(name, value) for name, value in request.headers.multi_items() if name != "content-length"]
        body = merged(body, self.extra_body)
        return sign_for_aws(httpx.Request("POST", url, headers=headers, json=body, extensions=request.extensions))

    def _record(self, request: httpx.Request, send: Send) -> httpx.Response:
        if self.is_abandoned:
            raise httpx.RequestError("the request was given up")
        self.prompt_tokens, self.last_progress = _estimate_tokens(request.read()), time.monotonic()
        response = _send_within_host(request, send)
        response.headers["x-should-retry"] = "false"  # OpenAI's SDK obeys this. Retrying is for `retry.py`.
        self.status, self.headers = response.status_code, response.headers
        try:
            self.body = self._read_body(response)
        finally:
            response.close()
        if not (self.format and response.is_success and isinstance(self.body, dict)):
            return response
        if error := self.body.get("error"):  # A failure after the status line was sent.
            code = error.get("code") if isinstance(error, dict) else None
            self.status = code if isinstance(code, int) and 400 <= code < 600 else 500
        elif isinstance(usage := self.body.get("usage"), dict) and usage.get("cached_tokens"):
            # Moonshot reports cached tokens where litellm does not look, so they would be priced as fresh ones.
            usage["prompt_tokens_details"] = usage.get("prompt_tokens_details") or {}
            usage["prompt_tokens_details"].setdefault("cached_tokens", usage["cached_tokens"])
        headers = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
        headers["content-type"] = "application/json"
        return httpx.Response(self.status, headers=headers, content=json.dumps(self.body), request=request)

    def _read_body(self, response: httpx.Response) -> Any:
        if not (self.format and response.is_success and (events := read_events(response))):
            try:
                return _read(response).json()
            except ValueError:
                return response.text
        try:
            for event in events:
                if self.is_abandoned:
                    raise httpx.ReadError("the request was given up")
                self.events.append(event)
                self.streamed += text_length(event)
                self.last_progress = time.monotonic()
                if event.get("error"):
                    return event
        except ValueError as error:
            raise httpx.ReadError("the reply broke off in the middle of an event") from error
        if (body := self.format.assemble(self.events)) is None:
            raise httpx.ReadError("the reply broke off before its end")
        return body


def merged(base: Json, changes: Json) -> Json:
    """`base` with `changes`, at any depth."""
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _send_within_host(request: httpx.Request, send: Send) -> httpx.Response:
    """httpx would follow a redirect to any host, and take along the user's code and a key in `x-api-key`."""
    response = send(request)
    for _ in range(_MOST_REDIRECTS):
        if not (onward := response.next_request) or not _is_same_server(request.url, onward.url):
            break
        response.close()
        response = send(onward)
    return response


def _is_same_server(old: httpx.URL, new: httpx.URL) -> bool:
    return old.netloc == new.netloc and new.scheme in (old.scheme, "https")


def _read(response: httpx.Response) -> httpx.Response:
    response.read()
    return response


def _estimate_tokens(body: bytes) -> int:
    """A picture costs far fewer tokens than its base64 would."""
    text, pictures = _PICTURE.subn(b"", body)
    return len(text) // BYTES_PER_TOKEN + pictures * _TOKENS_PER_PICTURE
