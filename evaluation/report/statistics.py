"""Rates with their uncertainty, and the test for two runs on the same instances."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

ALPHA = 0.05


@dataclass(frozen=True)
class Rate:
    """`count` of `total`, with the Wilson 95% interval from `low` to `high`."""

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        listed = list(outcomes)
        return cls(sum(listed), len(listed), *wilson(sum(listed), len(listed)))

    def __str__(self) -> str:
        if not self.total:
            return "0 of 0"
        return f"{self.count} of {self.total}, {self.count / self.total:.1%} ({self.low:.1%} to {self.high:.1%})"


def wilson(count: int, total: int) -> tuple[float, float]:
    """The Wilson score interval. It stays inside [0, 1], and is not empty at 0 of n or n of n."""
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    if not total:
        return 0.0, 1.0
    centre, reach = count + z**2 / 2, z * math.sqrt(count * (total - count) / total + z**2 / 4)
    low, high = (centre - reach) / (total + z**2), (centre + reach) / (total + z**2)
    return low if count else 0.0, high if count < total else 1.0


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p: how often a fair coin splits the instances that changed at least this unevenly."""
    changed = only_first + only_second
    tail, ways = 0, 1
    for fewer in range(min(only_first, only_second) + 1):
        tail += ways
        ways = ways * (changed - fewer) // (fewer + 1)
    return min(1.0, 2 * tail / (1 << changed))
