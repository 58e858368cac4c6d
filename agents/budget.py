"""The nested scopes in which agents spend, and through which they are stopped, cancelled or paused."""

import time
from typing import TYPE_CHECKING, Protocol

from agents.meter import Meter
from agents.model.messages import Usage
from agents.model.options import Limits
from agents.stop import Stop, Stopped

if TYPE_CHECKING:  # Events need pydantic, which `srma --help` must not wait for.
    from agents.event_log import EventLog

POLL_SECONDS = 0.2
"""How often a blocked thread looks for a cancellation. It polls, as a parent budget may be on another machine."""


class Parent(Protocol):
    """All that a budget asks of the one above it. Each method is as on `Budget`."""

    def check(self) -> None: ...
    def charge(self, usage: Usage) -> None: ...
    def cancellation(self) -> Stopped | None: ...
    def pause(self, model: str, seconds: float) -> None: ...
    def pause_left(self, model: str) -> float: ...


class Budget(Meter):
    """A thread-safe scope for spending. Charges and pauses go up to `parent`; limits and cancellations come down.

    Limits are checked before a call, so they are overrun by at most the calls in flight. `earlier` and `elapsed` are
    what an interrupted attempt used: they count here, and are not passed up. A whole run's budget gives
    `Stop.RUN_LIMIT` as its `stop`.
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
        super().__init__(limits, stop)
        self._parent = parent
        self._paused_until: dict[str, float] = {}
        self._cancellation: Stopped | None = None
        self.carry_over(earlier or Usage(), elapsed)

    def count_earlier_calls(self, log: "EventLog") -> None:
        """Carry over the calls of the interrupted attempt that `log` goes on from."""
        for usage in log.earlier_usages():
            self.carry_over(usage)

    def charge(self, usage: Usage) -> None:
        """Count a paid call in this budget and its parents. Never raises Stopped, so that the reply is still used."""
        self.carry_over(usage)
        if self._parent:
            self._parent.charge(usage)

    def check(self) -> None:
        """Raise Stopped unless another call may start."""
        self.check_cancelled()
        self.check_limits()
        if self._parent:
            self._parent.check()

    def check_cancelled(self) -> None:
        """Raise Stopped if this budget or one above it was cancelled."""
        if cause := self.cancellation():
            raise Stopped(cause.reason, cause.detail)  # A new one each time: threads must not share a traceback.

    def check_waiting(self) -> None:
        """Raise Stopped if even a call in flight should be given up: on cancellation, or when time has run out."""
        self.check_cancelled()
        self.check_limits(Stop.TIME_LIMIT)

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
