import json
from dataclasses import replace

import pytest

from agents.stop import Stop
from agents.task import Result
from gating.suite.types import Evidence
from gating.workspace.patch import Patch
from harness.solve.description import Description
from harness.solve.presentation import as_json, present
from harness.solve.solution import Solution

RETIRED = {"tests/test_a.py::test_old": "It asserts the bug."}
EVIDENCE = Evidence(0, fixed=("test_new",), left_out=("tests/test_b.py",))
RESULT = Result("verified", Stop.ZERO_RISK, patch=Patch("diff"), evidence=EVIDENCE, retired=RETIRED)


each_telling = pytest.mark.parametrize(
    "tell", [present, as_json, lambda solution: Description([solution.result], "").body("")]
)


@each_telling
def test_what_was_not_shown_is_told(tmp_path, tell):
    result = replace(RESULT, concerns=("It is slow.",), uncovered=("Dates may be naive.",), unexecuted=("a.py:3-5",))
    told = tell(Solution(result, tmp_path, tmp_path / "patch.diff"))
    assert all(text in told for text in ("It is slow.", "Dates may be naive.", "a.py:3-5"))


@each_telling
def test_a_verified_result_says_what_did_not_count(tmp_path, tell):
    told = tell(Solution(RESULT, tmp_path, tmp_path / "patch.diff"))

    assert "tests/test_a.py::test_old" in told
    assert "It asserts the bug." in told
    assert "tests/test_b.py" in told


def test_scripts_get_each_retired_test_with_its_reason(tmp_path):
    assert json.loads(as_json(Solution(RESULT, tmp_path, tmp_path / "patch.diff")))["retired"] == RETIRED


def test_a_patch_without_evidence_is_called_untested(tmp_path):
    draft = Result("unverified", Stop.INTERRUPTED, patch=Patch("diff"))

    assert "no test results" in present(Solution(draft, tmp_path, tmp_path / "patch.diff"))
