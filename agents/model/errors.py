"""What a failed request means: wait and try again, try it shorter, or stop, and with which remedy.

The status and the error's code decide first. Words are a last resort, for providers that give no code.
"""

import email.utils
import math
import re
import ssl
import time
from collections.abc import Iterator, Sequence

import httpx

from agents.model.chat_format import encodable
from agents.model.exchange import Exchange
from agents.model.keys import MisdirectedRequest, without_secrets
from agents.model.protocol import UnexplainedBadRequest
from agents.model.retry import Transient
from agents.model.wire_formats import values_under
from agents.stop import Stop, Stopped

_NO_CREDIT_CODES = {
    *("insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "billing_not_active"),  # OpenAI
    *("billing_error", "enforced_spend_limit_reached"),  # Anthropic
    *("billing_disabled", "exceeded_current_quota_error", "budget_exceeded"),  # Google, Moonshot, litellm's proxy
    *("arrearage", "1113"),  # Alibaba, Z.AI
}
_NO_CREDIT_WORDS = re.compile(
    r"insufficient[_ ](quota|balance|credits?|funds)|credit balance is too low|credits are depleted"
    r"|reached your (specified )?(workspace )?api usage limits|exceeded its (monthly )?spending cap",
    re.IGNORECASE,
)
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "request_too_large", "1261"}
_OVERFLOW_WORDS = re.compile(
    r"context[_ ](length|size|window|limit)|model token limit|(prompt|input).{0,40}(too long|exceeds? (the )?max)",
    re.IGNORECASE,
)
_REFUSAL_CODES = {"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "1301"}
_REFUSAL_WORDS = re.compile(r"content[_ ]filter|content exists risk|considered high risk|inappropriate content", re.I)
_BAD_KEY_CODES = {"invalid_api_key", "authentication_error", "api_key_invalid"}
_BUSY_CODES = {"overloaded_error", "rate_limit_error", "rate_limit_exceeded", "throttlingexception"}
_BAD_REQUEST_CODES = {"invalid_request_error", "validationexception"}
_BUSY_STATUSES = {429, 503, 529}
_EXTRAS = {"google": "srma[vertex]", "vertexai": "srma[vertex]", "azure": "srma[azure]"}
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")
_LONGEST_DETAIL = 300

REFUSAL_REMEDY = "Use another model, or name one with --fallback-model."


class Failure:
    """A request to `model` that raised `error`. No text that comes from here holds one of the `secrets`."""

    def __init__(self, model: str, error: BaseException, exchange: Exchange, secrets: Sequence[str]) -> None:
        self._model, self._exchange = model, exchange
        self._causes = list(_causes(exchange.failure or error))
        self.status = exchange.status or getattr(error, "status_code", None) or 400
        body = exchange.body if self.status >= 300 else None
        self._codes = {str(code).lower() for code in values_under(body, "code", "type", "reason", "error_code")}
        self.text = str(body or "")
        # An error's body can quote the request, which may hold any words. So only its messages are searched.
        messages = [str(text) for text in values_under(body, "message", "Message", "msg", "error", "detail", "raw")]
        self._words = " ".join(dict.fromkeys(messages)) or self.text
        self._said = _one_line(without_secrets(self._words or str(self._causes[0]) or repr(error), secrets))

    @property
    def is_bad_request(self) -> bool:
        return self._exchange.status in (400, 422) or (self.status == 500 and bool(self._codes & _BAD_REQUEST_CODES))

    def meaning(self, *, is_opening: bool, has_answered: bool) -> Transient | Stopped:
        """What to raise. `is_opening` marks a conversation's first request, which holds no model output."""
        if stopped := self._fault_of_this_machine():
            return stopped
        if isinstance(failure := self._exchange.failure, httpx.RequestError):
            unreachable = isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            return Transient(self._said, unreachable=unreachable)
        if self._exchange.status is None and self.status not in _BUSY_STATUSES:
            if has_answered and self.status >= 500:  # A cloud's token may have failed to refresh.
                return Transient(self._said)
            return self._rejected("could not be made", "Check the model's settings and the provider's credentials.")
        return self._named_by_provider() or self._by_status(is_opening, has_answered)

    def _fault_of_this_machine(self) -> Stopped | None:
        for cause in self._causes:
            if isinstance(cause, MisdirectedRequest):
                return Stopped(Stop.MODEL_REJECTED, f"{self._model} cannot be called. {cause}")
            if isinstance(cause, httpx.LocalProtocolError):  # Its text quotes the header, and so the key.
                remedy = "A key or one of the --extra-headers holds a line break or a stray space. Remove that."
                return Stopped(Stop.MODEL_REJECTED, f"{self._model} cannot be called. {remedy}")
            if isinstance(cause, ModuleNotFoundError) and cause.name:
                package = _EXTRAS.get(top := cause.name.partition(".")[0], top)
                return Stopped(Stop.MODEL_REJECTED, f"{self._model} needs the module {cause.name}. Install {package}.")
            if isinstance(cause, ssl.SSLCertVerificationError):
                return self._rejected("was not sent", "Set SSL_CERT_FILE to a file with the certificate to trust.")
        return None

    def _named_by_provider(self) -> Stopped | None:
        model, said, codes, status = self._model, self._said, self._codes, self.status
        if status == 402 or codes & _NO_CREDIT_CODES or _NO_CREDIT_WORDS.search(self._words):
            remedy = "Top it up and run again."
            return Stopped(Stop.OUT_OF_CREDIT, f"The account for {model} is out of credit ({said}). {remedy}")
        if codes & _REFUSAL_CODES or (self.is_bad_request and _REFUSAL_WORDS.search(self._words)):
            return Stopped(Stop.REFUSED, f"{model} refused the conversation ({said}). {REFUSAL_REMEDY}")
        if status in (401, 403) or codes & _BAD_KEY_CODES:
            remedy = "Set a key that may use it. A server at --api-base takes its key from SRMA_API_KEY."
            return Stopped(Stop.MODEL_REJECTED, f"The key for {model} was refused ({said}). {remedy}")
        # OpenAI answers 429 to a request that is larger than a whole minute's allowance, and waiting never helps it.
        in_words = said.startswith("Request too large") if status == 429 else _OVERFLOW_WORDS.search(self._words)
        if status == 413 or codes & _OVERFLOW_CODES or in_words:
            return Stopped(Stop.CONTEXT_OVERFLOW, f"The conversation is too long for {model} ({said}).")
        return None

    def _by_status(self, is_opening: bool, has_answered: bool) -> Transient | Stopped:
        status = self.status
        if self.is_bad_request and not is_opening:
            return UnexplainedBadRequest(Stop.PROVIDER_ERROR, f"The request for {self._model} failed ({self._said}).")
        is_passing = status in (408, 409, 424, 429) or status >= 500 or (status < 300 and has_answered)
        if is_passing and not self.is_bad_request:
            is_busy = status in _BUSY_STATUSES or bool(self._codes & _BUSY_CODES)
            return Transient(self._said, is_busy=is_busy, retry_after=self._retry_after())
        if 300 <= status < 400:
            return self._rejected("was redirected to another server", "If you trust it, give it as --api-base.")
        remedy = "Check --model, --api-base and the model's options; without tool calls, use --actions text."
        return self._rejected("failed", remedy)

    def _rejected(self, what: str, remedy: str) -> Stopped:
        return Stopped(Stop.MODEL_REJECTED, f"The request for {self._model} {what} ({self._said}). {remedy}")

    def _retry_after(self) -> float:
        """The seconds that the provider asked for: in a header as a number or a date, or in Google's error body."""
        in_body = str(next(values_under(self._exchange.body, "retryDelay"), "")).removesuffix("s")
        value = self._exchange.headers.get("retry-after", in_body)
        try:
            seconds = float(value)
        except ValueError:
            date = email.utils.parsedate_tz(value)
            seconds = email.utils.mktime_tz(date) - time.time() if date else 0.0
        return max(0.0, seconds) if math.isfinite(seconds) else 0.0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _one_line(text: str) -> str:
    line = _LITELLM_PREFIX.sub("", " ".join(encodable(text).partition("Traceback (most recent call last)")[0].split()))
    return line if len(line) <= _LONGEST_DETAIL else f"{line[:_LONGEST_DETAIL]}..."
