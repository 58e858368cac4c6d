"""The caps on cost, tokens, steps and time that many agents share, and the means to cancel or pause those agents."""

import math
import threading
import time
from typing import Protocol

from agents.model.messages import Usage
from agents.model.options import Limits
from agents.model.price import ASSUMED_PRICE
from agents.stop import Stop, Stopped

POLL_SECONDS = 0.2
"""How often a blocked thread looks for a cancellation. It polls, as a parent budget may be on another machine."""

_NEARLY = 0.9
"""The share of a limit at which agents are told to finish."""


class Parent(Protocol):
    """All that a budget asks of the one above it. Each method is as on `Budget`."""

    def check(self) -> None: ...
    def charge(self, usage: Usage) -> None: ...
    def cancellation(self) -> Stopped | None: ...
    def pause(self, model: str, seconds: float) -> None: ...
    def pause_left(self, model: str) -> float: ...


class Budget:
    """A thread-safe scope for spending. Charges and pauses go up to `parent`; limits and cancellations come down.

    Limits are checked before a call, so they are overrun by at most the calls in flight. `earlier` and `elapsed` are
    what an interrupted attempt used: they count here, and are not passed up. Reaching a limit raises Stopped with that
    limit's reason, or with `stop` if given. A whole run's budget gives `Stop.RUN_LIMIT`.
    """

    def __init__(
        self,
        limits: Limits,
        parent: Parent | None = None,
        *,
        earlier: Usage | None = None,
        elapsed: float = 0.0,
        stop: Stop | None = None,
    ) -> None:
        self._limits, self._parent, self._stop = limits, parent, stop
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._paused_until: dict[str, float] = {}
        self._cancellation: Stopped | None = None
        self._cost = 0.0  # Unlike `usage.cost`, this counts a model with no known price, at an assumed one.
        self.usage = Usage()
        self.carry_over(earlier or Usage(), elapsed)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self._limits.time_limit - self.elapsed if self._limits.time_limit else math.inf

    @property
    def is_nearly_spent(self) -> bool:
        return any(limit and used >= _NEARLY * limit for used, limit in self._used_and_allowed().values())

    def carry_over(self, usage: Usage, elapsed: float = 0.0) -> None:
        """Count what an interrupted attempt used, in this budget alone."""
        with self._lock:
            self.usage += usage
            self._cost += ASSUMED_PRICE.of(usage) if usage.cost is None else usage.cost
            self._began -= elapsed

    def charge(self, usage: Usage) -> None:
        """Count a paid call in this budget and its parents. Never raises Stopped, so that the reply is still used."""
        self.carry_over(usage)
        if self._parent:
            self._parent.charge(usage)

    def check(self) -> None:
        """Raise Stopped unless another call may start."""
        self.check_cancelled()
        self._check_limits(*self._used_and_allowed())
        if self._parent:
            self._parent.check()

    def check_cancelled(self) -> None:
        """Raise Stopped if this budget or one above it was cancelled."""
        if cause := self.cancellation():
            raise Stopped(cause.reason, cause.detail)  # A new one each time: threads must not share a traceback.

    def check_waiting(self) -> None:
        """Raise Stopped if even a call in flight should be given up: on cancellation, or when time has run out."""
        self.check_cancelled()
        self._check_limits(Stop.TIME_LIMIT)

    def cancel(self, cause: Stopped) -> None:
        """Stop all work under this budget, also where it is blocked. The first cause stands."""
        self._cancellation = self._cancellation or cause  # No lock, so that a signal handler may call this.

    def cancellation(self) -> Stopped | None:
        return self._cancellation or (self._parent.cancellation() if self._parent else None)

    def sleep(self, seconds: float) -> None:
        """Wait, unless `check_waiting` raises first."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check_waiting()
            time.sleep(min(left, POLL_SECONDS))

    def pause(self, model: str, seconds: float) -> None:
        """Ask every agent under the topmost budget to start no call to `model` for `seconds`."""
        if self._parent:
            self._parent.pause(model, seconds)
            return
        with self._lock:
            self._paused_until[model] = max(self._paused_until.get(model, 0), time.monotonic() + seconds)

    def pause_left(self, model: str) -> float:
        """The seconds until `model` may be called again."""
        if self._parent:
            return self._parent.pause_left(model)
        return max(0.0, self._paused_until.get(model, 0) - time.monotonic())

    def _used_and_allowed(self) -> dict[Stop, tuple[float, float]]:
        usage, limits = self.usage, self._limits
        return {
            Stop.COST_LIMIT: (self._cost, limits.cost_limit),
            Stop.STEP_LIMIT: (usage.calls, limits.step_limit),
            Stop.TOKEN_LIMIT: (usage.prompt_tokens + usage.completion_tokens, limits.token_limit),
            Stop.TIME_LIMIT: (self.elapsed, limits.time_limit),
        }

    def _check_limits(self, *kinds: Stop) -> None:
        meters = self._used_and_allowed()
        for kind in kinds:
            used, limit = meters[kind]
            if limit and used >= limit:
                raise self.limit_reached(kind)

    def limit_reached(self, kind: Stop) -> Stopped:
        """The stop to raise for this limit, with its remedy."""
        reached = f"{kind.replace('_', ' ')} of {self._used_and_allowed()[kind][1]:,.10g} was reached"
        if kind is Stop.COST_LIMIT and self.usage.cost is None:
            reached += " at an assumed price, which --price replaces"
        if self._stop:
            return Stopped(self._stop, f"The run's {reached}. Raise it and run the same command to go on.")
        return Stopped(kind, f"The {reached}. --{kind.replace('_', '-')} raises it.")
