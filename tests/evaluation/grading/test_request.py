import pytest

from evaluation.grading.request import of_dataset, of_run
from evaluation.predictions import Prediction, write_predictions
from gating.common.errors import UserError
from tests.support.graded import RIGHT, WRONG, make_run, row, write_rows


@pytest.fixture
def dataset(tmp_path):
    return str(write_rows(tmp_path / "rows.jsonl", row("a"), row("b"), row("c"), row("unfixed", patch="")))


def predicting(tmp_path, *instance_ids, model="model"):
    write_predictions(tmp_path / "given.jsonl", [Prediction(name, model, WRONG) for name in instance_ids])
    return tmp_path / "given.jsonl"


def ids(predictions):
    return [prediction.instance_id for prediction in predictions]


def test_a_run_is_scored_out_of_its_own_instances_whichever_are_graded_now(dataset, tmp_path):
    run = make_run(tmp_path / "run", dataset, {"a": RIGHT, "b": WRONG, "c": None})

    grading = of_run(run.path, ["b"])

    assert list(grading.rows) == ["a", "b", "c"]
    assert (ids(grading.predictions), ids(grading.chosen)) == (["a", "b"], ["b"])


def test_a_run_follows_its_data_set_to_a_new_place(dataset, tmp_path):
    run = make_run(tmp_path / "run", tmp_path / "gone.jsonl", {"a": RIGHT})

    assert list(of_run(run.path, [], dataset).rows) == ["a"]


def test_one_unknown_id_is_named_and_does_not_stop_the_rest(dataset, tmp_path):
    grading = of_dataset(dataset, "test", predicting(tmp_path, "a", "stray", "b"), tmp_path / "out", ["a"])

    assert (list(grading.rows), ids(grading.chosen), grading.unknown_ids) == (["a"], ["a"], ["stray"])


def test_gold_grades_the_reference_fixes(dataset, tmp_path):
    assert of_dataset(dataset, "test", None, tmp_path / "out", ["b"]).chosen == [Prediction("b", "gold", RIGHT)]
    assert of_dataset(dataset, "test", None, tmp_path / "out", []).chosen[-1] == Prediction("unfixed", "gold", "")
    with pytest.raises(UserError, match="no reference fix for unfixed"):
        of_dataset(dataset, "test", None, tmp_path / "out", ["unfixed"])


@pytest.mark.parametrize(
    ("predicted", "only", "model", "complaint"),
    [
        ([], [], "model", "holds no predictions"),
        (["stray"], [], "model", "No prediction is for a, b"),
        (["a"], ["typo"], "model", "has no instance typo"),
        (["a"], [], "..", "cannot name a folder"),
        (["a"], [], "m" * 300, "cannot name a folder"),
    ],
)
def test_what_cannot_be_graded_is_refused_before_anything_is_written(
    dataset, tmp_path, predicted, only, model, complaint
):
    with pytest.raises(UserError, match=complaint):
        of_dataset(dataset, "test", predicting(tmp_path, *predicted, model=model), tmp_path / "out", only)
    assert not (tmp_path / "out").exists()


def test_other_predictions_cannot_overwrite_the_grades_of_a_run(dataset, tmp_path):
    run = make_run(tmp_path / "run", dataset, {"a": RIGHT})

    with pytest.raises(UserError, match="is a run"):
        of_dataset(dataset, "test", None, run.path, ["a"])
