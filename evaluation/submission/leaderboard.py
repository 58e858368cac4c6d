"""Writing a leaderboard entry: a public repository of evidence, and the small folder for the pull request."""

import gzip
import json
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from evaluation.files import Record, write_atomically
from evaluation.formatting import name_some
from evaluation.grading.grades import log_folder, read_grades
from evaluation.predictions import Prediction, write_predictions
from evaluation.run_folder import RunFolder
from evaluation.submission import description
from evaluation.submission.trace import render_trace
from gating.common.errors import UserError


class LeaderboardEntry:
    """The paths in a submission `folder`, under the names that SWE-bench gives them."""

    def __init__(self, folder: Path) -> None:
        self.repository, self.entry = folder / "submission-repo", folder / "entry"
        self.predictions = self.repository / "all_preds.jsonl"
        self.logs, self.traces = self.repository / "logs", self.repository / "trajs"
        self.metadata, self.readme = self.entry / "metadata.yaml", self.entry / "README.md"
        self.results = self.entry / "results" / "results.json"


def write_submission(run: RunFolder, predictions: Sequence[Prediction], rows: Mapping[str, Record]) -> LeaderboardEntry:
    """Write RUN/submission, scored out of all `rows`. Raises UserError if a patch has no current grade.

    An existing metadata.yaml or README.md is kept, since its authors may have edited it.
    """
    grades = read_grades(run.path, predictions)
    if ungraded := {prediction.instance_id for prediction in predictions} - grades.keys():
        raise UserError(f"There is no grade for {name_some(ungraded)}. Run `srma evaluate {run.path}` first.")
    if unknown := grades.keys() - rows.keys():
        raise UserError(f"The data set has no instance {name_some(unknown)}. Give the run's own as --dataset.")
    submission = LeaderboardEntry(run.path / "submission")
    _write_repository(submission, run, predictions)
    resolved = {instance_id for instance_id, grade in grades.items() if grade.resolved}
    _write_results(submission, rows, predictions, resolved)
    if not submission.metadata.exists():
        write_atomically(submission.metadata, description.metadata(run.manifest.settings))
    if not submission.readme.exists():
        write_atomically(submission.readme, description.readme(run.manifest, len(resolved), len(rows)))
    return submission


def _write_repository(submission: LeaderboardEntry, run: RunFolder, predictions: Sequence[Prediction]) -> None:
    for earlier in (submission.logs, submission.traces):
        shutil.rmtree(earlier, ignore_errors=True)
    write_predictions(submission.predictions, predictions)
    for prediction in predictions:
        instance_id = prediction.instance_id
        if (events := run.events(instance_id)) and (result := run.result(instance_id)):
            trace = render_trace(instance_id, events, result)
            write_atomically(submission.traces / f"{instance_id}.md", trace.encode(errors="backslashreplace"))
        if prediction.model_patch:
            _copy_logs(log_folder(run.path, prediction), submission.logs / instance_id)


def _copy_logs(source: Path, target: Path) -> None:
    for name in ("patch.diff", "report.json"):
        if (source / name).exists():
            write_atomically(target / name, (source / name).read_bytes())
    if (output := source / "test_output.txt").exists():
        write_atomically(target / "test_output.txt.gz", gzip.compress(output.read_bytes(), mtime=0))


def _write_results(
    submission: LeaderboardEntry,
    rows: Mapping[str, Record],
    predictions: Sequence[Prediction],
    resolved: Collection[str],
) -> None:
    patched = {prediction.instance_id for prediction in predictions if prediction.model_patch}
    files = {
        "results": {
            "no_generation": sorted(rows.keys() - patched),
            "no_logs": sorted(name for name in patched if not (submission.logs / name / "test_output.txt.gz").exists()),
            "resolved": sorted(resolved),
        },
        "resolved_by_repo": _tally(rows, resolved, lambda row: str(row.get("repo") or "unknown")),
        "resolved_by_time": _tally(rows, resolved, lambda row: str(row.get("created_at") or "")[:4] or "unknown"),
    }
    for name, content in files.items():
        write_atomically(submission.results.with_stem(name), json.dumps(content, indent=4, sort_keys=True) + "\n")


def _tally(
    rows: Mapping[str, Record], resolved: Collection[str], group_of: Callable[[Record], str]
) -> dict[str, dict[str, int]]:
    groups: dict[str, dict[str, int]] = {}
    for instance_id, row in rows.items():
        group = groups.setdefault(group_of(row), {"resolved": 0, "total": 0})
        group["resolved"] += instance_id in resolved
        group["total"] += 1
    return groups
