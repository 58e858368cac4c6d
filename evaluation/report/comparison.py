"""The report on two runs, instance by instance."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from evaluation.formatting import counted, name_some
from evaluation.report.document import Section
from evaluation.report.spend import Spend
from evaluation.report.statistics import ALPHA, Rate, mcnemar
from evaluation.run_folder import RunFolder
from evaluation.runs.status import InstanceStatus, how_to_grade, is_graded, read_statuses
from gating.common.errors import UserError

Pair = tuple[InstanceStatus, InstanceStatus]


@dataclass(frozen=True)
class Side:
    """One run's results on the paired instances. `only` has the ids that this run resolved and the other did not."""

    run: str
    resolved: Rate
    spend: Spend
    only: list[str]

    @classmethod
    def of(cls, run: RunFolder, pairs: Sequence[Pair]) -> Self:
        """The run's own entry is the first of each pair."""
        own = [entry for entry, _ in pairs]
        only = sorted(entry.id for entry, other in pairs if entry.resolved and not other.resolved)
        return cls(str(run.path), Rate.of(entry.resolved for entry in own), Spend.of(own), only)


@dataclass(frozen=True)
class RunComparison:
    """Two runs, compared on the `paired` instances that both have graded.

    `settings` maps each setting that differs to its values in A and in B.
    """

    a: Side
    b: Side
    paired: int
    p_value: float
    conclusion: str
    caveats: list[str]
    settings: dict[str, tuple[Any, Any]]

    @classmethod
    def of(cls, first: RunFolder, second: RunFolder) -> Self:
        """Raises UserError if no instance has a grade in both."""
        if not first.manifest.instances.keys() & second.manifest.instances.keys():
            raise UserError(f"{first.path} and {second.path} share no instance. Give two runs on the same data set.")
        ours, theirs = _graded_entries(first), _graded_entries(second)
        pairs = [(entry, theirs[name]) for name, entry in ours.items() if name in theirs]
        if not pairs:
            raise UserError("No instance has a grade in both runs. Finish them, and grade each with `srma evaluate`.")
        a, b = Side.of(first, pairs), Side.of(second, [(other, entry) for entry, other in pairs])
        p_value = mcnemar(len(a.only), len(b.only))
        conclusion = _conclusion(len(b.only) - len(a.only), p_value)
        caveats = list(_caveats(first, second, pairs))
        return cls(a, b, len(pairs), p_value, conclusion, caveats, _differences(first, second))

    def sections(self) -> list[Section]:
        a, b = self.a, self.b
        rows = [
            ("Run", a.run, b.run),
            ("Resolved (Wilson 95%)", str(a.resolved), str(b.resolved)),
            ("By this run alone", str(len(a.only)), str(len(b.only))),
            *((label, ours, theirs) for (label, ours), (_, theirs) in zip(a.spend.rows(), b.spend.rows(), strict=True)),
        ]
        title = f"Two runs on {counted(self.paired, 'shared instance')}"
        settings = [(name, json.dumps(ours), json.dumps(theirs)) for name, (ours, theirs) in self.settings.items()]
        changed = [*((name, "A") for name in a.only), *((name, "B") for name in b.only)]
        details = [
            Section("Settings that differ", settings, ("", "A", "B")),
            Section("Instances that changed", changed, ("", "Resolved by")),
        ]
        summary = Section(title, rows, ("", "A", "B"), [self.conclusion, *self.caveats])
        return [summary, *(section for section in details if section.rows)]


def _graded_entries(run: RunFolder) -> dict[str, InstanceStatus]:
    if not is_graded(entries := read_statuses(run)):
        raise UserError(f"{run.path} is not graded. {how_to_grade(run)}")
    return {entry.id: entry for entry in entries if entry.grade}


def _conclusion(gain: int, p_value: float) -> str:
    test = f"(exact McNemar test, {'p < 0.001' if p_value < 0.001 else f'p = {p_value:.3f}'})"
    if not gain:
        return f"Both resolved the same number, so these runs show no difference {test}."
    lead = f"{'B' if gain > 0 else 'A'} resolved {abs(gain)} more"
    return f"{lead}, which {'is unlikely to' if p_value < ALPHA else 'could'} be noise {test}."


def _caveats(first: RunFolder, second: RunFolder, pairs: Sequence[Pair]) -> Iterator[str]:
    ours, theirs = first.manifest.instances.keys(), second.manifest.instances.keys()
    if unshared := ours ^ theirs:
        yield f"Left out, as only one run has them: {counted(len(unshared), 'instance')}."
    if ungraded := (ours & theirs) - {entry.id for entry, _ in pairs}:
        yield f"Left out, as a run has not finished or graded them: {name_some(ungraded)}."
    if failed := {entry.id for pair in pairs for entry in pair if entry.grade and entry.grade.infrastructure}:
        yield f"Counted as not resolved where infrastructure failed: {name_some(failed)}. Grade the runs again."
    if changed := [entry.id for entry, other in pairs if not entry.listing.is_same_task(other.listing)]:
        yield f"The issue, image or commit is not the same in both runs for {name_some(changed)}."


def _differences(first: RunFolder, second: RunFolder) -> dict[str, tuple[Any, Any]]:
    ours, theirs = first.manifest.settings, second.manifest.settings
    return {name: (ours.get(name), theirs.get(name)) for name in ours | theirs if ours.get(name) != theirs.get(name)}
