"""Any other test command, read through the JUnit XML that it writes or else by its exit status."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from gating.suite.outcomes import Outcome, Outcomes, Target
from gating.suite.runners.protocol import TIMEOUTS_PER_RUN
from gating.suite.runners.python import LONGEST_LOG, LONGEST_RESULTS, PYTHON
from gating.workspace.paths import is_test
from gating.workspace.sandbox import Completed, Sandbox

REPORT = '"$SRMA_DIR/junit.xml"'
TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*[._-](test|spec)|[^/]*Tests?)\.\w+"


@dataclass(frozen=True)
class CommandRunner:
    """In `command`, `{junit}` stands for the report to write and `{file}` for one file of tests. Both are optional."""

    command: str
    python = PYTHON

    @property
    def how_to_run(self) -> str:
        return self.command.replace("{junit}", "/tmp/junit.xml").replace("{file}", "PATH/TO/TEST_FILE")

    @property
    def runs_files(self) -> bool:
        return "{file}" in self.command

    def collects(self, path: str) -> bool:
        return is_test(path) and re.fullmatch(TEST_FILE, path) is not None

    def run(self, sandbox: Sandbox, targets: Sequence[Target], timeout: float, seed: int) -> Outcomes:
        outcomes: dict[str, Outcome] = {}
        for target in targets:
            command = self.command.replace("{junit}", REPORT).replace("{file}", shlex.quote(target.path))
            done = sandbox.run(
                f"rm -f {REPORT}; export PYTHONHASHSEED={seed}\n{command}",
                timeout=timeout * TIMEOUTS_PER_RUN,
                limit=LONGEST_LOG,
            )
            if "{junit}" not in self.command:
                outcomes[f"{target.path}::exit status"] = by_status(done)
            elif cases := read_junit(sandbox.run(f"cat {REPORT}", limit=LONGEST_RESULTS).output):
                outcomes.update({f"{target.path}::{name}": outcome for name, outcome in cases.items()})
            else:
                outcomes[target.path] = Outcome("failed", "load", message="No test was reported.", trace=done.text)
        return outcomes


def by_status(done: Completed) -> Outcome:
    if done.status == 0 and not done.timed_out:
        return Outcome("passed", output=done.text, by_status=True)
    message = "It gave no result within the time limit." if done.timed_out else f"It exited with {done.status}."
    return Outcome("failed", message=message, output=done.text, by_status=True)


def read_junit(report: bytes) -> Outcomes:
    """Outcomes by `class::name`, and none if `report` is not XML. Of cases that share a name, a failure counts."""
    try:
        cases = ElementTree.fromstring(report).iter("testcase")
    except (ElementTree.ParseError, LookupError, ValueError):
        return {}
    outcomes: dict[str, Outcome] = {}
    for case in cases:
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        if name not in outcomes or outcomes[name].passed:
            outcomes[name] = _outcome(case)
    return outcomes


def _outcome(case: ElementTree.Element) -> Outcome:
    for child in case:
        if child.tag in ("failure", "error"):
            return Outcome("failed", message=child.get("message", ""), trace=(child.text or "")[-LONGEST_LOG:])
    return Outcome("passed" if case.find("skipped") is None else "skipped")
