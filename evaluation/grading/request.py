"""What `srma evaluate` was asked to grade, checked before anything runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.datasets.load import load_rows
from evaluation.datasets.swe_bench import current_copy
from evaluation.files import Record
from evaluation.formatting import name_some
from evaluation.grading.grades import log_folder
from evaluation.predictions import Prediction, read_predictions
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError


@dataclass(frozen=True)
class GradingRequest:
    """What to grade, and the `folder` for the logs.

    The score is out of all `rows`, and counts all `predictions`. Only the `chosen` predictions are graded now.
    `unknown_ids` are the ids of predictions that have no row.
    """

    folder: Path
    rows: Mapping[str, Record]
    predictions: Sequence[Prediction]
    chosen: Sequence[Prediction]
    unknown_ids: Collection[str]


def of_run(path: Path, only: Collection[str], dataset: str | None = None, split: str | None = None) -> GradingRequest:
    """Grade a run's predictions.jsonl, scored out of all the instances in its manifest. Raises UserError."""
    run = RunFolder.open(path)
    predictions = _read_some(run.predictions_file)
    rows = rows_of(run, dataset, split)
    return _request(path, rows, predictions, _choose(rows, only, f"The run {path}"), known=rows)


def of_dataset(
    dataset: str, split: str, predictions: Path | None, folder: Path, only: Collection[str]
) -> GradingRequest:
    """Grade a file of predictions, or the reference fixes if there is no file.

    The score is out of the instances in `only`, or else the whole data set. Raises UserError.
    """
    if RunFolder.exists(folder):
        raise UserError(f"{folder} is a run, whose own grades would be overwritten. Give another --output.")
    given = _read_some(predictions) if predictions else None
    every_row = load_rows(current_copy(dataset), split)
    rows = _choose(every_row, only, dataset)
    return _request(folder, rows, given or _reference_fixes(rows), rows, known=every_row)


def rows_of(run: RunFolder, dataset: str | None = None, split: str | None = None) -> dict[str, Record]:
    """The data set's rows for a run's instances. `dataset` and `split` override the manifest's. Raises UserError."""
    if not (dataset := dataset or run.manifest.dataset):
        raise UserError(f"{run.path} came from no data set, so it has no hidden tests. Give the folder of a batch.")
    ids = run.manifest.instances
    return _choose(load_rows(current_copy(dataset), split or run.manifest.split or "test", ids), ids, dataset)


def _read_some(path: Path) -> list[Prediction]:
    if not (predictions := read_predictions(path)):
        raise UserError(f"{path} holds no predictions. Let the run finish an instance, or give another file.")
    return predictions


def _choose(rows: Mapping[str, Record], only: Collection[str], source: str) -> dict[str, Record]:
    if unknown := set(only) - rows.keys():
        raise UserError(f"{source} has no instance {name_some(unknown)}. Check the ids and the data set.")
    return {instance_id: rows[instance_id] for instance_id in only or rows}


def _reference_fixes(rows: Mapping[str, Record]) -> list[Prediction]:
    """A row without a fix gets an empty patch, so it is named and counts as not resolved."""
    fixes = {name: row["patch"] for name, row in rows.items() if row.get("patch") and isinstance(row["patch"], str)}
    if not fixes:
        raise UserError(f"There is no reference fix for {name_some(rows)}. Give --predictions.")
    return [Prediction(name, "gold", fixes.get(name, "")) for name in rows]


def _request(
    folder: Path, rows: Mapping[str, Record], given: list[Prediction], wanted: Collection[str], known: Collection[str]
) -> GradingRequest:
    chosen = [prediction for prediction in given if prediction.instance_id in wanted]
    if not chosen:
        raise UserError(f"No prediction is for {name_some(wanted)}. Check that the data set is the right one.")
    predictions = [prediction for prediction in given if prediction.instance_id in rows]
    for prediction in predictions:
        log_folder(folder, prediction)  # Refuses an unusable model name before grading starts.
    unknown_ids = [prediction.instance_id for prediction in given if prediction.instance_id not in known]
    return GradingRequest(folder, rows, predictions, chosen, unknown_ids)
