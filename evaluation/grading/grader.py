"""What the evaluator needs of a benchmark's own grader."""

from pathlib import Path
from typing import Protocol

from evaluation.files import Record
from evaluation.grading.grades import Grade
from evaluation.predictions import Prediction

REPORT = "report.json"


class GraderFault(OSError):
    """The grader gave no answer, for a reason that says nothing about the patch."""


class Grader(Protocol):
    def fault(self, row: Record) -> str:
        """Why the row cannot be graded, or nothing."""

    def digest(self, row: Record) -> str:
        """A digest of all that a grade depends on besides the patch."""

    def start(self) -> None:
        """Raise UserError if the grader is not installed."""

    def grade(self, row: Record, prediction: Prediction, logs: Path) -> Grade:
        """Grade in an image that the engine has already. Thread-safe. Raises OSError, such as GraderFault.

        `logs` does not exist yet. A verdict comes with the grader's own report in it, as REPORT.
        """

    def close(self) -> None:
        """Remove all containers. Calls of `grade` that are in flight end at once."""


def is_reference_fix(row: Record, prediction: Prediction) -> bool:
    return prediction.model_name_or_path == "gold" and prediction.model_patch == row.get("patch")
