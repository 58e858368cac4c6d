"""The status of each instance of a run. A finished instance's event log is not read."""

from collections.abc import Sequence
from dataclasses import dataclass
from shlex import quote

from agents.model.messages import Usage
from agents.task import Result
from evaluation.grading.grades import Grade, read_grades
from evaluation.run_folder import ManifestEntry, RunFolder
from evaluation.runs.history import EpisodeHistory


@dataclass(frozen=True)
class InstanceStatus:
    """`result` is how the last attempt ended, final or not. Only a finished instance can have a `grade`."""

    id: str
    listing: ManifestEntry
    has_begun: bool
    result: Result | None
    usage: Usage
    grade: Grade | None

    @property
    def final(self) -> Result | None:
        return self.result if self.result and self.result.stop.is_final else None

    @property
    def status(self) -> str:
        if self.final:
            return self.final.status
        return "unfinished" if self.has_begun else "not_started"

    @property
    def resolved(self) -> bool:
        return self.grade is not None and self.grade.resolved


def read_statuses(run: RunFolder) -> list[InstanceStatus]:
    """One entry for each instance, in the manifest's order. Raises UserError for a damaged file."""
    return [_read_status(run, instance_id, listing) for instance_id, listing in run.manifest.instances.items()]


def is_graded(entries: Sequence[InstanceStatus]) -> bool:
    """Whether the run has been graded.

    An empty patch has a grade without any grading. So empty patches count only if every finished instance has a grade.
    """
    grades = [entry.grade for entry in entries if entry.final]
    return any(grade and grade.outcome != "empty" for grade in grades) or (bool(grades) and all(grades))


def total_usage(entries: Sequence[InstanceStatus]) -> Usage:
    return sum((entry.usage for entry in entries), Usage())


def how_to_grade(run: RunFolder) -> str:
    if run.manifest.dataset is None:
        return "It came from no data set, so there are no hidden tests to grade it by."
    return f"Grade it with: srma evaluate {quote(str(run.path))}"


def _read_status(run: RunFolder, instance_id: str, listing: ManifestEntry) -> InstanceStatus:
    result = run.result(instance_id)
    if result and result.stop.is_final:
        grade = read_grades(run.path, [run.prediction(instance_id, result)]).get(instance_id)
        return InstanceStatus(instance_id, listing, True, result, result.usage, grade)
    usage = EpisodeHistory.of(run.events(instance_id)).usage
    return InstanceStatus(instance_id, listing, run.folder(instance_id).exists(), result, usage, None)
