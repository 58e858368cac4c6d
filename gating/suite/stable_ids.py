"""Matching a parametrised test's cases across runs when their ids change, as ids with an address or a value can."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from gating.suite.outcomes import RunnerReport

Value = TypeVar("Value")


def cases_by_function(tests: Iterable[str]) -> dict[str, list[str]]:
    cases = defaultdict(list)
    for test in tests:
        if "[" in test:
            cases[test.partition("[")[0]].append(test)
    return dict(cases)


def with_known_ids(report: RunnerReport, known: Mapping[str, list[str]]) -> RunnerReport:
    """Rename each test function's cases that have new ids, in order, to its `known` ids that have disappeared."""
    old_id: dict[str, str] = {}
    for function, cases in cases_by_function(report.collected).items():
        before, now = dict.fromkeys(known.get(function, ())), set(cases)
        new, missing = (test for test in cases if test not in before), (test for test in before if test not in now)
        old_id.update(zip(new, missing, strict=False))
    if not old_id:
        return report

    def renamed(values: Mapping[str, Value]) -> dict[str, Value]:
        return {old_id.get(test, test): value for test, value in values.items()}

    return replace(
        report,
        outcomes=renamed(report.outcomes),
        collected=tuple(old_id.get(test, test) for test in report.collected),
        seconds=renamed(report.seconds),
        trace=replace(report.trace, by_test=renamed(report.trace.by_test)),
    )
