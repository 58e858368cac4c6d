"""What a batch tells its user."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from agents.model.messages import Usage
from agents.stop import Stop, Stopped
from evaluation.datasets.instance import Instance
from evaluation.formatting import cost_of, counted, dollars, name_some, words
from evaluation.grading.score import Score
from evaluation.run_folder import RunFolder


@dataclass(frozen=True)
class Summary:
    """The state of the chosen instances, including those that earlier invocations finished.

    `statuses` counts the final results. `unfinished` has the ids of the other instances, which a resume continues.
    `refused` says why some of those cannot run as the data set stands. `usage` is the whole run's, and `stopped` says
    why the run ended early. If grading was asked for, there is a `score`, or else `how_to_grade` with another program.
    `without_tests` has the ids of the finished instances in which no test ran.
    """

    predictions: Path
    statuses: Mapping[str, int]
    unfinished: tuple[str, ...]
    usage: Usage
    stopped: Stopped | None = None
    score: Score | None = None
    without_tests: tuple[str, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    how_to_grade: str = ""

    @classmethod
    def of(
        cls,
        run: RunFolder,
        chosen: Sequence[Instance],
        usage: Usage,
        stopped: Stopped | None,
        unwritten: Container[str],
        refused: Mapping[str, str],
    ) -> Self:
        """An instance in `unwritten` is unfinished even with a final result, since its prediction may be missing."""
        statuses: Counter[str] = Counter()
        unfinished, without_tests = [], []
        for instance in chosen:
            if instance.id not in unwritten and (result := run.final_result(instance.id)):
                statuses[result.status] += 1
                without_tests += [instance.id] * (result.stop is Stop.NO_TESTS)
            else:
                unfinished.append(instance.id)
        faults = {instance.id: instance.fault for instance in chosen if instance.fault} | dict(refused)
        stopped = stopped if len(unfinished) > len(faults) else None
        return cls(
            run.predictions_file, dict(statuses), tuple(unfinished), usage, stopped, None, tuple(without_tests), faults
        )

    def __str__(self) -> str:
        finished = sum(self.statuses.values())
        counts = ", ".join(f"{count} {words(status)}" for status, count in sorted(self.statuses.items()))
        lines = [
            f"{finished} of {finished + len(self.unfinished)} instances finished{counts and f': {counts}'}.",
            f"{counted(self.usage.calls, 'model call')}, cost {cost_of(self.usage)}.",
            f"Predictions: {self.predictions}",
        ]
        if self.without_tests:
            count, names = len(self.without_tests), name_some(self.without_tests)
            lines.append(f"No test ran in {counted(count, 'instance')}: {names}. Each result.json says why.")
        if self.score or self.how_to_grade:
            lines.append(str(self.score or self.how_to_grade))
        if self.refused:
            count, names = len(self.refused), name_some(self.refused)
            lines.append(f"{counted(count, 'instance')} cannot run, for the reasons above: {names}.")
        if self.stopped:
            lines.append(f"Stopped: {self.stopped}")
        if left := len(self.unfinished) - len(self.refused):
            lines.append(f"Run the same command again to go on with the other {left}.")
        return "\n".join(lines)


def projection(spent: float, at_this_rate: float) -> str:
    return f"{dollars(spent)} spent, about {dollars(max(spent, at_this_rate))} for the whole run"
