"""Hands predictions to a grader that srma cannot run: writes them in its format, and gives its command."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from shlex import quote

from evaluation.datasets.instance import GraderName
from evaluation.datasets.load import grader_of
from evaluation.digest import digest
from evaluation.files import Record, write_atomically
from evaluation.formatting import counted
from evaluation.grading import swe_smith_grader
from evaluation.grading.grader import is_reference_fix
from evaluation.predictions import Prediction
from gating.common.errors import UserError


def _by_id(predictions: Sequence[Prediction]) -> object:
    return {each.instance_id: asdict(each) for each in predictions}


def _as_patches(predictions: Sequence[Prediction]) -> object:
    return [{"instance_id": each.instance_id, "patch": each.model_patch, "prefix": "srma"} for each in predictions]


@dataclass(frozen=True)
class _Export:
    """`command` names files in `{folder}`, and runs in the place that `where` describes."""

    where: str
    command: str
    shape: Callable[[Sequence[Prediction]], object] = _by_id
    rows: str = "rows.jsonl"


_SWEBENCH_FORK = (
    "python -m swebench.harness.run_evaluation --dataset_name {folder}/rows.jsonl "
    "--predictions_path {folder}/predictions.json --run_id {run_id} --namespace "
)
_EXPORTS: dict[GraderName, _Export] = {
    "rebench": _Export("a clone of github.com/SWE-rebench/SWE-bench-fork", f"{_SWEBENCH_FORK}swerebench"),
    "rebench-v2": _Export(
        "a clone of github.com/SWE-rebench/SWE-rebench-V2",
        "python scripts/eval.py --json {folder}/rows.json --patches {folder}/predictions.json "
        "--report-json {folder}/report.json",
        _as_patches,
        "rows.json",
    ),
    "live-python": _Export(
        "the python-only branch of github.com/microsoft/SWE-bench-Live", f"{_SWEBENCH_FORK}starryzhang"
    ),
    "live": _Export(
        "a clone of github.com/microsoft/SWE-bench-Live, with its submodule",
        "python -m evaluation.evaluation --dataset {folder}/rows.jsonl --patch_dir {folder}/predictions.json "
        "--output_dir {folder}/results --platform linux --workers 4 --overwrite 1",
    ),
    "pro": _Export(
        "a clone of github.com/scaleapi/SWE-bench_Pro-os",
        "python swe_bench_pro_eval.py --raw_sample_path {folder}/rows.jsonl --patch_path {folder}/predictions.json "
        "--output_dir {folder}/results --scripts_dir run_scripts --dockerhub_username jefzda --use_local_docker "
        "--num_workers 4 --redo",
        _as_patches,
    ),
    "smith": _Export(
        f"a Python that has swesmith (set {swe_smith_grader.PYTHON} to it, and srma does this for you)",
        "python -m swesmith.harness.eval --dataset_path {folder}/rows.jsonl "
        "--predictions_path {folder}/predictions.json --run_id {run_id}",
    ),
}


def needs_export(rows: Mapping[str, Record]) -> bool:
    grader = grader_of(rows)
    return grader in _EXPORTS and not (grader == "smith" and os.environ.get(swe_smith_grader.PYTHON))


def export(rows: Mapping[str, Record], predictions: Sequence[Prediction], folder: Path) -> str:
    """Write the grader's files in `folder`/export, and return what the user must do next. Raises UserError.

    Only instances with a patch are written, because SWE-rebench V2's script grades the reference fix for any other.
    """
    grader, folder = grader_of(rows), (folder / "export").absolute()
    how, patched = _EXPORTS[grader], [each for each in predictions if each.model_patch]
    lines = [json.dumps(rows[each.instance_id], default=str) for each in patched]
    try:
        write_atomically(folder / "predictions.json", text := json.dumps(how.shape(patched), indent=1) + "\n")
        is_list = how.rows.endswith(".json")
        write_atomically(folder / how.rows, f"[{','.join(lines)}]" if is_list else "".join(f"{x}\n" for x in lines))
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Give another --output.") from error
    # These graders keep old verdicts by run id, whatever the patch and the row.
    command = how.command.format(folder=quote(str(folder)), run_id=f"srma-{digest([text, lines])[:8]}")
    if grader == "smith" and any(is_reference_fix(rows[each.instance_id], each) for each in patched):
        command += " --predictions_path gold"  # Its `patch` column adds the bug, and must be applied in reverse.
    counts = f"{counted(len(patched), 'prediction')} with a patch, out of {counted(len(rows), 'instance')}"
    return (
        f"Not graded yet, because srma cannot run this data set's grader. {folder} has {counts}. "
        f"Run this in {how.where}:\n{command}"
    )
