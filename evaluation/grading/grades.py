"""Grades, and where they are kept. Reading them needs neither Docker nor swebench."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from evaluation.digest import digest
from evaluation.files import write_atomically
from evaluation.predictions import Prediction
from gating.common.errors import UserError

LOGS = "logs/run_evaluation"
RUN_ID = "srma"
GRADE = "grade.json"
GradeOutcome = Literal["resolved", "unresolved", "empty", "error"]

_LONGEST_FILE_NAME = 240


@dataclass(frozen=True)
class Grade:
    """A grader's verdict on one patch. `error` means that there was no verdict, and `detail` says why.

    `infrastructure` means that the failure was not the patch's fault, so the next grading tries again. A patch that
    timed out is tried again if the new timeout is longer than `timed_out_after` seconds.
    """

    outcome: GradeOutcome
    detail: str = ""
    infrastructure: bool = False
    timed_out_after: int = 0

    @property
    def resolved(self) -> bool:
        return self.outcome == "resolved"


def read_grades(folder: Path, predictions: Iterable[Prediction]) -> dict[str, Grade]:
    """The grades in `folder` by instance id. A patch that was never graded, or has changed since, has none."""
    return {prediction.instance_id: grade for prediction in predictions if (grade := stored_grade(folder, prediction))}


def stored_grade(folder: Path, prediction: Prediction, tests: str | None = None) -> Grade | None:
    """The stored grade of exactly this patch, or None. If `tests` is given, it must equal the stored digest too."""
    if not prediction.model_patch:
        return Grade("empty")
    try:
        stored = json.loads((log_folder(folder, prediction) / GRADE).read_bytes())
        is_current = stored["patch"] == digest(prediction.model_patch) and tests in (None, stored["tests"])
        return Grade(**stored["grade"]) if is_current else None
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # Grading again replaces a damaged file.
        return None


def store_grade(folder: Path, prediction: Prediction, tests: str, grade: Grade) -> None:
    """`tests` is a digest of all that the grade depends on besides the patch."""
    stored = {"grade": asdict(grade), "patch": digest(prediction.model_patch), "tests": tests}
    write_atomically(log_folder(folder, prediction) / GRADE, json.dumps(stored, indent=2) + "\n")


def log_folder(folder: Path, prediction: Prediction) -> Path:
    """Where a prediction's grade and logs are. Raises UserError for a model name that cannot be a folder's."""
    model = prediction.model_name_or_path.replace("/", "__")
    if model in ("", ".", "..") or not model.isprintable() or len(model.encode()) > _LONGEST_FILE_NAME:
        raise UserError(f"The model_name_or_path {model!r:.80} cannot name a folder of logs. Give a short, plain name.")
    return folder / LOGS / RUN_ID / model / prediction.instance_id
