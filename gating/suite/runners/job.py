"""One run of tests, as a test framework sees it: what to run, and a way to run commands within the limits."""

import math
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import resources
from typing import NamedTuple

from gating.suite.outcomes import Outcome, RunRequest
from gating.suite.runners.command import RECORD_TIMES, cost_since
from gating.suite.runners.protocol import LONGEST_LOG, LONGEST_RESULTS
from gating.suite.runners.tree import SandboxTree, read_files
from gating.workspace.sandbox import Completed, Sandbox

REPORTS = '"$SRMA_DIR"/reports'
"""A folder for a framework's reports and helper files. It is empty when a job starts."""
FIRST_BATCH = 40
MOST_RESTARTS = 10
"""How often a framework may start again, for the tests that came after one that ended its process."""

HUNG = Outcome("failed", error="Hung", message="It gave no result within the time limit.")
ENDED = Outcome("failed", error="Failed", message="It ended the process.")

# Build tools try the network for a long time before they give up. $OFFLINE is their flag against that.
_VARIABLES = """export CI=true NO_COLOR=1 FORCE_COLOR=0
[[ ! -r /proc/net/route ]] || (($(wc -l < /proc/net/route) > 1)) || OFFLINE=--offline
"""

# Few frameworks can stop a test that spins. So a command is killed once its output and reports have stopped growing.
_WATCHED = """
set -m
(set +m; {command}
) > {reports}/output 2>&1 < /dev/null &
job=$!
(
    set +m
    while sleep {interval}; do
        size=$(wc -c {reports}/*)
        if [[ $size == "$last" ]]; then quiet=$((quiet + 1)); else quiet=0 last=$size; fi
        if ((quiet == {checks})); then : > {reports}/hung; kill -KILL -- -$job; fi
    done
) > /dev/null 2>&1 &
watcher=$!
exec 2> /dev/null
wait $job
status=$?
kill -KILL -- -$watcher -$job
exit $status
"""
_CHECKS_FOR_SILENCE = 5


class Result(NamedTuple):
    """How the test `name` of the file `path` ended. The name is empty for a file that did not compile or load."""

    path: str
    name: str
    outcome: Outcome


class Job:
    """Paths are from `folder`, where commands start. Each command is preceded by the shell code `prelude`.

    `wanted` has the test files to run, each with the names of its wanted tests, or with None for all of them. A
    framework may run more than that. `is_whole` asks for all that the project's own command would run.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        request: RunRequest,
        tree: SandboxTree,
        wanted: Mapping[str, frozenset[str] | None],
        folder: str,
        prelude: str,
    ) -> None:
        self._sandbox, self._request, self._folder, self._prelude = sandbox, request, folder, prelude
        self.tree, self.wanted, self.is_whole = tree, wanted, request.targets is None
        self._deadline, self._hangs = time.monotonic() + request.deadline, 0
        self.cost = 0.0
        self.log = self.failure_log = ""
        self.has_passed_a_test = False
        self.not_run: list[str] = []
        sandbox.run(f"rm -rf {REPORTS}; mkdir {REPORTS}")

    @cached_property
    def root(self) -> str:
        """The absolute path of the tree."""
        return self._sandbox.run(f"cd {shlex.quote(self._folder)} && pwd -P").text.strip()

    def left_out(self, path: str) -> set[str]:
        """The names of the tests of `path` that hang on the base."""
        start = f"{self._folder}/{path}::".removeprefix("./")
        return {test.removeprefix(start) for test in self._request.skip if test.startswith(start)}

    def may_start(self, paths: Iterable[str]) -> bool:
        """Whether the budget leaves room for the tests of `paths`. If not, they are noted as not run."""
        budget = math.inf if self._request.budget is None else self._request.budget
        if budget and (self.cost < budget or not self.has_passed_a_test):
            return True
        self.not_run += paths
        return False

    def batches(self, paths: Sequence[str]) -> Iterator[Sequence[str] | None]:
        """`paths` in as few parts as let a budget be kept. None stands for all that the project's command runs."""
        size = len(paths) if self._request.budget is None else FIRST_BATCH
        if self.is_whole and len(paths) <= size:
            yield from [None] if self.may_start(paths) else []
            return
        while paths and self.may_start(paths):
            yield paths[:size]
            paths, size = paths[size:], 2 * size

    def run(self, command: str, folder: str = ".") -> Completed:
        """Run tests. `timed_out` says that the command was silent for too long, or that the job's time is up."""
        if self._hangs >= self._request.most_hangs:
            return Completed(1, b"Too many tests hung.", timed_out=True)
        began, interval = time.monotonic(), self._request.loading_timeout / _CHECKS_FOR_SILENCE
        command = self._script(command, folder)
        watched = _WATCHED.format(command=command, reports=REPORTS, interval=interval, checks=_CHECKS_FOR_SILENCE)
        ended = self._sandbox.run(f"{RECORD_TIMES}\n{watched}", timeout=self._deadline - began)
        self.cost += cost_since(began, self._sandbox)
        done = self._sandbox.run(f"cd {REPORTS}; cat output; rm hung 2> /dev/null", limit=LONGEST_RESULTS)
        hung = ended.timed_out or done.status == 0
        self._hangs += hung
        self.log = done.text[-LONGEST_LOG:]
        self.failure_log = f"{self.log}\nIt exited with {ended.status}." if ended.status else self.failure_log
        return replace(done, status=ended.status, timed_out=hung)

    def prepare(self, command: str, folder: str = ".") -> Completed:
        """Run a command that builds or inspects the project. It may be silent, and does not count as tests' time."""
        timeout = self._deadline - time.monotonic()
        done = self._sandbox.run(self._script(command, folder), timeout=timeout, limit=LONGEST_RESULTS)
        self.log = done.text[-LONGEST_LOG:]
        return done

    def write(self, name: str, text: str) -> None:
        """Put a file in REPORTS."""
        self._sandbox.run(f"cat > {REPORTS}/{name}", stdin=text.encode(errors="replace"))

    def add_helper(self, name: str) -> str:
        """Copy a file of the package `languages` to REPORTS. Returns the shell word for the copy."""
        self.write(name, resources.files("gating.suite.languages").joinpath(name).read_text(encoding="utf-8"))
        return f"{REPORTS}/{name}"

    def take(self, name: str) -> str:
        """The text of a file in REPORTS, which is then removed. Empty if there is none."""
        return self._sandbox.run(f"exec 2> /dev/null; cd {REPORTS}; cat {name}; rm {name}", limit=LONGEST_RESULTS).text

    def find(self, conditions: str) -> dict[str, bytes]:
        """The files in the tree that `find` selects with `conditions`."""
        return read_files(self._sandbox, self._folder, f"find . {conditions} -print0")

    def _script(self, command: str, folder: str) -> str:
        place = shlex.quote(f"./{self._folder}/{folder}")
        return f"{_VARIABLES}{self._prelude}\ncd -P {place} || exit\n{command}"
