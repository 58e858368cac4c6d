"""Showing that tests run in a sandbox, and that what they test is the working tree."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from gating.suite.outcomes import Outcome, RunnerReport, RunRequest, file_of, targets_of
from gating.suite.runners.choose import candidate_runners
from gating.suite.runners.command import REPORT, CommandRunner
from gating.suite.runners.protocol import Runner
from gating.suite.runners.python import PythonRunner
from gating.workspace.file_names import is_named_like_a_test
from gating.workspace.sandbox import Completed, Sandbox
from harness.environment.project import Project, strings, table

LONGEST_OUTPUT = 6000
_SECONDS_PER_FILE = 0.1
_SECONDS_IN_ALL = 3
_COMMAND_TIMEOUT = 300

_SOMETHING_IS_MISSING = re.compile(r"No module named|fixture '\w+' not found|async def functions are not")
_SOME_TEST_RAN = re.compile(
    r"\b[1-9]\d* (passed|passing|examples|runs)|\b(pass|ran|tests run|found):? [1-9]|^ *(--- )?(ok|not ok|pass|fail)\b"
    r"|assert(ion|ionerror)? ?fail|assertionerror",
    re.IGNORECASE | re.MULTILINE,
)
_SOURCE = re.compile(r".*\.(c|cc|cpp|cs|ex|go|h|hs|java|[cm]?[jt]sx?|kt|lua|php|pl|pm|py|r|rb|rs|scala|sh|swift|tcl)")

# Runs on Python 3.5. The working folder leaves the path, because a script kept elsewhere would not have it there.
_FIND_COPIES = """
import importlib.util, os, sys
del sys.path[0]
for name in sys.argv[1:]:
    origin = os.path.realpath(getattr(importlib.util.find_spec(name), "origin", None) or ".")
    if os.path.isfile(origin) and not origin.startswith(os.path.realpath(os.environ["SRMA_ROOT"]) + os.sep):
        if "-packages" in origin or not origin.startswith(os.path.dirname(os.path.realpath(os.__file__))):
            print("copy: " + name + " is imported from " + origin)
"""


@dataclass(frozen=True)
class SmokeTest:
    """`summary` says in a clause what was shown or what went wrong, and `output` has the details of what did.

    A smoke test can pass and still have `gaps`: test files that do not load, or lack a package.
    """

    holds: bool
    summary: str
    output: str = ""
    gaps: int = 0


def run_smoke_test(sandbox: Sandbox, project: Project, test_command: str | None, most_files: int) -> SmokeTest:
    """Run the first few tests of `test_command`, or else of up to `most_files` files. This damages the tree."""
    runners = candidate_runners(sandbox, set(project.files), test_command)
    if test_command or project.main.is_python:
        return _try_runner(sandbox, project, next(runners), most_files)
    failure = None
    for runner in runners:
        if not isinstance(runner, PythonRunner):
            if (smoke_test := _try_runner(sandbox, project, runner, most_files)).holds:
                return smoke_test
            failure = failure or smoke_test
    return failure or SmokeTest(False, "this is no Python project, and no test command is known")


def _try_runner(sandbox: Sandbox, project: Project, runner: Runner, most_files: int) -> SmokeTest:
    if isinstance(runner, CommandRunner):
        return _try_command(sandbox, project, runner)
    if not isinstance(runner, PythonRunner):
        return _judge(runner.run(sandbox, RunRequest(budget=_SECONDS_IN_ALL), project.files))
    program = f"{runner.prelude}{runner.python} - {shlex.join(project.main.modules)}"
    if copy := re.search(r"^copy: (.*)", sandbox.run(program, stdin=_FIND_COPIES.encode()).text, re.MULTILINE):
        return SmokeTest(False, f"{copy[1]}, not from the working tree")
    if runner.arguments or ("cd " in runner.prelude and not project.package):  # The command chooses the tests.
        request = RunRequest(budget=_SECONDS_IN_ALL, file_budget=_SECONDS_PER_FILE)
        return _judge(runner.run(sandbox, request, project.files))
    if files := _sample(project.main, runner, most_files):
        return _try_files(sandbox, runner, [posixpath.join(project.package, file) for file in files])
    return _try_import(sandbox, project.main, runner)


def _sample(project: Project, runner: PythonRunner, size: int) -> list[str]:
    """Files from all over the main test suite. Examples and benchmarks have tests too, which need other packages."""
    files = [path for path in project.files if "test" in path and re.fullmatch(runner.pattern, path)]
    files, ignored = list(filter(project.is_python_test, files)), _ignored_by_pytest(project)
    files = [path for path in files if not any(fnmatch(f"/{path}", glob) for glob in ignored)] or files
    homes = ("tests/", "test/", "testing/", "src/", *(f"{module}/" for module in project.modules))
    files = [path for path in files if path.startswith(homes)] or files
    return files[:: len(files) // size + 1] if len(files) > size else files


def _ignored_by_pytest(project: Project) -> list[str]:
    """Globs for the files that the settings leave out of the suite. pytest would run those if they were named."""
    settings = (
        project.ini("pytest.ini", "pytest")
        or table(project.pyproject, "tool", "pytest", "ini_options")
        or table(project.pyproject, "tool", "pytest")
        or project.ini("tox.ini", "pytest")
        or project.ini("setup.cfg", "tool:pytest")
    )
    values = settings.get("norecursedirs"), settings.get("addopts")
    folders, options = (" ".join(strings(value) or strings([value])) for value in values)
    paths = re.findall(r"--ignore(?:-glob)?[= ]+[\"']?([^\s\"']+)", options)
    globs = [f"/{posixpath.normpath(path)}{rest}" for path in paths for rest in ("", "/*")]
    return globs + [f"*/{folder}/*" for folder in folders.split()]


def _try_files(sandbox: Sandbox, runner: Runner, files: Sequence[str]) -> SmokeTest:
    return _judge(runner.run(sandbox, RunRequest(targets_of(files), file_budget=_SECONDS_PER_FILE), files))


def _judge(report: RunnerReport) -> SmokeTest:
    outcomes = report.outcomes or {"The run": Outcome("failed", "load", trace=report.log)}
    passed = sum(outcome.passed for outcome in outcomes.values())
    failures = {test: outcome for test, outcome in outcomes.items() if outcome.status == "failed"}
    gaps = {file_of(test): outcome for test, outcome in failures.items() if _is_a_gap(outcome)}
    output = "\n\n".join(
        f"{test}: {o.error} {o.message}\n{o.trace or o.output}" for test, o in (gaps or failures).items()
    )
    # A test that gets as far as a wrong answer has run. In a small project it may be the only one, and the issue's.
    failed_an_assertion = any(
        outcome.error == "AssertionError" and outcome.phase == "call" for outcome in failures.values()
    )
    if not passed and not failed_an_assertion:
        cause = re.search(r"\w+Error:? .*", output)
        return SmokeTest(False, "no test passes" + (f" ({cause[0]:.150})" if cause else ""), output[:LONGEST_OUTPUT])
    summary = f"{passed} of {passed + len(failures)} sampled tests pass"
    lacking = f", and {len(gaps)} of {len(set(map(file_of, outcomes)))} files cannot run" if gaps else ""
    return SmokeTest(True, summary + lacking, output[:LONGEST_OUTPUT], len(gaps))


def _is_a_gap(outcome: Outcome) -> bool:
    did_not_load = outcome.phase == "load" and bool(outcome.error)
    return did_not_load or bool(_SOMETHING_IS_MISSING.search(f"{outcome.message}\n{outcome.trace}"))


def _try_import(sandbox: Sandbox, project: Project, runner: Runner) -> SmokeTest:
    """A project with no tests can still be given checks, if its code loads."""
    if not project.modules:
        return SmokeTest(False, "there are no tests, and no package to write any for")
    test = "import unittest\nclass Import(unittest.TestCase):\n    def test_import(self):\n        import {}\n"
    sandbox.run("cat > test_import.py", stdin=test.format(next(iter(project.modules))).encode())
    smoke_test = _try_files(sandbox, runner, ["test_import.py"])
    return SmokeTest(True, "the code imports, but has no tests of its own") if smoke_test.holds else smoke_test


def _try_command(sandbox: Sandbox, project: Project, runner: CommandRunner) -> SmokeTest:
    """Nothing is known of this command, so it is run twice: it must notice when the tree's source is destroyed."""
    file = next(iter(runner.paths_to_run(RunRequest(), project.files)), "")
    command = runner.command.replace("{junit}", REPORT).replace("{file}", shlex.quote(file))
    intact = sandbox.run(command, timeout=_COMMAND_TIMEOUT, limit=LONGEST_OUTPUT)
    named = f"`{runner.command}`"
    if intact.status and not _SOME_TEST_RAN.search(intact.text):
        return SmokeTest(False, f"{named} {how_it_failed(intact)}", intact.text)
    if _destroy_source(sandbox, project):
        broken = sandbox.run(command, timeout=_COMMAND_TIMEOUT, limit=LONGEST_OUTPUT)
        if broken.status == 0 or _without_timings(broken) == _without_timings(intact):
            return SmokeTest(False, f"{named} does not notice changes to the working tree", broken.text)
    return SmokeTest(True, f"{named} runs, but does not pass yet" if intact.status else f"{named} passes")


def _destroy_source(sandbox: Sandbox, project: Project) -> bool:
    """Whether there was any. Scripts that run the tests are spared, since breaking those would show nothing."""
    source = [path for path in project.files if _SOURCE.fullmatch(path) and not is_named_like_a_test(path)]
    source = [path for path in source if "test" not in path.rpartition("/")[2].lower()]
    listing = "".join(f"{path}\0" for path in source).encode(errors="surrogateescape")
    sandbox.run("""while read -rd '' path; do [[ -L $path ]] || echo ') ] }' >"$path"; done""", stdin=listing)
    return bool(source)


def _without_timings(done: Completed) -> tuple[int, str]:
    return done.status, re.sub(r"\d+\.\d+|\d+ ?ms", "", done.text)


def how_it_failed(done: Completed) -> str:
    """A clause such as "exited with 1 (its last words)"."""
    if done.timed_out:
        return "ran out of time"
    lines = [line.strip() for line in done.text.splitlines() if line.strip()]
    telling = [line for line in lines if line.startswith(("ERROR:", "E:", "error:", "cause:"))] or lines
    return f"exited with {done.status}" + (f" ({telling[-1]:.150})" if telling else "")
