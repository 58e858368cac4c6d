import json

import pytest

from agents.stop import Stop
from agents.task import Result
from gating.suite.types import Evidence
from gating.workspace.patch import Patch
from harness.solve.issue import Issue
from harness.solve.presentation import as_json, present
from harness.solve.pull_request import describe
from harness.solve.solution import Solution

RETIRED = {"tests/test_a.py::test_old": "It asserts the bug."}
EVIDENCE = Evidence(0, fixed=("test_new",), left_out=("tests/test_b.py",))
RESULT = Result("verified", Stop.ZERO_RISK, patch=Patch("diff"), evidence=EVIDENCE, retired=RETIRED)


@pytest.mark.parametrize("tell", [present, as_json, lambda solution: describe(Issue("Text"), solution.result)])
def test_a_verified_result_says_what_did_not_count(tmp_path, tell):
    told = tell(Solution(RESULT, tmp_path, tmp_path / "patch.diff"))

    assert "tests/test_a.py::test_old" in told
    assert "It asserts the bug." in told
    assert "tests/test_b.py" in told


def test_scripts_get_each_retired_test_with_its_reason(tmp_path):
    assert json.loads(as_json(Solution(RESULT, tmp_path, tmp_path / "patch.diff")))["retired"] == RETIRED
