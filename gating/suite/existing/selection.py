"""Which existing tests to run on a patch: the whole suite, or those that execute the changed code, best first."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from gating.suite.cached_runner import CachedRunner
from gating.suite.changes import Change
from gating.suite.existing.baseline import Baseline
from gating.suite.existing.relevance import WordIndex
from gating.suite.options import SuiteOptions
from gating.suite.outcomes import RunnerReport, Targets, Trace, file_of, targets_of
from gating.suite.symbols import changed_definitions, definitions
from gating.workspace.file_names import is_documentation

QUICK_SECONDS = 30
"""Tests that cost no more than this are all run on every proposal."""
FIRST_PASS_SHARE, FIRST_PASS_SECONDS = 1 / 8, 40
"""Each proposal gets this share of a slower suite's time, up to these seconds. The best one then gets the rest."""
LOADING_SECONDS = 0.2
"""What the first pass allows for loading a file and setting up its fixtures."""
LIKELIEST_FILES = 5
"""This many files are chosen by words alone, because traces miss subprocesses and results that were cached."""
WHOLE_FILE = range(1 << 30)

TestIds = frozenset[str] | None
"""None is the whole suite."""


class Relevance(IntEnum):
    EXECUTES_THE_CHANGE = 0
    LIKELY_BY_WORDS = 1
    EXECUTES_A_CHANGED_FILE = 2
    UNRELATED = 3


@dataclass(frozen=True)
class SelectedTests:
    """`first` are run on each proposal, and `all` before delivery. Both list the most relevant tests first."""

    first: Sequence[str]
    all: Sequence[str] | None
    unaffected: frozenset[str] = frozenset()


class ExistingTests:
    """The repository's own tests. `select` needs the baseline to be complete."""

    def __init__(self, runs: CachedRunner, trial: RunnerReport, options: SuiteOptions, issue: str) -> None:
        self._runs, self._options, self._issue = runs, options, issue
        self.baseline = Baseline(runs, trial, options, lambda: self.rank_files({}))
        self._selections: dict[str, SelectedTests] = {}

    @property
    def counts_whole(self) -> bool:
        return self.baseline.fits_the_caps and (not self._runs.runner.is_large or self.is_quick)

    @property
    def is_quick(self) -> bool:
        """Whether every proposal gets the whole suite."""
        return self.baseline.fits_the_caps and (self.baseline.cost <= QUICK_SECONDS or not self._runs.runner.runs_files)

    def select(self, change: Change) -> SelectedTests:
        if change.patch.text not in self._selections:
            self._selections[change.patch.text] = self._select(change)
        return self._selections[change.patch.text]

    def within(self, tests: Iterable[str], budget: float, seconds_per_file: float = 0) -> list[str]:
        """As many of `tests` as `budget` pays for, taken in order."""
        chosen, files = [], set[str]()
        for test in tests:
            cost = self.baseline.seconds.get(test, 0) + (0 if file_of(test) in files else seconds_per_file)
            if cost <= budget:
                chosen.append(test)
                files.add(file_of(test))
                budget -= cost
        return chosen

    def targets(self, tests: TestIds) -> Targets:
        """In the runner's own order."""
        return None if tests is None else targets_of(test for test in self.baseline.tests if test in tests)

    def rank_files(self, touched: Mapping[str, Collection[str]]) -> list[str]:
        """Every test file, the most relevant first. Test files that are themselves `touched` lead."""
        return sorted(self._index.rank(touched, self._issue), key=lambda path: path not in touched)

    def why_not_run(self, change: Change, ran: Collection[str]) -> str:
        """The reasons why tests other than `ran` were not run on `change`, each with its count."""
        rest = [test for test in self.baseline.tests if test not in ran]
        selection = self.select(change) if rest else SelectedTests((), None)
        reasons: dict[str, int] = {}
        chosen = set(rest if selection.all is None else selection.all)
        cap = "--test-files" if self.baseline.is_capped_by_files else "--test-budget"
        for test in rest:
            if test in self._runs.request.skip:
                reason = "take too long or crash on the base"
            elif test in self.baseline.outcomes and not self.baseline.outcomes[test].passed:
                reason = "do not pass on the base"
            elif test in chosen:
                reason = "are run only on the best patch, once it breaks none of the others"
            elif test in selection.unaffected:
                reason = "execute none of the changed code"
            else:
                reason = f"are beyond {cap}"
            reasons[reason] = reasons.get(reason, 0) + 1
        return "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())

    def related_to(self, change: Change) -> list[str]:
        """The tests that execute a function which `change` edits, or that are in the likeliest files for it."""
        relevance, _ = self._relevance(change, self.rank_files(change.symbols)[: self._options.test_files])
        return sorted((test for test in relevance if relevance[test] < Relevance.UNRELATED), key=relevance.__getitem__)

    def _select(self, change: Change) -> SelectedTests:
        baseline, budget = self.baseline, self._options.test_budget
        if self._options.test_files == 0 or not change.patch:
            return SelectedTests((), ())
        if self.is_quick:
            return SelectedTests((), None)
        files = self.rank_files(change.symbols)[: self._options.test_files]
        for _ in baseline.measure(files[: 2 * LIKELIEST_FILES], budget / 5, file_budget=budget / 10):
            pass
        relevance, is_traceable = self._relevance(change, files)
        place = {path: number for number, path in enumerate(files, 1)}
        ranked = sorted(
            relevance, key=lambda t: (relevance[t], place[file_of(t)] * (baseline.seconds.get(t, 0) + 0.01))
        )
        related = (test for test in ranked if relevance[test] < Relevance.UNRELATED or not is_traceable)
        first = self.within(related, min(baseline.cost * FIRST_PASS_SHARE, FIRST_PASS_SECONDS), LOADING_SECONDS)
        if self.counts_whole:
            return SelectedTests(first, None)
        unaffected = frozenset(t for t in ranked if is_traceable and relevance[t] > Relevance.LIKELY_BY_WORDS)
        chosen = self.within(
            list(dict.fromkeys([*first, *(test for test in ranked if test not in unaffected)])), budget
        )
        is_cheap = sum(baseline.seconds.get(test, 0) for test in chosen) <= min(QUICK_SECONDS, budget / 4)
        return SelectedTests(chosen if is_cheap or budget <= QUICK_SECONDS else first, chosen, unaffected)

    def _relevance(self, change: Change, files: Sequence[str]) -> tuple[dict[str, Relevance], bool]:
        """The relevance of each test of `files` that passes on the base, and whether traces show all of `change`."""
        regions, is_traceable = changed_regions(change)
        allowed, likeliest = set(files), set(files[:LIKELIEST_FILES])
        direct, nearby = set[str](), set[str]()
        for trace in self.baseline.traces:
            in_regions, in_files = _bit_set(trace, regions), _bit_set(trace, {path: [WHOLE_FILE] for path in regions})
            is_traceable &= not trace.while_loading & in_regions
            direct.update(test for test, executed in trace.by_test.items() if executed & in_regions)
            nearby.update(test for test, executed in trace.by_test.items() if executed & in_files)

        def relevance(test: str) -> Relevance:
            if test in direct or file_of(test) in change.patch.paths:
                return Relevance.EXECUTES_THE_CHANGE
            if file_of(test) in likeliest:
                return Relevance.LIKELY_BY_WORDS
            return Relevance.EXECUTES_A_CHANGED_FILE if test in nearby else Relevance.UNRELATED

        passing = (test for test, outcome in self.baseline.outcomes.items() if outcome.passed)
        has_traces = any(trace.by_test for trace in self.baseline.traces)
        return {test: relevance(test) for test in passing if file_of(test) in allowed}, is_traceable and has_traces

    @cached_property
    def _index(self) -> WordIndex:
        return WordIndex(self._runs.workspace.contents, self.baseline.files)


def changed_regions(change: Change) -> tuple[dict[str, list[range]], bool]:
    """The lines of each base file whose execution `change` affects, and whether it can affect nothing else.

    Only a change to the functions of a Python file is confined in that way. A value may be read from anywhere.
    """
    regions: dict[str, list[range]] = {}
    is_confined = True
    for path in change.patch.paths:
        if path.endswith(".py") and path in change.before:
            found = list(_regions_in(change.before[path], change.after.get(path, b"")))
            regions[path] = [lines for lines, _ in found]
            is_confined &= all(is_function for _, is_function in found)
        else:
            is_confined &= path.endswith(".py") or is_documentation(path)
    return regions, is_confined


def _regions_in(before: bytes, after: bytes) -> Iterator[tuple[range, bool]]:
    """Each affected range of `before`, and whether it is one function."""
    old = definitions(before)
    if not old or not definitions(after):
        yield WHOLE_FILE, False
        return
    for changed in changed_definitions(before, after):
        earlier = [each for each in old if each.name == changed.name]
        classes = [each for each in old if each.kind == "class" and f"{changed.name}.".startswith(f"{each.name}.")]
        if changed.kind == "function" and earlier:
            yield from ((each.lines, True) for each in earlier)
        elif classes:  # A new method or attribute may override an inherited one.
            yield classes[-1].lines, False
        elif earlier or not changed.name:  # A new name in a module affects only the changed code that uses it.
            yield WHOLE_FILE, False


def _bit_set(trace: Trace, regions: Mapping[str, Sequence[range]]) -> int:
    """The functions of `trace` that start within `regions`."""
    functions = enumerate(trace.functions)
    return sum(
        1 << number for number, (path, line) in functions if any(line in lines for lines in regions.get(path, ()))
    )
