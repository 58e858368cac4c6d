"""The tests of a repository's other projects, such as the JavaScript of a Python application.

Each is found and run on the base only once a patch or a check touches its folder.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from gating.suite.cached_runner import CachedRunner, base_request
from gating.suite.changes import BASE, Change
from gating.suite.edits.layout import SuiteLayout
from gating.suite.existing.selection import ExistingTests
from gating.suite.options import SuiteOptions
from gating.suite.outcomes import Outcome, RunnerReport, file_of
from gating.suite.run_suite import PatchScorer
from gating.suite.runners.choose import RunnerTrial, choose_runner, try_briefly
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.projects import OtherProjects, Project
from gating.suite.runners.protocol import Runner
from gating.suite.suite import Suite
from gating.suite.syntax import syntax_errors
from gating.suite.types import Check, Evidence, VettedCheck
from gating.suite.vetting import CheckVetter
from gating.workspace.file_names import is_documentation
from gating.workspace.patch import Patch, PatchError


@dataclass(frozen=True)
class OtherSuite:
    project: Project
    trial: RunnerTrial
    runs: CachedRunner
    existing: ExistingTests
    scorer: PatchScorer
    vetter: CheckVetter

    def suite_for(self, patch: Patch, main: Suite) -> Suite:
        tests = self.existing.select(self.scorer.whole_change(patch)).all
        return replace(main, checks={}, existing=None if tests is None else frozenset(tests))


class RepositoryScorer(PatchScorer):
    """Adds the other projects' tests, and syntax errors, to what the chosen runner's tests say of a patch.

    In a revision, set `earlier` to the change that undoes the earlier change. Its files then count as changed too.
    """

    def __init__(
        self,
        runs: CachedRunner,
        existing: ExistingTests,
        layout: SuiteLayout,
        keep_tests: bool,
        options: SuiteOptions,
        issue: str,
    ) -> None:
        super().__init__(runs, existing, layout, keep_tests, issue)
        self._options, self._issue, self.earlier = options, issue, BASE
        self._projects = OtherProjects(runs.workspace, runs.runner)
        self._opened: dict[Project, OtherSuite] = {}
        self._syntax_errors = cache(self._find_syntax_errors)

    def others(self, paths: Sequence[str]) -> Iterator[OtherSuite]:
        """The suites around `paths`, less those that the chosen runner or an outer one runs anyway."""
        paths = [path for path in paths if not is_documentation(path) and self._options.test_files != 0]
        covered = _files_run(self._existing)
        for project in self._projects.around(paths):
            if covered.isdisjoint(project.test_files):
                if project not in self._opened:
                    self._opened[project] = self._open(project)
                covered |= _files_run(self._opened[project].existing)
                yield self._opened[project]

    def vet(self, check: Check, vet_in_main: Callable[[Check], VettedCheck]) -> VettedCheck:
        """A check in which the chosen runner finds no sound test may be another project's."""
        vetted = vet_in_main(check)
        with suppress(PatchError):
            is_open = check.kind == "patch" and not vetted.tests
            paths = self._runs.workspace.adopt(check.content, keep_scratch=True).paths if is_open else ()
            for other in reversed(list(self.others(paths))):
                if other.trial.ran_a_test and any(map(other.project.has_source, paths)):
                    vetted = replace(other.vetter.vet(check), runs=other.runs)
                    if vetted.tests:
                        break
        return vetted

    def runs_for(self, check: VettedCheck) -> CachedRunner:
        return check.runs or self._runs

    def forget_reruns(self) -> None:
        for runs in (self._runs, *(other.runs for other in self._opened.values())):
            runs.forget_reruns()

    def broken_by_source(self, patch: Patch, suite: Suite) -> dict[str, Outcome]:
        broken = super().broken_by_source(patch, suite)
        for other in self.running(patch):
            broken |= other.scorer.broken_by_source(patch, other.suite_for(patch, suite))
        return broken

    def broken_as_delivered(self, patch: Patch, suite: Suite) -> dict[str, Outcome]:
        broken = super().broken_as_delivered(patch, suite)
        for other in self.running(patch):
            broken |= other.scorer.broken_as_delivered(patch, other.suite_for(patch, suite))
        return broken or self._syntax_errors(patch)

    def with_counts(self, evidence: Evidence, patch: Patch, suite: Suite, selected_for: Patch) -> Evidence:
        evidence, paths = super().with_counts(evidence, patch, suite, selected_for), self._paths(patch)
        gaps = _early_stops(self._runs, self._existing, self.whole_change(patch), suite)
        for other in self.others(paths):
            if other.trial.ran_a_test:
                own = other.suite_for(patch, suite)
                evidence = _sum(evidence, other.scorer.with_counts(evidence, patch, own, selected_for))
                gaps += _early_stops(other.runs, other.existing, other.scorer.whole_change(patch), own)
            elif any(map(other.project.has_source, paths)):
                gaps.append(_cannot_run(other))
        return replace(evidence, gaps=(*evidence.gaps, *gaps))

    def running(self, patch: Patch) -> list[OtherSuite]:
        return [other for other in self.others(self._paths(patch)) if other.trial.ran_a_test]

    def _paths(self, patch: Patch) -> list[str]:
        return [*patch.paths, *self.earlier.patch.paths]

    def _find_syntax_errors(self, patch: Patch) -> dict[str, Outcome]:
        change, earlier = self.whole_change(patch), self.earlier
        before = {path: text for path, text in change.before.items() if path not in earlier.patch.paths}
        after = {path: text for path, text in earlier.before.items() if path not in patch.paths}
        both = Change(patch, {**before, **earlier.after}, {**after, **change.after})
        return syntax_errors(both, self._runs.workspace, self._runs.runner.python)

    def _open(self, project: Project) -> OtherSuite:
        trial = choose_runner(project.runners, self._try)
        runs = CachedRunner(self._runs.workspace, trial, self._options)
        runs.rebuilder = self._runs.rebuilder  # It knows which patch the build products are from.
        existing = ExistingTests(runs, trial.report, self._options, self._issue)
        for _ in existing.baseline.steps if trial.ran_a_test else ():
            pass
        layout = replace(self._layout, modules=self._layout.modules | trial.report.modules)
        scorer = PatchScorer(runs, existing, layout, self._keep_tests, self._issue)
        vetter = CheckVetter(runs, existing, layout, self._issue, self._keep_tests, lambda: None)
        return OtherSuite(project, trial, runs, existing, scorer, vetter)

    def _try(self, runner: Runner) -> RunnerReport:
        self._runs.rebuilder.lay_out(Patch())
        workspace, request = self._runs.workspace, base_request(self._options, self._options.test_budget)
        return try_briefly(runner, workspace.sandbox, workspace.files(), request)


def _files_run(existing: ExistingTests) -> set[str]:
    return {*existing.baseline.files, *map(file_of, existing.baseline.outcomes)}


def _sum(first: Evidence, second: Evidence) -> Evidence:
    return replace(
        first,
        kept=first.kept + second.kept,
        ran=(first.ran or 0) + (second.ran or 0),
        total=(first.total or 0) + (second.total or 0),
        not_run="; ".join(filter(None, (first.not_run, second.not_run))),
        gaps=tuple(dict.fromkeys(first.gaps + second.gaps)),
    )


def _early_stops(runs: CachedRunner, existing: ExistingTests, change: Change, suite: Suite) -> list[str]:
    if not (change.patch and isinstance(runs.runner, CommandRunner)):
        return []
    last = runs.run(change, existing.targets(suite.existing)).stopped_at[:1]
    return [f"No test ran after {test} failed. If the test command stops at a failure, make it go on" for test in last]


def _cannot_run(other: OtherSuite) -> str:
    name, folder = other.project.language.name, other.project.folder
    return (
        f"The patch changes {name} code, and the {name} tests{f' in {folder}' * (folder != '.')} do not run here "
        f"({other.trial.last_words[-150:]}). Give a --recipe or an --image in which they do"
    )
