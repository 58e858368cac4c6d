"""Divides one run of tests among several processes, and joins their reports."""

from dataclasses import replace

from gating.suite.outcomes import RunnerReport, RunRequest, Target, Trace

LEAST_TESTS = 100
"""A process is worth starting for this many tests."""
MOST_PROCESSES = 4
"""More could exceed a sandbox's memory."""
_TESTS_IN_A_FILE = 20


def useful_processes(request: RunRequest) -> int:
    """A run that watches lines stops as soon as it has seen them all, so it is never divided."""
    if request.targets is None or request.watched_lines:
        return 1
    return max(1, min(MOST_PROCESSES, len(request.targets), sum(map(_size, request.targets)) // LEAST_TESTS))


def divide(request: RunRequest, processes: int) -> list[RunRequest]:
    """Whole files, in their order, with about as many tests in each part. Equal requests are divided alike."""
    if request.targets is None or processes == 1:
        return [request]
    sizes, part_of = [0] * processes, {}
    for target in sorted(request.targets, key=_size, reverse=True):
        part_of[target] = part = sizes.index(min(sizes))
        sizes[part] += _size(target)
    budget = request.budget and request.budget / processes
    return [
        replace(request, targets=tuple(target for target in request.targets if part_of[target] == part), budget=budget)
        for part in range(processes)
    ]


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


def _size(target: Target) -> int:
    return len(target.names) if target.names else _TESTS_IN_A_FILE
