"""Patience with a provider that is busy or failing."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from agents.budget import Budget
from agents.model.errors import Transient
from agents.model.protocol import OnWait
from agents.stop import Stop, Stopped

T = TypeVar("T")

_BACK_OFF = wait_exponential(multiplier=0.5, max=60)
_JITTER = 0.25
_FAIR_LOSS = 0.1
"""An episode that reaches its time limit in an outage longer than this share of its time has not had a fair chance."""


def with_retries(
    attempt: Callable[[], T], patience: Callable[[Transient], float], budget: Budget, on_wait: OnWait
) -> T:
    """Call `attempt` until it raises no Transient, or raise the last one when its `patience` in seconds is up.

    That time runs from the first failure, so that a slow timeout is retried too.
    Waits grow, obey Retry-After, and end when `budget` is cancelled. Pushback holds back all who share its root.
    """
    failing_since: float | None = None
    first_wait: float | None = None

    def sleep(seconds: float) -> None:
        nonlocal first_wait
        first_wait = first_wait or time.monotonic()
        budget.sleep(seconds)

    def is_out_of_patience(state: RetryCallState) -> bool:
        nonlocal failing_since
        failing_since = failing_since or time.monotonic()
        return time.monotonic() + state.upcoming_sleep > failing_since + patience(_failure(state))

    def announce(state: RetryCallState) -> None:
        failure = _failure(state)
        if failure.pushback:
            budget.hold(state.upcoming_sleep)
        on_wait(state.upcoming_sleep, str(failure))

    def attempt_when_allowed() -> T:
        budget.check()
        while held := budget.held():
            on_wait(held, "the provider asked for a pause")
            sleep(_jittered(held))
            budget.check()
        return attempt()

    retrying = Retrying(
        retry=retry_if_exception_type(Transient),
        wait=lambda state: _jittered(max(_BACK_OFF(state), _failure(state).retry_after)),
        stop=is_out_of_patience,
        before_sleep=announce,
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(attempt_when_allowed)
    except Stopped as stopped:
        lost = time.monotonic() - first_wait if first_wait else 0
        if stopped.reason is Stop.TIME_LIMIT and lost > _FAIR_LOSS * budget.elapsed:
            raise Transient(f"it was still failing or busy when the time limit came, after {lost:.0f} s") from None
        raise


def _jittered(seconds: float) -> float:
    """A little more than `seconds`, so that those who waited together do not come back together."""
    return seconds * random.uniform(1, 1 + _JITTER)


def _failure(state: RetryCallState) -> Transient:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, Transient)
    return failure
