"""Grades predictions with their benchmark's own grader, and keeps the grades."""

import json
import shutil
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from evaluation.datasets.instance import FAULT
from evaluation.datasets.load import grader_of, instance_of
from evaluation.files import Record, write_atomically
from evaluation.grading.grader import REPORT, Grader
from evaluation.grading.grades import Grade, log_folder, store_grade, stored_grade
from evaluation.grading.harbor_grader import HarborGrader
from evaluation.grading.score import Score
from evaluation.grading.swe_smith_grader import SweSmithGrader
from evaluation.grading.swebench_grader import SwebenchGrader
from evaluation.predictions import Prediction
from gating.common.errors import UserError
from gating.common.progress import running
from gating.workspace.sandbox import SandboxError

OFFICIAL_TIMEOUT = 1800

_LOST = Grade("error", "Its grade or the grader's report was lost.", infrastructure=True)


class Evaluator:
    """Grades up to `jobs` predictions at once against `rows`, with logs in `folder`. Use it in a `with` block.

    `holding` keeps an image in the engine during a block, and is not called for a patch that is graded already. For
    swebench, `labels` gives the Docker labels for a container's name, and tests get `timeout` seconds. A row that
    cannot be graded gets an error. Raises UserError if no row can be graded, or another process is grading in `folder`.
    """

    def __init__(
        self,
        rows: Mapping[str, Record],
        folder: Path,
        jobs: int,
        *,
        labels: Callable[[str], Mapping[str, str]] = lambda name: {},
        holding: Callable[[str], AbstractContextManager[object]] = nullcontext,
        timeout: int = OFFICIAL_TIMEOUT,
    ) -> None:
        self._grader = _grader_for(rows, SwebenchGrader(folder, labels, timeout))
        self._rows, self._folder, self._holding, self._timeout = rows, folder, holding, timeout
        self._images = {name: instance_of(row).image for name, row in rows.items()}
        self.faults = {name: fault for name in rows if (fault := self._fault(name))}
        if len(self.faults) == len(rows):
            name, fault = next(iter(self.faults.items()))
            raise UserError(f"{name} cannot be graded. {fault}")
        self.jobs, self._slots = jobs, threading.Semaphore(jobs)
        self._log_locks: dict[Path, threading.Lock] = {}
        self._attempted: set[Prediction] = set()
        self._resources = ExitStack()
        self._is_closed = False
        self.summary_file = folder / "evaluation.json"

    def __enter__(self) -> Self:
        if not shutil.which("docker"):
            raise UserError("The official evaluator calls `docker`, which is not on the PATH. Install Docker's CLI.")
        with ExitStack() as resources:
            try:
                lock = FileLock(self._folder / "logs" / ".lock", thread_local=False)
                resources.enter_context(lock.acquire(blocking=False))
            except Timeout as error:
                raise UserError(f"Another srma is grading in {self._folder}. Wait for it to end.") from error
            self._grader.start()
            resources.callback(self._grader.close)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove all containers. Calls of `grade` that are in flight return an error at once, and store nothing."""
        self._is_closed = True
        self._resources.close()

    def grade(self, prediction: Prediction) -> Grade:
        """Grade one prediction, or return its stored grade. Blocking and thread-safe.

        A patch is run again if the patch or its row changed, if infrastructure failed, or if it timed out with a
        shorter `timeout`. To keep the grades of several patches for one instance, give each patch its own model name.
        """
        logs = log_folder(self._folder, prediction)
        self._attempted.add(prediction)
        with self._log_locks.setdefault(logs, threading.Lock()):
            if (earlier := self._stored(prediction)) and self._is_reusable(earlier):
                return earlier
            with self._slots:
                grade = self._run(prediction, logs)
            try:
                if not self._is_closed:
                    store_grade(self._folder, prediction, self._tests(prediction), grade)
            except OSError:
                return _LOST
            return grade

    def grade_all(self, predictions: Iterable[Prediction], on_grade: Callable[[Prediction, Grade], None]) -> None:
        """Grade in order of image, so that each image is pulled once. `on_grade` is called in this thread."""
        ordered = sorted(predictions, key=lambda prediction: self._images[prediction.instance_id])
        # Unlike an executor's, this pool's threads do not hold up the exit while one of them is in a long pull.
        with ThreadPool(self.jobs) as pool:
            context = copy_context()  # It holds the display of progress.
            graded = pool.imap_unordered(lambda each: (each, context.copy().run(self.grade, each)), ordered)
            for prediction, grade in graded:
                on_grade(prediction, grade)

    def summarise(self, predictions: Iterable[Prediction]) -> Score:
        """Write the summary of all rows to `summary_file`. A prediction that was never graded counts as incomplete."""
        submitted = {each.instance_id: each for each in predictions if each.instance_id in self._rows}
        grades = {
            name: grade or _LOST
            for name, each in submitted.items()
            if (grade := self._stored(each)) or each in self._attempted
        }
        score = Score(len(self._rows), grades)
        write_atomically(self.summary_file, json.dumps(score.report(self._rows, submitted), indent=4) + "\n")
        return score

    def _fault(self, name: str) -> str:
        row = self._rows[name]
        return row.get(FAULT) or self._grader.fault(row) or ("" if self._images[name] else "It has no image.")

    def _stored(self, prediction: Prediction) -> Grade | None:
        grade = stored_grade(self._folder, prediction, self._tests(prediction))
        needs_report = grade and grade.outcome in ("resolved", "unresolved")
        return None if needs_report and not (log_folder(self._folder, prediction) / REPORT).exists() else grade

    def _is_reusable(self, grade: Grade) -> bool:
        return not grade.infrastructure and not 0 < grade.timed_out_after < self._timeout

    def _tests(self, prediction: Prediction) -> str:
        return self.faults.get(prediction.instance_id) or self._grader.digest(self._rows[prediction.instance_id])

    def _run(self, prediction: Prediction, logs: Path) -> Grade:
        name = prediction.instance_id
        try:
            if logs.exists():
                shutil.rmtree(logs)  # swebench would return the report that it finds there, whatever the patch.
            if name in self.faults:
                raise UserError(f"Its row cannot be graded. {self.faults[name]}")
            with self._holding(self._images[name]), running(f"hidden tests of {name}"):
                return self._grader.grade(self._rows[name], prediction, logs)
        except (OSError, SandboxError, UserError) as error:
            return Grade("error", str(error), infrastructure=True)
        except (LookupError, TypeError, ValueError) as error:
            return Grade("error", f"The grader's report is not as expected: {error!r}.", infrastructure=True)


def _grader_for(rows: Mapping[str, Record], swebench: Grader) -> Grader:
    match grader_of(rows):
        case "swebench":
            return swebench
        case "harbor":
            return HarborGrader()
        case "smith":
            return SweSmithGrader()
        case "pro-v2":
            raise UserError(
                "Only its Harbor task folders can grade SWE-bench Pro V2. Clone github.com/scaleapi/SWE-bench_Pro-os, "
                "and give its v2/tasks as --dataset."
            )
        case _:
            raise UserError("srma cannot run this data set's grader. `srma evaluate` prints the grader's own command.")
