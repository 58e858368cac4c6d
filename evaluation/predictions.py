"""The official predictions format."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from evaluation.datasets.instance import check_id
from evaluation.files import Record, read_records, write_atomically
from gating.common.errors import UserError


@dataclass(frozen=True)
class Prediction:
    instance_id: str
    model_name_or_path: str
    model_patch: str

    @property
    def line(self) -> bytes:
        """One line of a predictions file. It is ASCII, because some readers split on Unicode line separators."""
        return json.dumps(asdict(self)).encode() + b"\n"


def read_predictions(path: Path) -> list[Prediction]:
    """Anyone's predictions, in the file's order. A null patch is an empty one. Raises UserError."""
    predictions: dict[str, Prediction] = {}
    for number, record in enumerate(read_records(path), 1):
        prediction = _prediction(record, f"{path}: prediction {number}")
        if prediction.instance_id in predictions:
            raise UserError(f"{path}: {prediction.instance_id} has two predictions. Remove one of them.")
        predictions[prediction.instance_id] = prediction
    return list(predictions.values())


def write_predictions(path: Path, predictions: Iterable[Prediction]) -> None:
    write_atomically(path, b"".join(prediction.line for prediction in predictions))


def _prediction(record: Record, where: str) -> Prediction:
    for key in ("instance_id", "model_patch"):
        if key not in record:
            raise UserError(f"{where} has no {key}. Each needs instance_id, model_name_or_path and model_patch.")
    patch = record["model_patch"] or ""
    if not isinstance(patch, str):
        raise UserError(f"{where} has a model_patch that is not text. Give the diff as one string.")
    instance_id = check_id(str(record["instance_id"] or "").strip())
    return Prediction(instance_id, str(record.get("model_name_or_path") or "unknown"), patch)
