"""Go: modules, and `go test`."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gating.suite.languages.protocol import Installation, Signs
from gating.suite.outcomes import PASSED, SKIPPED, Outcome
from gating.suite.runners.framework import CompilerErrors, FrameworkRunner, failure, json_objects
from gating.suite.runners.job import HUNG, MOST_RESTARTS, Job, Result
from gating.suite.runners.protocol import Runner
from gating.suite.runners.tree import Tree, folder_of, innermost, join, named, relative
from gating.workspace.sandbox import Completed

SIGNS = Signs("Go", sources=r"go", programs=r"go test|gotestsum")
OLDEST_MINOR_VERSION = 22
"""A module's version is a minimum, and newer releases of Go build old code."""

ERRORS = CompilerErrors(
    mistake=r"syntax error|: expected |missing ',' |(declared|imported)( as \w+)? (and|but) not used|redeclared",
    unknown_name=r"undefined: (?:\w+\.)?(\w+)|\.(\w+) undefined \(|unknown field '?(\w+)",
)
_COMMAND = re.compile(r"go test((?: +(?:-v|-race|-short|-count[= ]1|-(?:tags|mod|timeout|p)[= ][\w,]+))*) +\./\.\.\.")
_IGNORED_BY_GO = re.compile(r"(^|/)[._]")


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    if _is_a_project(tree) and (found := _COMMAND.fullmatch(command or "go test ./...")):
        yield FrameworkRunner(GoTest(found[1]))


def install(tree: Tree) -> Installation | None:
    if not _is_a_project(tree):
        return None
    inputs = named(tree, r"go\.(mod|sum|work|work\.sum)|\.go-version")
    declared = "\n".join(tree.text(path) for path in inputs if not path.endswith(".sum"))
    versions = re.findall(r"^(?:go +|toolchain +go)?1\.(\d{1,3})\b", declared, re.MULTILINE)
    fetch = "[[ -d vendor ]] || go mod download"
    build = "go test -vet=off -exec true ./..."  # Builds every test, and runs none.
    return Installation(
        f"golang:1.{max([OLDEST_MINOR_VERSION, *map(int, versions)])}",
        (fetch, *(f"cd {shlex.quote(module)} && {{ {build} || true; }}" for module in _modules(tree))),
        inputs,
    )


def _is_a_project(tree: Tree) -> bool:
    return "go.mod" in tree.files or "go.work" in tree.files


def _modules(tree: Tree) -> list[str]:
    return [folder_of(path) for path in named(tree, r"go\.mod") if not _IGNORED_BY_GO.search(path)]


@dataclass
class _Package:
    """What one run of `go test -json` said of a package. Subtests are named `Test/case`."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    running: set[str] = field(default_factory=set)
    output: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    verdict: str = ""

    @property
    def ended_early(self) -> bool:
        return self.verdict in ("", "fail") and "FAIL\n" not in self.output[""]

    @property
    def failed_outside_tests(self) -> bool:
        """Such as in the compiler, or in TestMain."""
        has_a_culprit = self.running or any(outcome.status == "failed" for outcome in self.outcomes.values())
        return self.verdict in ("", "fail") and not has_a_culprit

    def output_of(self, test: str) -> str:
        return "".join(line for line in self.output[test] if not re.match(r"\s*(=== |--- |FAIL\b)", line))


@dataclass(frozen=True)
class GoTest:
    """A test is named `Test`, and a subtest `Test[case]`."""

    flags: str = ""
    test_name = re.compile(r"^func (?P<name>(?!TestMain\b)(?:Test|Example|Fuzz)(?![a-z])\w*)\(", re.MULTILINE)

    @property
    def how_to_run(self) -> str:
        return f"go test{self.flags} ./PATH/TO/PACKAGE -run TestName"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return [path for path in named(tree, r"[^/]*_test\.go") if not _IGNORED_BY_GO.search(path)]

    def run(self, job: Job) -> Iterator[Result]:
        modules = _modules(job.tree)
        for module in modules:
            paths = [path for path in job.wanted if innermost(modules, path) == module]
            for batch in job.batches(paths):
                yield from self._run_module(job, module, paths if batch is None else batch, is_whole=batch is None)

    def _run_module(self, job: Job, module: str, paths: Sequence[str], is_whole: bool) -> Iterator[Result]:
        wanted: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            tests = job.wanted[path] or self.test_name.findall(job.tree.text(path))
            wanted[folder_of(path)] |= {name.partition("[")[0] for name in tests} - job.left_out(path)
        names = set().union(*wanted.values())
        runs_all = is_whole and not any(map(job.left_out, paths))
        done, packages = self._start(job, module, None if is_whole else list(wanted), None if runs_all else names)
        for folder in dict.fromkeys([*wanted, *packages]):
            if folder in packages:
                yield from self._finish(job, module, folder, wanted[folder], done, packages[folder])
            elif done.status:  # One package that cannot be loaded can keep all the others from starting.
                alone = self._restart(job, module, folder, wanted[folder])
                yield from self._finish(job, module, folder, wanted[folder], *alone)

    def _finish(
        self, job: Job, module: str, folder: str, names: set[str], done: Completed, package: _Package
    ) -> Iterator[Result]:
        """A panic ends a package's process. So the package is started again, for the tests that have no result."""
        files = sorted(path for path in job.tree.files if path.endswith(".go") and folder_of(path) == folder)
        test_files = [path for path in files if path.endswith("_test.go")]
        homes = {name: path for path in test_files[::-1] for name in self.test_name.findall(job.tree.text(path))}
        for restarts_left in reversed(range(MOST_RESTARTS)):
            for test, outcome in package.outcomes.items():
                function, _, case = test.partition("/")
                if function in homes and function in package.outcomes:
                    yield Result(homes[function], f"{function}[{case}]" if case else function, outcome)
            if done.status and not done.timed_out and package.failed_outside_tests:
                errors = ERRORS.outcome(package.output_of("") or _compiler_output(done, relative(folder, module)))
                if "build constraints exclude all" not in errors.message:
                    sources = [path for path in files if path not in test_files][:1]
                    if test_files and sources and self._builds(job, module, folder):
                        sources = []
                    yield from (Result(path, "", errors) for path in test_files + sources)
                return
            if not (package.ended_early and restarts_left and (names := names - package.outcomes.keys())):
                return
            done, package = self._restart(job, module, folder, names)

    def _builds(self, job: Job, module: str, folder: str) -> bool:
        """Whether the package compiles without its tests, which may be broken on the base already."""
        flags = re.sub(r" +-(short|(count|timeout)[= ]\S+)", "", self.flags)
        package = shlex.quote(f"./{relative(folder, module)}")
        return not job.prepare(f"go build -o /dev/null{flags} {package}", module).status

    def _restart(self, job: Job, module: str, folder: str, names: set[str]) -> tuple[Completed, _Package]:
        """Tests run one at a time here, so a test that was running when the process ended is to blame."""
        done, packages = self._start(job, module, [folder], names, "-parallel=1")
        package = packages.get(folder, _Package())
        package.outcomes = {test: failure(package.output_of(test)) for test in package.running} | package.outcomes
        return done, package

    def _start(
        self, job: Job, module: str, folders: Sequence[str] | None, names: set[str] | None, flags: str = ""
    ) -> tuple[Completed, dict[str, _Package]]:
        """Returns the packages by folder."""
        words = ["./..."] if folders is None else [f"./{relative(folder, module)}" for folder in folders]
        words += [] if names is None else ["-run", f"^({'|'.join(sorted(names))})$"]
        fixed = "-json -count=1 -failfast=false -vet=off -timeout=0"
        done = job.run(f"go test {fixed}{self.flags} {flags} {shlex.join(words)}", module)
        declared = re.search(r'^module\s+"?([^\s"]+)', job.tree.text(join(module, "go.mod")), re.MULTILINE)
        packages = {}
        for name, package in _read_events(done.text).items():
            package.outcomes |= dict.fromkeys(package.running if done.timed_out else (), HUNG)
            packages[join(module, relative(name, declared[1] if declared else ""))] = package
        return done, packages


def _read_events(output: str) -> dict[str, _Package]:
    """Packages by import path. Before Go 1.24, a package that does not build gets only lines of text."""
    packages: dict[str, _Package] = defaultdict(_Package)
    for event in json_objects(output):
        if "Package" not in event:
            continue
        package, test, action = packages[event["Package"]], event.get("Test", ""), event.get("Action")
        if action == "output":
            package.output[test].append(event["Output"])
        elif action in ("run", "cont"):
            package.running.add(test)
        elif action == "pause":
            package.running.discard(test)
        elif action in ("pass", "skip", "fail") and test:
            package.running.discard(test)
            package.outcomes[test] = {"pass": PASSED, "skip": SKIPPED}.get(action) or failure(package.output_of(test))
        elif action in ("pass", "skip", "fail"):
            package.verdict = action
    for failed, heading in re.findall(r"^FAIL\t(\S+) \[\w+ failed\]|^# (\S+)\n\S+\.go:\d", output, re.MULTILINE):
        if packages[failed or heading].verdict != "pass":
            packages[failed or heading].verdict = "fail"
    return packages


def _compiler_output(done: Completed, folder: str) -> str:
    """The errors in the files of `folder`, or else all errors."""
    lines = [line for line in done.text.splitlines() if not line.startswith(("{", "FAIL", "#"))]
    lines += [event["Output"].rstrip() for event in json_objects(done.text) if event.get("Action") == "build-output"]
    own = [line for line in lines if ".go:" in line and folder_of(join(line.partition(":")[0])) == folder]
    return "\n".join(dict.fromkeys(own or lines))
