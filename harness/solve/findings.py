"""What a result shows and what it does not, in the words that the terminal and a pull request share."""

from dataclasses import dataclass

from agents.task import Result
from gating.suite.types import Evidence

MOST_NAMED = 10
BROKEN = "Existing tests that broke"

VERDICTS = {
    "verified": "Verified: a check that failed now passes, and no test that was run on this patch broke.",
    "untestable": "Untestable: no new test shows this change, so read it. It broke none of the tests that ran.",
    "unverified": "Unverified: this is the best patch seen, but tests did not show that it is right.",
    "no_patch": "No patch was made.",
}


@dataclass(frozen=True)
class Finding:
    """A sentence, or a heading and the `names` under it."""

    text: str
    names: tuple[str, ...] = ()

    @property
    def first_names(self) -> tuple[str, ...]:
        return self.names if len(self.names) <= MOST_NAMED else (*self.names[:MOST_NAMED], "...")


def shown(result: Result, is_superseded: bool = False) -> list[Finding]:
    """A result `is_superseded` once a revision has run the project's tests and linters again. Its checks still hold."""
    if not (evidence := result.evidence):
        return []
    passing = len(evidence.fixed) + len(evidence.held)
    checks = passing + len(evidence.failing)
    groups = {
        "Failed before, pass now": _runner_ids(evidence.fixed),
        "Checks that pass before and after": _runner_ids(evidence.held),
        "Checks that fail": _runner_ids(evidence.failing),
        BROKEN: () if is_superseded else evidence.broken,
        "New complaints of the project's linters": () if is_superseded else evidence.complaints,
        "Tests that an examiner ruled wrong or out of date": tuple(result.retired),
    }
    sentences = [
        *(f"The examiner's reason: {reason}" for reason in dict.fromkeys(result.retired.values())),
        f"Checks that pass: {passing:,} of {checks:,}." if checks else "",
    ]
    if not is_superseded:
        sentences += [_existing_tests(evidence), evidence.standards]
    return _counted(groups) + [Finding(sentence) for sentence in sentences if sentence]


def not_shown(result: Result) -> list[Finding]:
    evidence = result.evidence
    uncovered = [f"No test covers this requirement: {requirement}" for requirement in result.uncovered]
    sentences = [
        *([f"Why no test can show it: {result.detail}"] if result.status == "untestable" else uncovered),
        *(f"{gap}." for gap in (evidence.gaps if evidence else ())),
        *(f"A model's review found: {concern}" for concern in result.concerns),
        *(f"Not in the patch: {reason}." for reason in (evidence.undelivered if evidence else ())),
    ]
    groups = {
        "Places with changed lines that no test ran": result.unexecuted,
        "Changes to tests or their configuration that were not run": evidence.left_out if evidence else (),
    }
    return [Finding(sentence) for sentence in sentences] + _counted(groups)


def _existing_tests(evidence: Evidence) -> str:
    others = (evidence.ran or 0) - evidence.kept - len(evidence.broken)
    parts = [
        evidence.coverage,
        f"Existing tests that still pass: {evidence.kept:,}.",
        f"Skipped, retired, or failing without the patch too: {others:,}." if others > 0 else "",
    ]
    return " ".join(filter(None, parts))


def _runner_ids(tests: tuple[str, ...]) -> tuple[str, ...]:
    """The ids without the name of their check, which means nothing to the project."""
    return tuple(test.partition("::")[2] or test for test in tests)


def _counted(groups: dict[str, tuple[str, ...]]) -> list[Finding]:
    return [Finding(f"{heading}: {len(names)}", names) for heading, names in groups.items() if names]
