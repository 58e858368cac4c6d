"""Any other test command, read through its JUnit XML, its TAP output, or else its exit status."""

import math
import re
import shlex
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from gating.suite.outcomes import Outcome, RunnerReport, RunRequest
from gating.suite.runners.drivers.recorder import WAITING_SHARE
from gating.suite.runners.protocol import ALL_TESTS, LONGEST_LOG, LONGEST_RESULTS, PYTHON
from gating.suite.runners.reports import read_junit, read_tap
from gating.workspace.sandbox import Completed, Sandbox

REPORT = '"$SRMA_DIR/junit.xml"'
RECORD_TIMES = """trap 'times > "$SRMA_DIR/times"' EXIT"""
LONGEST_TAP = 1 << 24
STOPS_EARLY = re.compile(r" --(bail|fail-?fast|exitfirst|stop-on-\w+|maxfail)([= ]\d+)?(?= |$)")
TEST_MODULE = re.compile(
    r"(.*/)?(test[^/]*|[^/]*[._-](tests?|spec)|[^/]*Tests?)\.(?!(txt|md|rst|json|ya?ml|toml|xml|html|snap)$)\w+"
)


@dataclass(frozen=True)
class CommandRunner:
    """In `command`, `{junit}` stands for the report to write and `{file}` for one file of tests. Both are optional.

    `goes_on` says that the command is known to run the tests that come after a failure.
    """

    command: str
    goes_on: bool = False
    python = PYTHON
    is_large = False

    @property
    def how_to_run(self) -> str:
        return self.command.replace("{junit}", "/tmp/junit.xml").replace("{file}", "PATH/TO/TEST_FILE")

    @property
    def runs_files(self) -> bool:
        return "{file}" in self.command

    def paths_to_run(self, request: RunRequest, files: Collection[str]) -> list[str]:
        if not self.runs_files:
            return [ALL_TESTS]
        if request.targets is not None:
            return [target.path for target in request.targets if target.path in files]
        return sorted(path for path in files if TEST_MODULE.fullmatch(path))

    def run(self, sandbox: Sandbox, request: RunRequest, files: Collection[str]) -> RunnerReport:
        paths, budget = self.paths_to_run(request, files), math.inf if request.budget is None else request.budget
        outcomes: dict[str, Outcome] = {}
        collected: list[str] = []
        seconds: dict[str, float] = {}
        log, last_run, goes_on = "", [], self.goes_on
        for path in paths:
            if budget <= 0:
                collected.append(path)
                continue
            found, cost, log = self._run_once(sandbox, path, request)
            outcomes |= found
            ran = [test for test, each in found.items() if test != path and each.status != "skipped"]
            goes_on |= not all(found[test].passed for test in ran[:-1])
            last_run += [test for test in ran[-1:] if not (found[test].passed or found[test].by_status)]
            collected += [test for test in found if test != path]
            seconds |= dict.fromkeys(found, cost / len(found))
            budget -= cost
        stopped_at = () if goes_on else tuple(last_run)
        return RunnerReport(outcomes, tuple(collected), seconds, log, frozenset(paths), stopped_at=stopped_at)

    def _run_once(self, sandbox: Sandbox, path: str, request: RunRequest) -> tuple[dict[str, Outcome], float, str]:
        """The outcomes, the cost in seconds, and the output."""
        command = STOPS_EARLY.sub("", self.command).replace("{junit}", REPORT).replace("{file}", shlex.quote(path))
        began = time.monotonic()
        script = f"rm -f {REPORT}; export PYTHONHASHSEED={request.seed}; {RECORD_TIMES}\n{command}"
        whole = sandbox.run(script, timeout=request.deadline, limit=LONGEST_TAP)
        cost, half = cost_since(began, sandbox), LONGEST_LOG // 2
        done = replace(whole, output=whole.output[:half] + whole.output[half:][-half:])
        if "{junit}" in self.command:
            cases = read_junit(sandbox.run(f"cat {REPORT}", limit=LONGEST_RESULTS).output)
        else:
            cases = read_tap(whole.text) or {"exit status": by_status(done)}
        if cases and done.status and not any(outcome.status == "failed" for outcome in cases.values()):
            cases["exit status"] = by_status(done)  # Something failed that the report does not show.
        outcomes = {f"{path}::{name}": outcome for name, outcome in cases.items()}
        silent = {path: Outcome("failed", "load", message="No test was reported.", output=done.text)}
        return outcomes or silent, cost, done.text


def by_status(done: Completed) -> Outcome:
    if done.status == 0 and not done.timed_out:
        return Outcome("passed", output=done.text, by_status=True)
    message = "It gave no result within the time limit." if done.timed_out else f"It exited with {done.status}."
    return Outcome("failed", message=message, output=done.text, by_status=True)


def cost_since(began: float, sandbox: Sandbox) -> float:
    """The cost in seconds of the last command, which started with RECORD_TIMES at the monotonic time `began`."""
    waited = time.monotonic() - began
    times = re.findall(r"(\d+)m([\d.]+)s", sandbox.run('cat "$SRMA_DIR/times"').text)
    return max(sum(60 * int(minutes) + float(rest) for minutes, rest in times), waited * WAITING_SHARE)
