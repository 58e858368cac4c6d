"""The score of a set of instances."""

from collections import Counter
from collections.abc import Collection, Mapping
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

    def report(self, instance_ids: Collection[str], submitted: Collection[str]) -> dict[str, object]:
        """The outcomes under the keys of swebench's summary."""

        def having(*outcomes: str) -> list[str]:
            return sorted(name for name, grade in self.grades.items() if grade.outcome in outcomes)

        ids = {
            "submitted": sorted(submitted),
            "completed": having("resolved", "unresolved"),
            "resolved": having("resolved"),
            "unresolved": having("unresolved"),
            "empty_patch": having("empty"),
            "error": having("error"),
            "incomplete": sorted(set(instance_ids) - self.grades.keys()),
            "infra_failure": self.infrastructure_failures,
        }
        return {
            "total_instances": self.total,
            **{f"{kind}_instances": len(names) for kind, names in ids.items()},
            **{f"{kind}_ids": names for kind, names in ids.items()},
            "failure_reasons": {name: self.grades[name].detail for name in ids["error"]},
            "schema_version": 2,
        }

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
