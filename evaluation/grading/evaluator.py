"""Grading with swebench's own scripts and grading code, one prediction at a time."""

import json
import shutil
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from evaluation.digest import digest
from evaluation.files import Record, write_atomically
from evaluation.grading.grades import RUN_ID, Grade, log_folder, store_grade, stored_grade
from evaluation.grading.outcomes import grade_from_report, grade_without_report
from evaluation.grading.process import EvaluatorFault, OfficialProcess
from evaluation.grading.rows import check_rows, for_swebench
from evaluation.grading.score import Score
from evaluation.predictions import Prediction
from gating.common.errors import UserError
from gating.workspace.sandbox import SandboxError

OFFICIAL_TIMEOUT = 1800


class Evaluator:
    """Grades up to `jobs` predictions at once against `rows`, with logs in `folder`. Use it in a `with` block.

    `labels` gives the Docker labels for a container's name. `holding` keeps an image in the engine during a block, and
    is not called for a patch that is graded already. Tests get `timeout` seconds. Raises UserError for rows that cannot
    be graded, and if another process is grading in `folder`.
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
        check_rows(rows)
        self._rows = {instance_id: for_swebench(row) for instance_id, row in rows.items()}
        self._folder, self._labels, self._holding, self._timeout = folder, labels, holding, timeout
        self._jobs, self._slots = jobs, threading.Semaphore(jobs)
        self._log_locks: dict[Path, threading.Lock] = {}
        self._folder_lock = FileLock(folder / "logs" / ".lock", thread_local=False)
        self._starting = threading.Lock()
        self._is_closed = False
        self.summary_file = folder / "evaluation.json"

    def __enter__(self) -> Self:
        if not shutil.which("docker"):
            raise UserError("The official evaluator calls `docker`, which is not on the PATH. Install Docker's CLI.")
        try:
            self._folder_lock.acquire(blocking=False)
        except Timeout as error:
            raise UserError(f"Another srma is grading in {self._folder}. Wait for it to end.") from error
        self._process = OfficialProcess(self._folder)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove all containers. Calls of `grade` that are in flight return an error at once, and store nothing."""
        with self._starting:
            self._is_closed = True
        self._process.close()
        self._folder_lock.release()

    def grade(self, prediction: Prediction) -> Grade:
        """Grade one prediction, or return its stored grade. Blocking and thread-safe.

        A patch is run again if the patch or its row changed, if infrastructure failed, or if it timed out with a
        shorter `timeout`. To keep the grades of several patches for one instance, give each patch its own model name.
        """
        logs = log_folder(self._folder, prediction)
        with self._log_locks.setdefault(logs, threading.Lock()):
            if (earlier := self._stored(prediction)) and self._is_reusable(earlier):
                return earlier
            with self._slots:
                grade = self._run(prediction, logs)
            if not self._is_closed:
                store_grade(self._folder, prediction, self._tests(prediction), grade)
            return grade

    def grade_all(self, predictions: Iterable[Prediction], on_grade: Callable[[Prediction, Grade], None]) -> None:
        """Grade in order of image, so that each image is pulled once. `on_grade` is called in this thread."""
        ordered = sorted(predictions, key=lambda prediction: self._rows[prediction.instance_id]["image"])
        # Unlike an executor's, this pool's threads do not hold up the exit while one of them is in a long pull.
        with ThreadPool(self._jobs) as pool:
            for prediction, grade in pool.imap_unordered(lambda each: (each, self.grade(each)), ordered):
                on_grade(prediction, grade)

    def summarise(self, predictions: Iterable[Prediction]) -> Score:
        """Write the official summary of all rows to `summary_file`. Predictions without a grade count as incomplete."""
        submitted = {each.instance_id: each for each in predictions if each.instance_id in self._rows}
        grades = {instance_id: grade for instance_id, each in submitted.items() if (grade := self._stored(each))}
        score = Score(len(self._rows), grades)
        graded = {instance_id: asdict(submitted[instance_id]) for instance_id in grades}
        official = self._official().ask("summarise", instance_ids=list(self._rows), predictions=graded, run_id=RUN_ID)
        # swebench detects an infrastructure failure only from the logs, and a failed pull leaves no logs.
        failures = sorted({*official["infra_failure_ids"], *score.infrastructure_failures})
        official |= {"infra_failure_ids": failures, "infra_failure_instances": len(failures)}
        official |= {"submitted_ids": sorted(submitted), "submitted_instances": len(submitted)}
        write_atomically(self.summary_file, json.dumps(official, indent=4) + "\n")
        return score

    def _stored(self, prediction: Prediction) -> Grade | None:
        grade = stored_grade(self._folder, prediction, self._tests(prediction))
        needs_report = grade and grade.outcome in ("resolved", "unresolved")
        return None if needs_report and not (log_folder(self._folder, prediction) / "report.json").exists() else grade

    def _is_reusable(self, grade: Grade) -> bool:
        return not grade.infrastructure and not 0 < grade.timed_out_after < self._timeout

    def _tests(self, prediction: Prediction) -> str:
        return digest(self._rows[prediction.instance_id])

    def _run(self, prediction: Prediction, logs: Path) -> Grade:
        row, name = self._rows[prediction.instance_id], f"srma-grading-{uuid.uuid4().hex[:12]}"
        try:
            official = self._official()
            if logs.exists():
                shutil.rmtree(logs)  # swebench would return the report that it finds there, whatever the patch.
            with self._holding(row["image"]):
                report = official.ask(
                    "grade",
                    row=row,
                    prediction=asdict(prediction),
                    run_id=RUN_ID,
                    timeout=self._timeout,
                    name=name,
                    labels=self._labels(name),
                )
        except (OSError, SandboxError, UserError) as error:
            # A killed process leaves its container, and perhaps a report that the summary would then count.
            subprocess.run(["docker", "rm", "--force", name], capture_output=True)
            (logs / "report.json").unlink(missing_ok=True)
            return Grade("error", str(error), infrastructure=True)
        return grade_from_report(report, logs) if report else grade_without_report(logs, self._timeout)

    def _official(self) -> OfficialProcess:
        """The evaluator's process, restarted if it has died. A test that prints without end can get it killed."""
        with self._starting:
            if self._is_closed:
                raise EvaluatorFault("Grading was stopped.")
            if self._process.has_ended:
                self._process.close()
                self._process = OfficialProcess(self._folder)
            return self._process
