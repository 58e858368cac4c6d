"""Retries a request to a provider that is busy or failing."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from agents.budget import Budget
from agents.model.protocol import Listener
from agents.stop import Stop, Stopped

T = TypeVar("T")

_BACK_OFF = wait_exponential(multiplier=0.5, max=60)
_JITTER = 0.25
_MOST_TIME_LOST = 0.1
"""If an episode reaches its time limit after waiting for more than this share of its time, the provider is at fault."""


class Transient(Exception):
    """The same request may work later.

    With `is_busy`, the provider wants fewer requests from every agent. With `unreachable`, nothing was listening.
    """

    def __init__(
        self, detail: str, *, is_busy: bool = False, unreachable: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(detail)
        self.is_busy, self.unreachable, self.retry_after = is_busy, unreachable, retry_after


def with_retries(
    attempt: Callable[[], T],
    model: str,
    seconds_to_retry: Callable[[Transient], float],
    budget: Budget,
    listener: Listener,
) -> T:
    """Call `attempt` until it raises no Transient, or raise the last one once `seconds_to_retry` have passed.

    That time runs from the first failure, so that a slow timeout is retried too. Waits grow, obey Retry-After, and
    end when `budget` is cancelled. When the provider is busy, every agent of the run that uses `model` waits.
    """
    failing_since: float | None = None
    first_wait: float | None = None

    def sleep(seconds: float) -> None:
        nonlocal first_wait
        first_wait = first_wait or time.monotonic()
        budget.sleep(seconds)

    def is_out_of_time(state: RetryCallState) -> bool:
        nonlocal failing_since
        failing_since = failing_since or time.monotonic()
        return time.monotonic() + state.upcoming_sleep > failing_since + seconds_to_retry(_failure(state))

    def announce(state: RetryCallState) -> None:
        failure = _failure(state)
        if failure.is_busy:
            budget.pause(model, state.upcoming_sleep)
        listener.waiting(state.upcoming_sleep, str(failure))

    def attempt_when_allowed() -> T:
        budget.check()
        while seconds := budget.pause_left(model):
            listener.waiting(seconds, "the provider asked for a pause")
            sleep(_jittered(seconds))
            budget.check()
        return attempt()

    retrying = Retrying(
        retry=retry_if_exception_type(Transient),
        wait=lambda state: _jittered(max(_BACK_OFF(state), _failure(state).retry_after)),
        stop=is_out_of_time,
        before_sleep=announce,
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(attempt_when_allowed)
    except Stopped as stopped:
        lost = time.monotonic() - first_wait if first_wait else 0
        if stopped.reason is Stop.TIME_LIMIT and lost > _MOST_TIME_LOST * budget.elapsed:
            raise Transient(f"it was still failing or busy when the time limit came, after {lost:.0f} s") from None
        raise


def _jittered(seconds: float) -> float:
    """A little more than `seconds`, so that agents that waited together do not all return at the same moment."""
    return seconds * random.uniform(1, 1 + _JITTER)


def _failure(state: RetryCallState) -> Transient:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, Transient)
    return failure
