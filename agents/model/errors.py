"""What a provider's error means for us: wait and try again, or stop, and under which name.

The exception's class is not enough. An empty balance can arrive as a rate limit, and a full context as a plain bad
request or a server error, so the words count too.
"""

import email.utils
import math
import os
import re
import time
from collections.abc import Mapping

from agents.model.chat_format import encodable
from agents.stop import Stop, Stopped

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits?|funds)|credit balance is too low|exceeded_current_quota"
    r"|billing[_ ]hard[_ ]limit|reached your specified (workspace )?api usage limits|budget has been exceeded",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"ContextWindowExceeded|context[_ ]length[_ ]exceeded|maximum context length|exceeded model token limit"
    r"|(prompt|input) is too long|exceeds? (the )?(available )?context (size|window|limit)|request_too_large",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"ContentPolicyViolation|content[_ ]filter|content exists risk|considered high risk", re.I)
_UNREACHABLE = re.compile(r"Connection (error|refused)|Name or service not known|name resolution|nodename nor servname")
_NO_KEY = re.compile(r"(Missing|Unable to locate) credentials")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_KEY_SHAPED = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S+|(?<=[?&]key=)[^&\s]+|(?<=://)[^/\s@]+(?=@)")
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")
_PUSHBACK = {429, 503, 529}
_LONGEST_DETAIL = 300


class Transient(Exception):
    """The same request may work later.

    With `pushback`, the provider wants fewer requests from all of us. With `unreachable`, nothing was listening.
    """

    def __init__(
        self, detail: str, *, pushback: bool = False, unreachable: bool = False, retry_after: float = 0.0
    ) -> None:
        super().__init__(detail)
        self.pushback, self.unreachable, self.retry_after = pushback, unreachable, retry_after


def is_stale_thinking(error: Exception) -> bool:
    """Anthropic can bind a thinking block to all that came before it, and then refuses it in a shortened history."""
    return re.search(r"Invalid \W*signature\W* in \W*thinking", str(error)) is not None


def interpret(error: Exception, model: str, *, key: str | None, is_opening: bool) -> Transient | Stopped:
    """What to raise in place of litellm's `error`: one line, with no key in it.

    A bad request that `is_opening` its conversation holds nothing that a model wrote, so the settings are at fault.
    """
    status = getattr(error, "status_code", None) or 400  # Without one it never left this process: waiting cannot help.
    text = f"{type(error).__name__}: {error}"
    said = _one_line(_without_secrets(text, key))
    if status == 402 or _NO_CREDIT.search(text):
        return Stopped(
            Stop.OUT_OF_CREDIT, f"The account for {model} is out of credit ({said}). Top it up and run again."
        )
    if status != 429 and (status == 413 or _OVERFLOW.search(text)):
        return Stopped(Stop.CONTEXT_OVERFLOW, f"The conversation is too long for {model} ({said}).")
    if status < 500 and _FILTERED.search(text):
        return Stopped(Stop.REFUSED, f"The provider of {model} refused the conversation ({said}).")
    if status in (401, 403) or _NO_KEY.search(text):
        return Stopped(Stop.MODEL_REJECTED, f"The key for {model} was refused ({said}). Set a key that may use it.")
    if status in (408, 409, 429) or status >= 500:
        unreachable = bool(_UNREACHABLE.search(text))
        return Transient(said, pushback=status in _PUSHBACK, unreachable=unreachable, retry_after=_retry_after(error))
    if status == 404 or is_opening:
        remedy = "Check --model, --api-base and the model's options; without tool calls, use --actions text."
        return Stopped(Stop.MODEL_REJECTED, f"The request for {model} was refused ({said}). {remedy}")
    return Stopped(Stop.PROVIDER_ERROR, f"The request for {model} was refused ({said}).")


def _without_secrets(text: str, key: str | None) -> str:
    secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= 8]
    for secret in filter(None, [key, *secrets]):
        text = text.replace(secret.strip() or secret, "[key]")
    return _KEY_SHAPED.sub("[key]", text)


def _one_line(text: str) -> str:
    line = _LITELLM_PREFIX.sub("", " ".join(encodable(text).split()))
    return line if len(line) <= _LONGEST_DETAIL else f"{line[:_LONGEST_DETAIL]}..."


def _retry_after(error: Exception) -> float:
    """The seconds that the provider asked for, as a number or as a date. 0 if it did not."""
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else 0.0
    return max(0.0, seconds) if math.isfinite(seconds) else 0.0
