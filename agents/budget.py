"""Limits that many agents share, and the means to stop them or hold them back all at once."""

import math
import threading
import time
from typing import Protocol

from agents.model.messages import Usage
from agents.model.options import Limits
from agents.stop import Stop, Stopped

POLL_SECONDS = 0.2
"""How often a blocked thread looks for a cancellation. It has to ask, because a parent may be on another machine."""

_NEARLY = 0.9


class Parent(Protocol):
    """All that a budget asks of the one above it. Each method is as on `Budget`."""

    def check(self) -> None: ...
    def charge(self, usage: Usage) -> None: ...
    def cancellation(self) -> Stopped | None: ...
    def hold(self, seconds: float) -> None: ...
    def held(self) -> float: ...


class Budget:
    """A thread-safe scope for spending. Charges and holds go up to `parent`; limits and cancellations come down.

    Limits are checked before a call, so they are overrun by at most the calls in flight. `earlier` and `elapsed` are
    what an interrupted attempt used: they count here, and are not passed up. A limit that is reached stops work
    under its own name, or under `stop` if that is given, as a whole run's budget does with `Stop.RUN_LIMIT`.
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
        self._held_until = self._began
        self._cancellation: Stopped | None = None
        self._known_cost = 0.0  # One model without a price must not lift the limit from the others.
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
        return any(limit and used >= _NEARLY * limit for used, limit in self._meters().values())

    def carry_over(self, usage: Usage, elapsed: float = 0.0) -> None:
        """Count what an interrupted attempt used, in this budget alone."""
        with self._lock:
            self.usage += usage
            self._known_cost += usage.cost or 0.0
            self._began -= elapsed

    def charge(self, usage: Usage) -> None:
        """Count a call that was paid for, here and above. Never raises Stopped: what was bought gets used."""
        self.carry_over(usage)
        if self._parent:
            self._parent.charge(usage)

    def check(self) -> None:
        """Raise Stopped unless another call may start."""
        self.check_cancelled()
        self._check_limits(*self._meters())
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

    def hold(self, seconds: float) -> None:
        """Ask everyone under the same root to start no call for `seconds`."""
        if self._parent:
            self._parent.hold(seconds)
            return
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def held(self) -> float:
        """The seconds that are left of the longest hold."""
        return self._parent.held() if self._parent else max(0.0, self._held_until - time.monotonic())

    def _meters(self) -> dict[Stop, tuple[float, float]]:
        usage, limits = self.usage, self._limits
        return {
            Stop.COST_LIMIT: (self._known_cost, limits.cost_limit),
            Stop.STEP_LIMIT: (usage.calls, limits.step_limit),
            Stop.TOKEN_LIMIT: (usage.prompt_tokens + usage.completion_tokens, limits.token_limit),
            Stop.TIME_LIMIT: (self.elapsed, limits.time_limit),
        }

    def _check_limits(self, *kinds: Stop) -> None:
        meters = self._meters()
        for kind in kinds:
            used, limit = meters[kind]
            if limit and used >= limit:
                raise self.limit_reached(kind)

    def limit_reached(self, kind: Stop) -> Stopped:
        """The stop to raise for this limit, with its remedy."""
        reached = f"{kind.replace('_', ' ')} of {self._meters()[kind][1]:,.10g} was reached"
        if self._stop:
            return Stopped(self._stop, f"The run's {reached}. Raise it and run the same command to go on.")
        return Stopped(kind, f"The {reached}. --{kind.replace('_', '-')} raises it.")
