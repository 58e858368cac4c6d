"""Grades with swesmith's own command. It needs swebench 4, so it has a Python of its own, named by SWESMITH_PYTHON."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

from evaluation.datasets.load import TEST_LISTS
from evaluation.digest import digest
from evaluation.files import Record, write_atomically
from evaluation.grading.grader import REPORT, GraderFault, is_reference_fix
from evaluation.grading.grades import Grade
from evaluation.grading.tool import LOG, ToolRunner
from evaluation.predictions import Prediction
from gating.common.errors import UserError

PYTHON = "SWESMITH_PYTHON"


class SweSmithGrader:
    def __init__(self) -> None:
        self._tools = ToolRunner()
        self._containers: set[str] = set()

    def fault(self, row: Record) -> str:
        missing = [column for column in TEST_LISTS if not isinstance(row.get(column), list)]
        return f"It has no {', '.join(missing)}." if missing else ""

    def digest(self, row: Record) -> str:
        return digest(json.dumps(row, default=str))

    def start(self) -> None:
        if not (python := shutil.which(os.environ.get(PYTHON, ""))):
            raise UserError(f"{PYTHON} names no program. Set it to a Python that has swesmith.")
        self._python = Path(python).absolute()

    def grade(self, row: Record, prediction: Prediction, logs: Path) -> Grade:
        run_id = f"srma-{uuid.uuid4().hex[:12]}"
        write_atomically(logs / "rows.jsonl", json.dumps(row, default=str) + "\n")
        write_atomically(logs / "predictions.jsonl", prediction.line)
        # The `patch` column adds the bug, so swesmith applies it in reverse for `gold`.
        predictions = "gold" if is_reference_fix(row, prediction) else "predictions.jsonl"
        arguments = ["--dataset_path", "rows.jsonl", "--predictions_path", predictions, "--run_id", run_id]
        self._containers.add(container := f"swesmith.eval.{run_id}.{prediction.instance_id}")
        try:
            self._tools.run([self._python, "-m", "swesmith.harness.eval", *arguments], logs, {})
        finally:
            self._remove(container)  # swesmith leaves it if the task's branch is missing.
        return _read_logs(logs, logs / "logs" / "run_evaluation" / run_id / prediction.instance_id)

    def close(self) -> None:
        for container in list(self._containers):  # swesmith waits for its tests even when it is interrupted.
            self._remove(container)
        self._tools.close()

    def _remove(self, container: str) -> None:
        subprocess.run(["docker", "rm", "--force", container], capture_output=True)
        self._containers.discard(container)


def _read_logs(logs: Path, theirs: Path) -> Grade:
    if (theirs / REPORT).exists():
        report = json.loads(Path(shutil.copy(theirs / REPORT, logs)).read_bytes())
        if report.get("timed_out"):
            return Grade("error", f"The tests timed out after {report['timeout']} seconds.")
        if "tests_status" not in report:
            raise GraderFault(f"swesmith found no results in the tests' output. See {theirs}.")
        return Grade("resolved" if report["resolved"] else "unresolved")
    if b">>>>> Patch Apply Failed" in (logs / LOG).read_bytes():
        return Grade("error", "The patch does not apply.")
    raise GraderFault(f"swesmith left no report. See {logs}.")
