from dataclasses import replace

from agents.stop import Stop
from agents.task import Result
from gating.suite.types import Evidence
from harness.solve.description import Description, broken_tests_in, closing_no_issue

RED = Result("unverified", Stop.ROUND_LIMIT, evidence=Evidence(0.1, fixed=("test_new",), broken=("test_old",)))


def test_a_fault_is_told_until_a_revision_has_run_the_tests_again():
    mended = Description([RED, Result("verified", Stop.ZERO_RISK, evidence=Evidence(0))], "Title").body("")
    untested = Description([RED, Result("unverified", Stop.SUBMITTED)], "Title").body("")

    assert ("test_new" in mended, "test_old" in mended, "Unverified" in mended) == (True, False, False)
    assert "test_old" in untested


def test_a_revision_reads_the_broken_tests_back_from_a_description_that_was_saved_in_a_browser():
    broken = ("a.py::test_x[#1 @b]", "a.py::test_y")
    body = Description([replace(RED, evidence=replace(RED.evidence, broken=broken))], "Title").body("See #7.")

    assert broken_tests_in(body) == broken_tests_in(body.replace("\n", "\r\n")) == broken


def test_only_srmas_own_description_is_kept_from_closing_its_issue():
    own = Description([RED], "Title")

    assert (closing_no_issue(own.body("Fixes #7.")), closing_no_issue("Fixes #7.")) == (
        own.body("See #7."),
        "Fixes #7.",
    )
