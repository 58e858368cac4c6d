"""Choosing which of a data set's instances to run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.datasets.instance import Instance
from evaluation.digest import digest
from evaluation.formatting import name_some
from gating.common.errors import UserError


@dataclass(frozen=True)
class Selection:
    """Each part that is given narrows the choice, in this order. With none, every instance is chosen.

    `match` is a regular expression that is searched for in the id, and `slice` is `START:STOP[:STEP]` as in Python.
    """

    ids: Sequence[str] = ()
    match: str | None = None
    slice: str | None = None
    sample: int | None = None

    def choose(self, instances: Sequence[Instance], seed: int) -> list[Instance]:
        """The chosen ones, in the data set's order. Raises UserError for an unknown id, or if none is left."""
        chosen = _named(instances, self.ids) if self.ids else list(instances)
        if self.match is not None:
            pattern = _pattern(self.match)
            chosen = [instance for instance in chosen if pattern.search(instance.id)]
        if self.slice is not None:
            chosen = chosen[_slice(self.slice)]
        if self.sample is not None:
            chosen = _sample(chosen, self.sample, seed)
        if not chosen:
            raise UserError(f"None of the {len(instances)} instances is chosen. Widen --match, --slice or --sample.")
        return chosen


def _named(instances: Sequence[Instance], ids: Sequence[str]) -> list[Instance]:
    wanted = set(ids)
    if unknown := wanted - {instance.id for instance in instances}:
        raise UserError(f"The data set has no instance {name_some(unknown)}. --dry-run alone lists its ids.")
    return [instance for instance in instances if instance.id in wanted]


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise UserError(f"--match {text} is not a regular expression ({error}). Give one such as ^django.") from None


def _slice(text: str) -> slice:
    if not re.fullmatch(r"(-?\d{1,9})?:(-?\d{1,9})?(:([1-9]\d{0,8})?)?", text):
        raise UserError(f"--slice {text} is not START:STOP or START:STOP:STEP. Give one such as 0:50.")
    return slice(*(int(part) if part else None for part in text.split(":")))


def _sample(instances: Sequence[Instance], size: int, seed: int) -> list[Instance]:
    """Draw by a hash of each id. So the data set's order does not matter, and a larger sample contains a smaller."""
    ranked = sorted(instances, key=lambda instance: digest(f"{seed}:{instance.id}".encode()))
    drawn = {instance.id for instance in ranked[: max(size, 0)]}
    return [instance for instance in instances if instance.id in drawn]
