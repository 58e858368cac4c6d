import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.predictions import Prediction, read_predictions, write_predictions
from gating.common.errors import UserError


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text() | st.text("\r\n\u2028\x85\0 +"))
def test_any_patch_survives_as_one_ascii_line(tmp_path_factory, patch):
    write_predictions(path := tmp_path_factory.getbasetemp() / "p.jsonl", [Prediction("a", "m", patch)])
    assert len(path.read_text("ascii").splitlines()) == 1
    assert read_predictions(path) == [Prediction("a", "m", patch)]


def test_predictions_by_id_with_a_null_patch_are_read(tmp_path):
    (path := tmp_path / "preds.json").write_text(json.dumps({"a": {"model_name_or_path": "m", "model_patch": None}}))
    assert read_predictions(path) == [Prediction("a", "m", "")]


@pytest.mark.parametrize(
    ("records", "complaint"),
    [
        ([{"instance_id": "a", "patch": "x"}], "prediction 1 has no model_patch"),
        ([{"instance_id": "a", "model_patch": ["x"]}], "not text"),
        ([{"instance_id": "a", "model_patch": ""}] * 2, "a has two predictions"),
        ([{"instance_id": "/etc", "model_patch": ""}], "cannot name a folder"),
    ],
)
def test_a_bad_prediction_is_named(tmp_path, records, complaint):
    (path := tmp_path / "preds.json").write_text(json.dumps(records))
    with pytest.raises(UserError, match=complaint):
        read_predictions(path)
