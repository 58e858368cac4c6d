"""Divides one run of tests into parts for several processes, and joins their reports."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gating.suite.outcomes import RunnerReport, RunRequest, Target, Trace

LEAST_TESTS, MOST_TESTS = 100, 600
"""The usual bounds of one part."""
MOST_PROCESSES = 4
"""More could exceed a sandbox's memory."""
_TESTS_IN_A_FILE = 20


def sharing_set_up(path: str) -> str:
    """The same name for files of a large suite that share a costly set-up, such as a Django app's tables."""
    return app[0] if (app := re.match(r"tests/[^/]+", path)) else path


def grouped_by_set_up(paths: Sequence[str]) -> list[str]:
    """`paths` in their order, except that each joins the first one that has the same set-up."""
    places: dict[str, int] = {}
    return sorted(paths, key=lambda path: places.setdefault(sharing_set_up(path), len(places)))


def useful_processes(request: RunRequest) -> int:
    """A run that watches lines stops as soon as it has seen them all, so it is never divided."""
    if request.targets is None or request.watched_lines:
        return 1
    sizes = _sizes(request.targets)
    return max(1, min(MOST_PROCESSES, len(sizes), sizes.total() // LEAST_TESTS))


def divide(request: RunRequest, processes: int) -> list[RunRequest]:
    """Whole files, in their order, with about as many tests in each part. Equal requests are divided alike.

    A long run has more parts than `processes`, so that a process which finishes early can take another.
    """
    if request.targets is None or processes == 1:
        return [request]
    sizes = _sizes(request.targets)
    count = min(len(sizes), processes * math.ceil(sizes.total() / (processes * MOST_TESTS)))
    loads, part_of = [0] * count, {}
    for group, size in sizes.most_common():
        part_of[group] = part = loads.index(min(loads))
        loads[part] += size
    parts = [[each for each in request.targets if part_of[sharing_set_up(each.path)] == n] for n in range(count)]
    return [replace(request, targets=tuple(part), budget=request.budget and request.budget / count) for part in parts]


def join(first: RunnerReport, second: RunnerReport) -> RunnerReport:
    return replace(
        first,
        outcomes={**first.outcomes, **second.outcomes},
        collected=first.collected + second.collected,
        seconds={**first.seconds, **second.seconds},
        log=first.log + second.log,
        modules=first.modules | second.modules,
        trace=_join_traces(first.trace, second.trace),
    )


def _join_traces(first: Trace, second: Trace) -> Trace:
    """The second trace's functions are numbered on from the first's."""
    shift = len(first.functions)
    by_test = first.by_test | {test: executed << shift for test, executed in second.by_test.items()}
    return Trace(first.functions + second.functions, by_test, first.while_loading | second.while_loading << shift)


def _sizes(targets: Sequence[Target]) -> Counter[str]:
    """The number of tests for each set-up."""
    sizes: Counter[str] = Counter()
    for target in targets:
        sizes[sharing_set_up(target.path)] += len(target.names) if target.names else _TESTS_IN_A_FILE
    return sizes
