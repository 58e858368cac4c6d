"""The score of a set of instances."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from evaluation.grading.grades import Grade


@dataclass(frozen=True)
class Score:
    """`total` counts every instance, graded or not, so a missing grade counts as not resolved."""

    total: int
    grades: Mapping[str, Grade]

    @property
    def resolved(self) -> list[str]:
        return sorted(instance_id for instance_id, grade in self.grades.items() if grade.resolved)

    @property
    def infrastructure_failures(self) -> list[str]:
        return sorted(instance_id for instance_id, grade in self.grades.items() if grade.infrastructure)

    def __str__(self) -> str:
        """One line, whose counts add up to the total."""
        count = Counter(grade.outcome for grade in self.grades.values())
        return (
            f"{score_in_words(count['resolved'], self.total)} "
            f"Unresolved: {count['unresolved']}, empty: {count['empty']}, errors: {count['error']}, "
            f"not graded: {self.total - len(self.grades)}."
        )


def score_in_words(resolved: int, total: int) -> str:
    return f"Resolved {resolved} of {total} ({resolved / max(total, 1):.1%})."
