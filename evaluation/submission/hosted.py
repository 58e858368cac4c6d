"""Grading by SWE-bench's own service, through sb-cli.

sb-cli exits 0 when uploads are refused and when the service failed every prediction, so only the report counts.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from evaluation.digest import digest
from evaluation.predictions import Prediction, write_predictions
from evaluation.subprocess_env import subprocess_env
from gating.common.errors import UserError

SUBSETS = {"verified": "swe-bench_verified", "lite": "swe-bench_lite"}

_GRADE_LOCALLY = "`srma evaluate` grades on this machine."
_SECONDS_TO_ANSWER = 300
_SECONDS_TO_GRADE = 3600  # sb-cli gives up waiting after 35 minutes, but none of its requests has a deadline.


@dataclass(frozen=True)
class HostedReport:
    """The service's counts of instances, of which `sent` were uploaded. `total` is the size of the whole benchmark."""

    path: Path
    sent: int
    total: int
    submitted: int
    resolved: int
    pending: int
    failed: int
    error: int

    @property
    def problem(self) -> str | None:
        """Why `resolved` is not the run's true score, or None if it is."""
        if self.submitted < self.sent:
            return f"The service took only {self.submitted} of {self.sent} predictions. Run this again for the rest."
        if self.pending:
            return f"The service has yet to grade {self.pending} predictions. Run this again later: it costs no quota."
        if self.failed + self.error >= self.sent:
            return f"The service could grade none of the predictions, so this is no score. {_GRADE_LOCALLY}"
        if self.failed:
            return f"The service failed on {self.failed} predictions, so the score may be too low. {_GRADE_LOCALLY}"
        return None

    def __str__(self) -> str:
        return (
            f"Resolved {self.resolved} of the {self.sent} sent, in a benchmark of {self.total}. "
            f"Errors: {self.error}, failed in the service: {self.failed}, pending: {self.pending}."
        )


def grade_hosted(
    predictions: Sequence[Prediction], benchmark: str | None, split: str, folder: Path, tell: Callable[[str], None]
) -> HostedReport:
    """Upload, wait, and save the report under `folder`. Raises UserError, before any upload where possible.

    An upload cannot be changed, so the hosted run is named by a digest of the patches. The same patches continue the
    same hosted run, and changed patches start a new one.
    """
    if benchmark not in SUBSETS:
        raise UserError(f"The service grades only {' and '.join(SUBSETS)}. If this run is on one, give --benchmark.")
    if not os.environ.get("SWEBENCH_API_KEY"):
        raise UserError("SWEBENCH_API_KEY is not set. Get a key with `sb-cli gen-api-key EMAIL`, and export it.")
    run_id = f"srma-{digest([prediction.line.decode() for prediction in predictions])[:12]}"
    service = _HostedService(SUBSETS[benchmark], split, run_id, folder / run_id)
    write_predictions(service.predictions, predictions)
    if not service.quota() and not service.has_run():
        raise UserError(f"This key has no quota left for {benchmark} ({split}), so nothing was sent. {_GRADE_LOCALLY}")
    tell(f"Sending {len(predictions)} predictions as {run_id}, and waiting for their grades. Log: {service.log}")
    service.submit()
    return _read_report(service.fetch_report(), len(predictions))


class _HostedService:
    """sb-cli's commands for one hosted run. All that they print goes to `log`."""

    def __init__(self, subset: str, split: str, run_id: str, folder: Path) -> None:
        self._subset, self._split, self._run_id, self._folder = subset, split, run_id, folder
        self.predictions, self.log = folder / "predictions.jsonl", folder / "sb-cli.log"

    def quota(self) -> int:
        row = re.search(rf"{self._subset}\W+{re.escape(self._split)}[^\w-]+(\d+)", self._call("get-quotas"))
        return int(row[1]) if row else 0

    def has_run(self) -> bool:
        return self._run_id in self._call("list-runs", self._subset, self._split).split()

    def submit(self) -> None:
        where = ("--predictions_path", self.predictions.name, "--run_id", self._run_id)
        self._call("submit", self._subset, self._split, *where, "--gen_report", "0", seconds=_SECONDS_TO_GRADE)

    def fetch_report(self) -> Path:
        self._call("get-report", self._subset, self._split, self._run_id, "--output_dir", ".", "--overwrite", "1")
        return self._folder / f"{self._subset}__{self._split}__{self._run_id}.json"

    def _call(self, *arguments: str, seconds: float = _SECONDS_TO_ANSWER) -> str:
        # Wide, so that no line wraps. Plain tracebacks, because rich ones can show local variables such as the key.
        plain = {"COLUMNS": "1000", "TYPER_STANDARD_TRACEBACK": "1", "_TYPER_STANDARD_TRACEBACK": "1"}
        with self.log.open("a+", encoding="utf-8", errors="replace") as log:
            start = log.tell()
            try:
                status = subprocess.run(
                    [sys.executable, "-P", "-u", "-c", "import sb_cli; sb_cli.main()", *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self._folder,
                    env=subprocess_env("SWEBENCH_API_") | plain,
                    timeout=seconds,
                ).returncode
            except subprocess.TimeoutExpired as error:
                raise UserError(f"`sb-cli {arguments[0]}` got no answer. Run this again later.") from error
            log.seek(start)
            printed = log.read()
        if status:
            raise UserError(f"`sb-cli {arguments[0]}` failed: {_cause(printed):.300} See {self.log}, then try again.")
        return printed


def _cause(printed: str) -> str:
    """The cause of an sb-cli failure. A refusal or timeout is preferred, because later errors only follow from it."""
    telling = re.search(r"API request failed with status code \d+.*|\w[\w ]* timed out after.*", printed)
    return (telling[0] if telling else printed.strip().rpartition("\n")[2]).rstrip(". ") + "."


def _read_report(path: Path, sent: int) -> HostedReport:
    report = json.loads(path.read_bytes())
    counts = {field.name: report[f"{field.name}_instances"] for field in fields(HostedReport)[2:]}
    return HostedReport(path, sent, **counts)
