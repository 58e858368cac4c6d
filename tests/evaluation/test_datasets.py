import json
import os
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

from evaluation.datasets.load import LONGEST_ISSUE, Instance, load_instances, load_rows, locate
from gating.common.errors import UserError

ROW = {"instance_id": "a__b-1", "problem_statement": "It\r\nbreaks.", "image": "i:1", "repo": "a/b", "patch": "hidden"}
INSTANCE = Instance("a__b-1", "It\r\nbreaks.", "i:1", "a/b")


@pytest.fixture
def saved(tmp_path):
    def save(*rows):
        (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


def test_an_instance_holds_only_the_allow_list(saved):
    assert load_instances(saved(ROW)) == [INSTANCE]


def test_parquet_gives_the_same_as_json_lines(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROW]), path := tmp_path / "rows.parquet")
    assert (load_instances(path), load_rows(path)) == ([INSTANCE], {"a__b-1": ROW})


def test_test_lists_may_be_strings_or_lists(saved):
    row = load_rows(saved(ROW | {"FAIL_TO_PASS": '["x"]', "PASS_TO_PASS": ["y"]}))["a__b-1"]
    assert (row["FAIL_TO_PASS"], row["PASS_TO_PASS"]) == (["x"], ["y"])
    with pytest.raises(UserError, match="FAIL_TO_PASS of a__b-1 is not a JSON list"):
        load_rows(saved(ROW | {"FAIL_TO_PASS": "x, y"}))


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([], "has no rows"),
        ([ROW, ROW | {"instance_id": "c"}, ROW], "a__b-1 is in rows 1 and 3"),
        ([ROW, ROW | {"instance_id": "A__B-1"}], "A__B-1 is in rows 1 and 2"),
        ([ROW | {"instance_id": None}], "row 1 has no instance_id"),
        ([ROW | {"instance_id": "../up"}], "cannot name a folder"),
        ([ROW | {"instance_id": ".."}], "cannot name a folder"),
        ([ROW | {"problem_statement": " "}], "a__b-1 has no problem_statement"),
        ([ROW | {"problem_statement": "x" * (LONGEST_ISSUE + 1)}], "over 1,000,000 characters"),
        ([ROW | {"image": None}], "a__b-1 has no image"),
    ],
)
def test_a_bad_row_is_named(saved, rows, complaint):
    with pytest.raises(UserError, match=complaint):
        load_instances(saved(*rows))


def test_a_file_that_is_not_parquet_is_refused(tmp_path):
    (path := tmp_path / "rows.parquet").write_text("version https://git-lfs")
    with pytest.raises(UserError, match="as Parquet"):
        load_instances(path)


def test_short_names_and_hub_ids_are_told_from_missing_files():
    assert locate("Verified") == "SWE-bench/SWE-bench_Verified"
    assert locate("someone/their.set") == "someone/their.set"
    for name in ("data/rows.jsonl", "verifed", "/no/such"):
        with pytest.raises(UserError, match=f"There is no data set {name}"):
            locate(name)


def test_only_a_hub_layout_loads_the_datasets_library(tmp_path, saved):
    (tmp_path / "hub" / "data").mkdir(parents=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROW]), tmp_path / "hub/data/test-00000-of-00001.parquet")
    script = """
import sys
from evaluation.datasets.load import load_instances
print(load_instances(sys.argv[1]) and "datasets" in sys.modules, load_instances(sys.argv[2]))
load_instances(sys.argv[2], "dev")
"""
    offline = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", script, saved(ROW), tmp_path / "hub"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.stdout == f"False {[INSTANCE]}\n"
    assert "UserError: Cannot load" in done.stderr
