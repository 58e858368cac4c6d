"""What a runner is asked to run, and what it reports."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True)
class Target:
    """The tests of one file: all of them, or those whose id or function name is among `names`."""

    path: str
    names: frozenset[str] | None = None


Targets = tuple[Target, ...] | None
"""None is the whole suite, collected as the project collects it."""


@dataclass(frozen=True)
class RunRequest:
    """One test may take `timeout` seconds, loading a file `loading_timeout`, and the whole run `deadline`.

    No test starts once the run has cost `budget` seconds, or once its file has cost `file_budget`. A budget of 0 only
    collects. The run ends after `most_hangs` tests have hung. Tests in `skip` are collected and not run.
    `seed` is the hash seed. With `trace`, a runner that can records which functions each test executes, and with
    `watched_lines` it reports which of those lines were `unexecuted`.
    """

    targets: Targets = None
    timeout: float = 60
    loading_timeout: float = 300
    deadline: float = 600
    budget: float | None = None
    file_budget: float | None = None
    most_hangs: int = 2
    skip: frozenset[str] = frozenset()
    seed: int = 0
    trace: bool = False
    watched_lines: Mapping[str, Set[int]] | None = None
    ignored_warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one test ended. A file that could not be loaded has one outcome, under its path.

    For a failure, `error` names the exception and `message` is its text. `line` is the last line reached in the test's
    file, and `own` says that the exception came from that file and not from code that it called.
    `output` is what a script or command printed. `by_status` says that the only evidence is an exit status.
    `unknown_names` are the names that a compiler could not find.
    """

    status: Literal["passed", "failed", "skipped"]
    phase: Literal["load", "setup", "call"] = "call"
    error: str = ""
    message: str = ""
    trace: str = ""
    line: int = 0
    own: bool = False
    output: str = ""
    by_status: bool = False
    unknown_names: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def failed_an_assertion(self) -> bool:
        return self.error in ("AssertionError", "Failed")

    @property
    def crashed(self) -> bool:
        """Whether the code under test raised."""
        return bool(self.error) and not self.own and not self.failed_an_assertion


COMPILE_ERROR = "CompileError"
"""The error of a file that is well formed, and does not fit the code that it uses."""
OUTSIDE_TESTS = "ErrorOutsideTests"
"""The error of a run that fails although its tests pass, as when a hook after the last test raises."""

PASSED, SKIPPED = Outcome("passed"), Outcome("skipped")
MISSING = Outcome("failed", "load", message="It reported no result: the run ended early, or the test is gone.")


@dataclass(frozen=True)
class Trace:
    """What the tests of one run executed. Bit n of a bit set stands for `functions[n]`, a path and a first line."""

    functions: list[tuple[str, int]] = field(default_factory=list)
    by_test: dict[str, int] = field(default_factory=dict)
    while_loading: int = 0


@dataclass(frozen=True)
class RunnerReport:
    """A test's id is its file's path, then `::` and its name in that file.

    `collected` has the ids in the runner's order, whether or not they ran. A runner that cannot list a file's tests
    without running them lists the file's path instead. `seconds` is each test's cost, and `log` ends the output.
    `modules` are the files that define tests, and `patterns` are the globs by which the runner finds such files.
    `stopped_at` has the failed tests after which nothing ran, from a command that may stop at its first failure.
    """

    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    collected: tuple[str, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    log: str = ""
    modules: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = ()
    trace: Trace = field(default_factory=Trace)
    unexecuted: Mapping[str, Set[int]] | None = None
    stopped_at: tuple[str, ...] = ()

    @property
    def uncompiled(self) -> list[str]:
        """The files that did not compile, and the run itself if it failed outside its tests."""
        errors = (COMPILE_ERROR, "SyntaxError", OUTSIDE_TESTS)
        return [path for path, outcome in self.outcomes.items() if "::" not in path and outcome.error in errors]

    def outcome_of(self, test: str) -> Outcome:
        """A test that did not report has failed, for its file's reason if there is one."""
        if outcome := self.outcomes.get(test) or self.outcomes.get(file_of(test)):
            return outcome
        return MISSING if self.outcomes else replace(MISSING, output=self.log)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    """`Class.test_x` for `a.py::Class::test_x[1]`."""
    return test.partition("::")[2].partition("[")[0].replace("::", ".")


def targets_of(tests: Iterable[str]) -> tuple[Target, ...]:
    """The targets that run just `tests`, with files in the order given. A bare path stands for its whole file."""
    by_file = defaultdict(set)
    for test in tests:
        by_file[file_of(test)].add(test)
    return tuple(Target(path, None if path in names else frozenset(names)) for path, names in by_file.items())
