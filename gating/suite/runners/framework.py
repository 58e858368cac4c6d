"""The runner for a test framework of a language other than Python."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Protocol

from gating.suite.diagnostics import LONGEST_PART
from gating.suite.outcomes import COMPILE_ERROR, OUTSIDE_TESTS, Outcome, RunnerReport, RunRequest, Targets, file_of
from gating.suite.runners.job import ENDED, MOST_RESTARTS, Job, Result
from gating.suite.runners.protocol import ALL_TESTS, LONGEST_LOG, PYTHON
from gating.suite.runners.tree import MemoryTree, SandboxTree, Tree, is_in, join, relative
from gating.workspace.sandbox import Sandbox


class Framework(Protocol):
    """A hashable value that runs tests and reads their results."""

    @property
    def how_to_run(self) -> str:
        """One line that tells an agent how to run the tests of one file."""

    @property
    def test_name(self) -> re.Pattern[str]:
        """Finds the tests in a file that cannot be run. Its group `name` is a part of the name that `run` gives."""

    def test_files(self, tree: Tree) -> Iterable[str]:
        """The files that hold tests."""

    def run(self, job: Job) -> Iterator[Result]:
        """Build from the tree as it is now, and run the wanted tests. A test that gets no result has failed.

        One test's failure or crash must not keep the others from running. A name must not depend on a line number.
        """


@dataclass(frozen=True)
class CompilerErrors:
    """How to read a compiler's output. `mistake` finds errors that no change to other code could cure.

    `unknown_name` finds, in any of its groups, a name that the code uses and that nothing defines.
    """

    mistake: str
    unknown_name: str

    def outcome(self, output: str) -> Outcome:
        names = {name for found in re.finditer(self.unknown_name, output) for name in found.groups() if name}
        error = "SyntaxError" if re.search(self.mistake, output) else COMPILE_ERROR
        return Outcome("failed", "load", error, output.strip()[:LONGEST_LOG], unknown_names=tuple(sorted(names)))


def failure(message: str) -> Outcome:
    return Outcome("failed", error="Failed", message=message.strip()[:LONGEST_LOG])


def run_in_halves(
    path: str, names: Iterable[str], known: Sequence[Result], run: Callable[[Sequence[str]], Sequence[Result] | None]
) -> Iterator[Result]:
    """The results of the tests `names` of a file in which one test ended the process, less the `known` results.

    This is for a framework that does not say which test it was. `run` runs some tests, and gives None if it ends so.
    """

    def bare(name: str) -> str:
        return re.split(r"[\[({]", name.rpartition("::")[2])[0]

    reported = {bare(result.name) for result in known if result.path == path}
    parts = [[name for name in dict.fromkeys(names) if bare(name) not in reported]]
    for runs in range(2 * MOST_RESTARTS):
        if not (parts and (part := parts.pop(0))):
            return
        if (runs or len(part) == 1) and (results := run(part)) is not None:
            yield from (each for each in results if each.path == path and bare(each.name) in map(bare, part))
        elif len(part) == 1:
            yield Result(path, part[0], ENDED)
        else:
            parts += [part[: len(part) // 2], part[len(part) // 2 :]]


def json_objects(lines: str) -> Iterator[dict[str, Any]]:
    """The lines that are JSON objects."""
    for line in lines.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield json.loads(line)


@dataclass(frozen=True)
class FrameworkRunner:
    """Runs `framework` on the project in `folder`, with the shell assignments `variables`."""

    framework: Framework
    folder: str = "."
    variables: str = ""
    python = PYTHON
    runs_files = True
    is_large = False

    @property
    def how_to_run(self) -> str:
        place = "" if self.folder == "." else f"cd {shlex.quote(self.folder)} && "
        return place + f"{self.variables} {self.framework.how_to_run}".strip()

    def test_files(self, contents: Mapping[str, bytes]) -> list[str]:
        """Those of the files with these `contents` that hold tests."""
        inside = {relative(path, self.folder): text for path, text in contents.items() if is_in(path, self.folder)}
        return [join(self.folder, path) for path in self.framework.test_files(MemoryTree(inside))]

    def written_tests(self, before: bytes, after: bytes) -> list[str]:
        """The names of the tests that were added to a file. If none was, those of the tests that were changed."""
        old, new = (self._declarations(source.decode(errors="replace")) for source in (before, after))
        added = Counter(name for name, _ in new) - Counter(name for name, _ in old)
        return list(added) or [name for name, text in new if (name, text) not in old]

    def run(self, sandbox: Sandbox, request: RunRequest, files: Collection[str]) -> RunnerReport:
        tree = SandboxTree(sandbox, files, self.folder)
        wanted = self._wanted(tree, request.targets)
        if not wanted and request.targets is not None:
            return RunnerReport()
        job = Job(sandbox, request, tree, wanted, self.folder, self.variables and f"export {self.variables}")
        outcomes, seconds = self._results(job)
        if request.targets is not None:
            outcomes = self._selected(outcomes, request.targets, tree)
        elif job.failure_log and outcomes and _every_test_passed(outcomes):
            outcomes[ALL_TESTS] = replace(failure(job.failure_log[-LONGEST_PART:]), error=OUTSIDE_TESTS)
        collected = [test for test in outcomes if "::" in test]
        not_run = [join(self.folder, path) for path in dict.fromkeys(job.not_run)]
        return RunnerReport(
            outcomes,
            (*collected, *not_run),
            {test: seconds[test] for test in outcomes if test in seconds},
            job.log,
            modules=frozenset(join(self.folder, path) for path in wanted),
        )

    def _wanted(self, tree: Tree, targets: Targets) -> dict[str, frozenset[str] | None]:
        if targets is None:
            return dict.fromkeys(self.framework.test_files(tree))
        return {
            relative(target.path, self.folder): target.names and frozenset(n.partition("::")[2] for n in target.names)
            for target in targets
            if is_in(target.path, self.folder) and relative(target.path, self.folder) in tree.files
        }

    def _results(self, job: Job) -> tuple[dict[str, Outcome], dict[str, float]]:
        """Tests that share a name are numbered, so that one's failure does not hide another's.

        The tests of one command share its cost equally.
        """
        outcomes: dict[str, Outcome] = {}
        cost_so_far: dict[str, float] = {}
        seen = Counter[str]()
        for path, name, outcome in self.framework.run(job):
            test = "::".join(filter(None, (join(self.folder, path), name)))
            seen[test] += 1
            test += f"[{seen[test]}]" if name and seen[test] > 1 else ""
            outcomes[test], cost_so_far[test] = outcome, job.cost
            job.has_passed_a_test |= outcome.passed
        seconds: dict[str, float] = {}
        paid = 0.0
        for cost, group in groupby(cost_so_far, cost_so_far.__getitem__):
            tests = list(group)
            seconds |= dict.fromkeys(tests, (cost - paid) / len(tests))
            paid = cost
        return outcomes, seconds

    def _selected(self, outcomes: Mapping[str, Outcome], targets: Targets, tree: Tree) -> dict[str, Outcome]:
        """The outcomes of `targets`, and of any product code that did not compile."""
        names = {target.path: target.names for target in targets or ()}
        selected = {}
        for test, outcome in outcomes.items():
            if (path := file_of(test)) in names:
                if test == path or test in (names[path] or [test]):
                    selected[test] = outcome
            elif test == path and relative(path, self.folder) not in self.framework.test_files(tree):
                selected[test] = outcome
        for test in {test for tests in names.values() for test in tests or ()} - outcomes.keys():
            if cases := _cases_of(test, outcomes):
                selected[test] = max(cases, key=lambda case: (case.status == "failed", case.passed))
        return selected

    def _declarations(self, source: str) -> list[tuple[str, str]]:
        """Each test's name, with the text up to the next test."""
        found = list(self.framework.test_name.finditer(source))
        ends = [*(each.start() for each in found[1:]), len(source)]
        return [(each["name"], source[each.start() : end].strip()) for each, end in zip(found, ends, strict=False)]


def _every_test_passed(outcomes: Mapping[str, Outcome]) -> bool:
    """A file can fail after its tests have passed."""
    loaded = {file_of(test) for test, outcome in outcomes.items() if outcome.passed}
    return all(outcome.status != "failed" or test in loaded for test, outcome in outcomes.items())


def _cases_of(test: str, outcomes: Mapping[str, Outcome]) -> list[Outcome]:
    """The outcomes of a test that is known only by its name in the source, without its groups and parameters."""
    path, _, name = test.partition("::")
    pattern = re.compile(rf"{re.escape(path)}::(.*::)?{re.escape(name)}($|::|[\[({{])")
    return [outcome for other, outcome in outcomes.items() if pattern.match(other)]
