"""Reads swebench's report and logs as a grade, and tells a failing patch from failing infrastructure."""

import re
from pathlib import Path

from evaluation.files import Record
from evaluation.grading.grades import Grade

_FAILURE_REASON = re.compile(r"Error in (?:evaluation|evaluating model) for \S+: (.*)")
_DID_NOT_APPLY = ">>>>> Patch Apply Failed"
_TIMED_OUT = "Test timed out"
_NOT_UTF_8 = "'utf-8' codec can't"
_TESTS_BEGIN = b">>>>> Start Test Output"


def grade_from_report(report: Record, logs: Path) -> Grade:
    if report["resolved"]:
        return Grade("resolved")
    if status := report.get("tests_status"):
        unfixed, broken = (len(status[kind]["failure"]) for kind in ("FAIL_TO_PASS", "PASS_TO_PASS"))
        return Grade("unresolved", f"Hidden tests that still fail: {unfixed}, newly broken: {broken}.")
    # The script prints this mark whatever fails before it, so it is missing only if Docker lost the output.
    if _TESTS_BEGIN not in (logs / "test_output.txt").read_bytes():
        return Grade("unresolved", "The output of the tests was lost.", infrastructure=True)
    reason = report.get("infra_failure_reason", "see test_output.txt")
    return Grade("unresolved", f"The tests gave no usable results: {reason}.", infrastructure=report["infra_failure"])


def grade_without_report(logs: Path, timeout: int) -> Grade:
    """When swebench gives up it returns nothing, and says why only in its log."""
    log = (logs / "run_instance.log").read_text("utf-8", "replace")
    reason = ["swebench gave no report.", *_FAILURE_REASON.findall(log)][-1]
    if reason.startswith(_DID_NOT_APPLY):
        return Grade("error", "The patch does not apply.")
    if reason.startswith(_NOT_UTF_8):
        return Grade("error", "swebench cannot read a diff that is not UTF-8.")
    if reason.startswith(_TIMED_OUT):
        return Grade("error", reason, timed_out_after=timeout)
    return Grade("error", reason, infrastructure=True)
