"""Telling a failure that a patch causes from one that chance, or the other tests in the run, cause.

A patch is compared only with a run of the base on the same tests, in the same order and with the same hash seed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from statistics import fmean

from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import BASE, Change
from gating.suite.outcomes import Outcome, RunnerReport, Targets, file_of, targets_of
from gating.suite.risk import risk_of
from gating.suite.types import SuiteTest, VettedCheck
from gating.verifier import Probe


def regressions(
    runs: CachedRunner,
    change: Change,
    targets: Targets,
    on_base: Mapping[str, Outcome],
    tests: Iterable[str],
) -> dict[str, Outcome]:
    """Those of `tests` that `change` breaks when `targets` are run, given their outcomes `on_base`.

    A test is broken once it has failed twice, the second time in a rerun that the base passes. The failing tests are
    first rerun by themselves, which is quick and can only confirm a failure. A test is cleared only by reruns of all
    of `targets`, since a patch can make one test leak state into another.
    """
    first = runs.run(change, targets)
    doubted = [test for test in tests if is_worse(test, on_base, first)]
    broken: set[str] = set()
    alone = targets_of(doubted)
    for attempt, rerun in enumerate((alone, targets, targets), start=1):
        if not (open_tests := [test for test in doubted if test not in broken]):
            break
        base = runs.run(BASE, rerun, attempt).outcomes
        steady = [test for test in open_tests if status_of(test, base) in ("passed", status_of(test, on_base))]
        if steady:
            broken.update(test for test in steady if is_worse(test, base, runs.run(change, rerun, attempt)))
        if attempt > 1:
            doubted = [*broken, *steady]
    return {test: first.outcome_of(test) for test in sorted(broken)}


def check_outcomes(runs: CachedRunner, change: Change, check: VettedCheck) -> dict[SuiteTest, Outcome]:
    """A test of a check fails if it has failed in two runs on this tree. So a first failure is always rerun."""
    runs, targets = check.runs or runs, _targets(check)
    first = runs.run(change, targets, overlay=check.overlay)
    if not all(first.outcome_of(test.name).passed for test in check.tests):
        runs.run(change, targets, 1, check.overlay)
    reports = runs.runs_so_far(change, targets, check.overlay)

    def outcome(test: SuiteTest) -> Outcome:
        failures_first = sorted((report.outcome_of(test.name) for report in reports), key=lambda each: each.passed)
        return failures_first[0] if sum(not each.passed for each in failures_first) > 1 else failures_first[-1]

    return {test: outcome(test) for test in check.tests}


def probe_between(
    runs_for: Callable[[VettedCheck], CachedRunner],
    changes: tuple[Change, Change],
    passed: tuple[Mapping[SuiteTest, bool], Mapping[SuiteTest, bool]],
    checks: Sequence[VettedCheck],
) -> Probe | None:
    """Compare the committed change with a candidate, given which tests each `passed`.

    Returns None if the candidate has lower risk on the stable tests alone. Otherwise returns a probe that reruns the
    flaky tests. The probe's risk is the failing share of just those tests, since in the whole suite a difference would
    be too small
    for any bound to show.
    """
    (committed, candidate), (before, after) = changes, passed
    gains = {test: check for check in checks for test in check.tests if after.get(test) and not before.get(test)}

    def passes(change: Change, test: SuiteTest, attempt: int) -> bool:
        check = gains[test]
        return runs_for(check).run(change, _targets(check), attempt, check.overlay).outcome_of(test.name).passed

    noisy = [test for test in gains if not (passes(candidate, test, 0) and passes(candidate, test, 1))]
    if not noisy or risk_of({**after, **dict.fromkeys(noisy, False)}) < risk_of(before):
        return None
    attempts = count(2)

    def probe() -> tuple[float, float]:
        attempt = next(attempts)
        old, new = (fmean(not passes(side, test, attempt) for test in noisy) for side in (committed, candidate))
        return old, new

    return probe


def _targets(check: VettedCheck) -> Targets:
    return targets_of(test.name for test in check.tests)


def status_of(test: str, outcomes: Mapping[str, Outcome]) -> str | None:
    outcome = outcomes.get(test) or outcomes.get(file_of(test))
    return outcome.status if outcome else None


def is_worse(test: str, before: Mapping[str, Outcome], after: RunnerReport) -> bool:
    """A test that passed must pass. One that is new, or was skipped, must not fail."""
    if status_of(test, before) == "passed":
        return not after.outcome_of(test).passed
    return status_of(test, before) != "failed" and test in after.outcomes and after.outcomes[test].status == "failed"
