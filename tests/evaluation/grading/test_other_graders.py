"""The real Harbor and swesmith are run by `benchmarks.data_sets`. Here their results are read, and exports written."""

import json
import shlex

import pytest

from benchmarks.support.lookalikes import FIX, row, write_data_set
from evaluation.datasets.load import load_rows
from evaluation.grading.evaluator import Evaluator
from evaluation.grading.export import export, needs_export
from evaluation.grading.harbor_grader import grade_from_trial
from evaluation.predictions import Prediction
from gating.common.errors import UserError


def trial(rewards=None, exception=None):
    failure = exception and {"exception_type": exception, "exception_message": "why"}
    return {"exception_info": failure, "verifier_result": rewards and {"rewards": rewards}}


@pytest.mark.parametrize(
    ("result", "outcome", "is_retried"),
    [
        (trial({"reward": 1.0, "partial": 0.2}), "resolved", False),
        (trial({"accuracy": 0.9}), "unresolved", False),
        (trial({"reward": -1}), "error", True),
        (trial(exception="RewardFileNotFoundError"), "error", True),
        (trial(exception="VerifierTimeoutError"), "error", False),
        (trial({"reward": 0}, "PatchDoesNotApply"), "error", False),
    ],
)
def test_only_a_reward_is_a_verdict(result, outcome, is_retried):
    grade = grade_from_trial(result)
    assert (grade.outcome, grade.infrastructure) == (outcome, is_retried)


@pytest.mark.parametrize(("name", "missing"), [("harbor", "uv tool install harbor"), ("smith", "SWESMITH_PYTHON")])
def test_a_grader_that_is_missing_is_named_and_one_that_says_nothing_gives_an_error(
    tmp_path, monkeypatch, name, missing
):
    def install(program):
        (tmp_path / program).write_text("#!/bin/sh\n")
        (tmp_path / program).chmod(0o755)

    rows = load_rows(write_data_set(name, tmp_path, "some:1", "abc"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SWESMITH_PYTHON", "harbor")
    install("docker")
    with pytest.raises(UserError, match=missing), Evaluator(rows, tmp_path, 1):
        pass

    install("harbor")
    with Evaluator(rows, tmp_path, 1) as evaluator:
        grade = evaluator.grade(Prediction(*rows, "model", FIX))
    assert (grade.outcome, grade.infrastructure, "left no" in grade.detail) == ("error", True, True)


@pytest.mark.parametrize("name", ["rebench", "rebench-v2", "live", "pro", "smith"])
def test_an_export_holds_only_the_instances_with_a_patch_and_its_command_names_its_files(tmp_path, monkeypatch, name):
    monkeypatch.delenv("SWESMITH_PYTHON", raising=False)
    rows = {each: row(name, "some:1", "abc") | {"instance_id": each} for each in ("patched", "empty", "unfinished")}

    said = export(rows, [Prediction("patched", "model", FIX), Prediction("empty", "model", "")], tmp_path / "a b")

    files = sorted((tmp_path / "a b" / "export").iterdir())
    assert needs_export(rows) and "1 prediction with a patch, out of 3 instances" in said
    assert {str(file) for file in files} < set(shlex.split(said.splitlines()[-1]))
    predictions, exported = (json.loads(file.read_text()) for file in files)
    assert exported == ([rows["patched"]] if name == "rebench-v2" else rows["patched"])
    if name in ("pro", "rebench-v2"):
        assert predictions == [{"instance_id": "patched", "patch": FIX, "prefix": "srma"}]
    else:
        assert [(key, each["model_patch"]) for key, each in predictions.items()] == [("patched", FIX)]
