"""The lines that a patch adds and that no test executes. Only Python's runners can tell."""

from collections.abc import Iterable, Set
from dataclasses import replace
from itertools import groupby

from unidiff import PatchSet

from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import Change
from gating.suite.outcomes import Targets
from gating.suite.runners.python import PythonRunner
from gating.suite.types import Overlay

TRACING_SECONDS = 20
"""The most that one traced run may cost."""

Lines = frozenset[tuple[str, int]]
"""Paths with line numbers."""


class LineTracer:
    """Tracing slows tests, so it has runs of its own, and their outcomes count for nothing."""

    def __init__(self, runs: CachedRunner) -> None:
        self._runs = runs
        self._known: dict[tuple[str, Targets, Overlay, Lines], Lines | None] = {}

    def unexecuted(self, source: Change, runs: Iterable[tuple[Targets, Overlay]]) -> tuple[str, ...]:
        """Such as `a.py:3-5`. The `runs` are made in turn, until every line has been executed."""
        if not isinstance(self._runs.runner, PythonRunner) or not (lines := _added_lines(source)):
            return ()
        is_traced = False
        for targets, overlay in runs:
            if targets != () and (left := self._left_after(source, targets, overlay, lines)) is not None:
                lines, is_traced = left, True
            if not lines:
                break
        by_path = _by_path(lines) if is_traced else {}
        return tuple(f"{path}:{span}" for path, numbers in by_path.items() for span in _spans(numbers))

    def _left_after(self, source: Change, targets: Targets, overlay: Overlay, lines: Lines) -> Lines | None:
        """Those of `lines` that one run does not execute, or None if it could not tell."""
        if (key := (source.patch.text, targets, overlay, lines)) not in self._known:
            request = replace(
                self._runs.request, targets=targets, budget=TRACING_SECONDS, watched_lines=_by_path(lines)
            )
            left = self._runs.run_uncached(request, source, overlay).unexecuted
            self._known[key] = None if left is None else frozenset((p, n) for p, n in lines if n in left.get(p, ()))
        return self._known[key]


def _added_lines(source: Change) -> Lines:
    files = (file for file in PatchSet(source.patch.text) if file.path.endswith(".py") and file.path in source.after)
    added = ((file.path, line) for file in files for hunk in file for line in hunk if line.is_added)
    return frozenset((path, line.target_line_no) for path, line in added)


def _by_path(lines: Lines) -> dict[str, set[int]]:
    return {path: {number for _, number in own} for path, own in groupby(sorted(lines), key=lambda line: line[0])}


def _spans(numbers: Set[int]) -> list[str]:
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
