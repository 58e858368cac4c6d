"""Each existing test's outcome on the base, its running time, and the functions that it executes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from gating.suite.cached_runner import CachedRunner, base_request
from gating.suite.options import SuiteOptions
from gating.suite.outcomes import Outcome, RunnerReport, Targets, Trace, file_of, targets_of
from gating.suite.runners.drivers.recorder import CRASH
from gating.suite.runners.shards import grouped_by_set_up

FIRST_BATCH, LARGEST_BATCH = 10, 80
"""Files in one process. Batches start small, so that the most relevant files get the budget first."""
BY_RELEVANCE_ALONE = 3 * FIRST_BATCH
"""After this many files of a large suite, those that share a set-up run together."""
MOST_CRASHES = 5
MOST_HANGS = 20


class Baseline:
    """Starts from the `trial` that proved the runner. `relevant_files` orders test files by their bearing on the issue.

    `tests` are all that the runner collects, in its order. `outcomes` has those that have been run.
    """

    def __init__(
        self,
        runs: CachedRunner,
        trial: RunnerReport,
        options: SuiteOptions,
        relevant_files: Callable[[], Sequence[str]],
    ) -> None:
        self._runs, self._options, self._relevant_files = runs, options, relevant_files
        self.tests = dict.fromkeys(trial.collected)
        self.outcomes: dict[str, Outcome] = {}
        self.seconds: dict[str, float] = {}
        self.traces: list[Trace] = []
        self._record(trial)
        self.steps = self._measure_suite()
        """Each step is one run of tests. The baseline is complete once this is exhausted."""

    @property
    def cost(self) -> float:
        return sum(self.seconds.values())

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(map(file_of, self.tests)))

    @property
    def is_capped_by_files(self) -> bool:
        return self._options.test_files is not None and self._options.test_files < len(self.files)

    @property
    def fits_the_caps(self) -> bool:
        """Whether the whole suite has been run within --test-budget and --test-files."""
        within_budget = self.cost <= self._options.test_budget or not self._runs.runner.runs_files
        return within_budget and not self.is_capped_by_files and self.tests.keys() <= self.outcomes.keys()

    def measure(self, files: Sequence[str], budget: float, file_budget: float | None) -> Iterator[None]:
        """Run the tests of `files` that have no outcome yet, in batches, until `budget` is spent."""
        limit, size, crashes = self.cost + budget, FIRST_BATCH, 0
        unfinished = {file_of(test) for test in self.tests if test not in self.outcomes}
        files = [path for path in files if path in unfinished]
        while files and self.cost < limit:
            batch = {path: place for place, path in enumerate(files[:size])}
            pending = [test for test in self.tests if test not in self.outcomes and file_of(test) in batch]
            pending.sort(key=lambda test: batch[file_of(test)])
            report = self._run(targets_of(pending), limit - self.cost, file_budget)
            yield
            if crashes < MOST_CRASHES and any(outcome.message == CRASH for outcome in report.outcomes.values()):
                crashes += 1  # The rest of the batch has not run.
            else:
                files, size = files[size:], min(2 * size, LARGEST_BATCH)

    def _measure_suite(self) -> Iterator[None]:
        budget = self._options.test_budget
        if self._options.test_files == 0:
            return
        if self._ignore_fatal_warnings():
            self._run(None, budget=0)
        if not (self.fits_the_caps or self.is_capped_by_files or self._runs.runner.is_large):
            self._run(None, budget)
            yield
            self._ignore_fatal_warnings()
        if not self.tests.keys() <= self.outcomes.keys():
            files = self._relevant_files()[: self._options.test_files]
            if self._runs.runner.is_large:
                files = [*files[:BY_RELEVANCE_ALONE], *grouped_by_set_up(files[BY_RELEVANCE_ALONE:])]
            yield from self.measure(files, max(budget - self.cost, budget / 5), file_budget=budget / 5)
            yield from self.measure(files, budget - self.cost, file_budget=None)
        self._rerun_failures()
        deadline = base_request(self._options, self.cost if self.fits_the_caps else budget).deadline
        self._runs.request = replace(self._runs.request, deadline=deadline)

    def _rerun_failures(self) -> None:
        """A test that failed by chance, or only because it was traced, must still protect the code."""
        failed = (test for test, outcome in self.outcomes.items() if outcome.status == "failed")
        if targets := targets_of(test for test in failed if test in self.tests and test not in self._runs.request.skip):
            request = replace(self._runs.request, targets=targets, budget=self._options.test_budget / 10)
            report = self._runs.run_uncached(request)
            self.outcomes |= {test: outcome for test, outcome in report.outcomes.items() if outcome.passed}

    def _ignore_fatal_warnings(self) -> bool:
        """Ignore the deprecation warnings that keep tests from even starting, and forget those tests' outcomes.

        That happens where a project makes warnings errors and an image has newer libraries than the project knew.
        """
        fatal = {
            test: re.split(r"[:\n]", outcome.message)[0]
            for test, outcome in self.outcomes.items()
            if outcome.phase != "call" and re.search(r"(Deprecation|RemovedIn\w+)Warning$", outcome.error)
        }
        known = self._runs.request.ignored_warnings
        if not (new := sorted(set(filter(None, fatal.values())).difference(known))):
            return False
        self._runs.request = replace(self._runs.request, ignored_warnings=(*known, *new))
        self.outcomes = {test: outcome for test, outcome in self.outcomes.items() if test not in fatal}
        return True

    def _run(self, targets: Targets, budget: float, file_budget: float | None = None) -> RunnerReport:
        limits = replace(self._runs.request, budget=budget, file_budget=file_budget, most_hangs=MOST_HANGS)
        if targets is not None:  # One slow test must not take most of a small budget.
            limits = replace(limits, timeout=min(limits.timeout, max(self._options.test_budget / 5, 1)))
        report = self._runs.run_uncached(replace(limits, targets=targets, trace=True))
        if targets is None and report.collected:
            self.tests = dict.fromkeys(report.collected)
        self._record(report)
        return report

    def _record(self, report: RunnerReport) -> None:
        self.outcomes |= report.outcomes
        self.seconds |= report.seconds
        self.traces.append(report.trace)
        self._replace_files_by_their_tests(report.outcomes)
        stuck = (
            test for test, outcome in report.outcomes.items() if outcome.error == "Hung" or outcome.message == CRASH
        )
        self._runs.request = replace(self._runs.request, skip=self._runs.request.skip.union(stuck))

    def _replace_files_by_their_tests(self, tests: Iterable[str]) -> None:
        """For a runner that lists only files."""
        found = [test for test in tests if file_of(test) in self.tests and test not in self.tests]
        for test in found:
            self.tests.pop(file_of(test), None)
        self.tests |= dict.fromkeys(found)
