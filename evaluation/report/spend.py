"""The money, tokens and time that a set of instances used."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from agents.model.messages import Usage
from evaluation.formatting import dollars, duration
from evaluation.runs.status import InstanceStatus, total_usage


@dataclass(frozen=True)
class Spend:
    """`usage` includes unfinished instances. The means and the median are over finished instances only.

    A figure is None if a price is unknown or there is nothing to divide by. `per_resolved` is also None until every
    finished instance is graded.
    """

    usage: Usage
    cache_share: float | None
    per_resolved: float | None
    mean_cost: float | None
    mean_calls: float | None
    median_seconds: float | None

    @classmethod
    def of(cls, entries: Sequence[InstanceStatus]) -> Self:
        finished = [entry for entry in entries if entry.final]
        usage, of_finished = total_usage(entries), total_usage(finished)
        resolved = sum(entry.resolved for entry in finished) if all(entry.grade for entry in finished) else 0
        return cls(
            usage,
            cache_share=_divide(usage.cached_tokens, usage.prompt_tokens),
            per_resolved=_divide(usage.cost, resolved),
            mean_cost=_divide(of_finished.cost, len(finished)),
            mean_calls=_divide(of_finished.calls, len(finished)),
            median_seconds=median(entry.final.seconds for entry in entries if entry.final) if finished else None,
        )

    def rows(self) -> list[tuple[str, str]]:
        usage = self.usage
        no_cost = dollars(None) if usage.cost is None else "-"
        return [
            ("Cost", dollars(usage.cost)),
            ("Cost per instance", no_cost if self.mean_cost is None else dollars(self.mean_cost)),
            ("Cost per resolved", no_cost if self.per_resolved is None else dollars(self.per_resolved)),
            ("Model calls", f"{usage.calls:,}"),
            ("Calls per instance", "-" if self.mean_calls is None else f"{self.mean_calls:.1f}"),
            ("Tokens in", f"{usage.prompt_tokens:,}"),
            ("Of those, cached", "-" if self.cache_share is None else f"{self.cache_share:.1%}"),
            ("Tokens out", f"{usage.completion_tokens:,}"),
            ("Median time", "-" if self.median_seconds is None else duration(self.median_seconds)),
        ]


def _divide(amount: float | None, among: int) -> float | None:
    return amount / among if amount is not None and among else None
