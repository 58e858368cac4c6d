"""Counts cost, tokens, steps and time, and compares them with their limits."""

import math
import threading
import time

from agents.model.messages import Usage
from agents.model.options import Limits
from agents.model.price import ASSUMED_PRICE
from agents.stop import Stop, Stopped

_NEARLY = 0.9
"""The share of a limit at which agents are told to finish."""

_LARGE_REPLY = 0.1
"""The share of a limit that a reply must use up by itself before it is cut off. A smaller one is worth finishing."""


class Meter:
    """Thread-safe. Reaching a limit raises Stopped with that limit's reason, or with `stop` if given."""

    def __init__(self, limits: Limits, stop: Stop | None = None) -> None:
        self._limits, self._stop = limits, stop
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._cost = 0.0  # Unlike `usage.cost`, this counts a model with no known price, at an assumed one.
        self.usage = Usage()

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
        """Count what an interrupted attempt used, here alone."""
        with self._lock:
            self.usage += usage
            self._cost += _cost_of(usage)
            self._began -= elapsed

    def check_limits(self, *kinds: Stop) -> None:
        """Raise Stopped if one of the limits `kinds` was reached. By default, that is any limit."""
        for kind, (used, limit) in self._used_and_allowed().items():
            if (kind in kinds or not kinds) and limit and used >= limit:
                raise self.limit_reached(kind)

    def check_arriving(self, written: Usage) -> None:
        """Raise Stopped if a reply that is still arriving is large, and what it has `written` reaches a limit."""
        meters = self._used_and_allowed()
        for kind, more in ((Stop.COST_LIMIT, _cost_of(written)), (Stop.TOKEN_LIMIT, written.completion_tokens)):
            used, limit = meters[kind]
            if limit and more >= max(_LARGE_REPLY * limit, limit - used):
                raise self.limit_reached(kind)

    def limit_reached(self, kind: Stop) -> Stopped:
        """The stop to raise for this limit, with its remedy."""
        reached = f"{kind.replace('_', ' ')} of {self._used_and_allowed()[kind][1]:,.10g} was reached"
        if kind is Stop.COST_LIMIT and self.usage.cost is None:
            reached += " at an assumed price, which --price replaces"
        if self._stop:
            return Stopped(self._stop, f"The run's {reached}. Raise it and run the same command to go on.")
        return Stopped(kind, f"The {reached}. --{kind.replace('_', '-')} raises it.")

    def _used_and_allowed(self) -> dict[Stop, tuple[float, float]]:
        usage, limits = self.usage, self._limits
        return {
            Stop.COST_LIMIT: (self._cost, limits.cost_limit),
            Stop.STEP_LIMIT: (usage.calls, limits.step_limit),
            Stop.TOKEN_LIMIT: (usage.prompt_tokens + usage.completion_tokens, limits.token_limit),
            Stop.TIME_LIMIT: (self.elapsed, limits.time_limit),
        }


def _cost_of(usage: Usage) -> float:
    return ASSUMED_PRICE.of(usage) if usage.cost is None else usage.cost
