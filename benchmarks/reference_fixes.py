"""How the verifier treats reference fixes: whether it runs the hidden tests' files, and prefers the fix to no patch."""

from collections import defaultdict
from pathlib import Path

import typer

from benchmarks.hearings import hear_all, with_interval
from benchmarks.selection import hidden_files
from evaluation.datasets.load import load_instances, load_rows
from gating.suite.tie_break import SuiteRun
from harness.rank.candidates import CandidateSet, read_checks


def why_no_better(base: SuiteRun, fix: SuiteRun) -> str | None:
    if fix.risk < base.risk:
        return None
    reproducing = [outcome.passed for test, outcome in fix.outcomes.items() if test.role == "reproduces"]
    if not reproducing:
        return "no check survived vetting and failed on the base"
    if not any(reproducing):
        return "the fix fails every reproducing check"
    return "what it breaks outweighs the checks that it fixes"


def main(dataset: Path, checks: Path, cache: Path | None = None, jobs: int = 2) -> None:
    rows, tests = load_rows(dataset), read_checks(checks)
    covered, beaten, causes = [], [], defaultdict(list)
    contests = [
        CandidateSet(instance, {"fix": rows[instance.id]["patch"]}, tuple(tests.get(instance.id, ())))
        for instance in load_instances(dataset)
    ]
    for contest, findings in hear_all(contests, cache, jobs):
        row = rows[contest.instance.id]
        if wanted := {path for path in hidden_files(row) if is_an_existing_test_file(path, row["test_patch"])}:
            covered.append(any(test.group in wanted for test in findings.base.outcomes))
        cause = why_no_better(findings.base, findings.rivals["fix"])
        beaten.append(cause is not None)
        if cause:
            causes[cause].append(contest.instance.id)
    print(f"The suite ran a file of the hidden tests: {with_interval(covered)}")
    print(f"The fix was no better than no patch: {with_interval(beaten)}")
    for cause, issues in causes.items():
        print(f"{len(issues):4} {cause}: {' '.join(issues)}")


def is_an_existing_test_file(path: str, test_patch: str) -> bool:
    return Path(path).match("test*.py") and f"--- a/{path}" in test_patch


if __name__ == "__main__":
    typer.run(main)
