"""Running a testbed's trials, and stating their results as a table and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

from evaluation.testbeds.experiment import Arm, Experiment, Trial, TrialOutcome


@dataclass(frozen=True)
class MeasureSummary:
    """A measure's mean over the seeds in which it `happened`. `sd` is the sample's, and is 0 for a single seed."""

    mean: float | None
    sd: float
    happened: int
    seeds: int

    @classmethod
    def of(cls, values: Sequence[float | None]) -> "MeasureSummary":
        known = [value for value in values if value is not None]
        return cls(fmean(known) if known else None, stdev(known) if known[1:] else 0.0, len(known), len(values))

    def __str__(self) -> str:
        if self.mean is None:
            return "never"
        share = f" ({self.happened} of {self.seeds})" if self.happened < self.seeds else ""
        form = ".1f" if abs(self.mean) >= 10 else ".3g"
        return f"{self.mean:{form}} ± {round(self.sd, 12):{form}}{share}"


@dataclass
class ExperimentResults:
    """`models_label` says who proposed and judged. `outcomes` is keyed by experiment and arm, and lists the seeds."""

    testbed: str
    models_label: str
    experiments: Sequence[Experiment]
    seeds: Sequence[int]
    outcomes: dict[str, dict[str, list[TrialOutcome]]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(len(experiment.arms) for experiment in self.experiments)

    def run(self, new_trial: Callable[[int], Trial], on_arm_played: Callable[[], None] = lambda: None) -> None:
        """Play each arm on all seeds. If this is interrupted, `outcomes` keeps the finished trials."""
        for experiment in self.experiments:
            for name, arm in experiment.arms.items():
                for seed in self.seeds:
                    outcome = _play(arm, new_trial(seed))
                    self.outcomes.setdefault(experiment.name, {}).setdefault(name, []).append(outcome)
                on_arm_played()

    def played(self) -> list[tuple[Experiment, dict[str, list[TrialOutcome]]]]:
        return [(each, self.outcomes[each.name]) for each in self.experiments if each.name in self.outcomes]

    def tables(self) -> str:
        """One Markdown table for each experiment, under a line that says who proposed."""
        heading = f"{self.testbed}: mean ± sd over {len(self.seeds)} seed(s). {self.models_label}."
        tables = [f"{each.name}: {each.description}\n\n{_table(arms, len(self.seeds))}" for each, arms in self.played()]
        return "\n\n".join([heading, *tables])

    def record(self) -> dict[str, Any]:
        """Every trial and every summary, as plain values."""
        experiments = {
            each.name: {"description": each.description, "arms": {name: _arm_record(arms[name]) for name in arms}}
            for each, arms in self.played()
        }
        return {"testbed": self.testbed, "cast": self.models_label, "seeds": [*self.seeds], "experiments": experiments}


def summarise(outcomes: Sequence[TrialOutcome]) -> dict[str, MeasureSummary]:
    return {
        name: MeasureSummary.of([outcome.measures.get(name) for outcome in outcomes]) for name in outcomes[0].measures
    }


def _play(arm: Arm, trial: Trial) -> TrialOutcome:
    outcome = arm(trial)
    if trial.model is None:
        return outcome
    spent = {"model calls": trial.model.budget.usage.calls, "missed proposals": trial.model.missed}
    return replace(outcome, measures={**outcome.measures, **spent})


def _arm_record(outcomes: Sequence[TrialOutcome]) -> dict[str, Any]:
    summary = {name: asdict(each) for name, each in summarise(outcomes).items()}
    return {"summary": summary, "trials": [asdict(outcome) for outcome in outcomes]}


def _table(arms: dict[str, list[TrialOutcome]], seeds: int) -> str:
    summaries = {
        name if len(outcomes) == seeds else f"{name} (cut short after {len(outcomes)})": summarise(outcomes)
        for name, outcomes in arms.items()
    }
    measures = list(dict.fromkeys(measure for summary in summaries.values() for measure in summary))
    body = [[name, *(str(summary.get(measure, "")) for measure in measures)] for name, summary in summaries.items()]
    header = ["arm", *measures]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    rows = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
