"""What the verifier needs from a test runner."""

from collections.abc import Sequence
from typing import Protocol

from gating.suite.outcomes import Outcomes, Target
from gating.workspace.sandbox import Sandbox

EVERYTHING = "all tests"
"""The path of the only target of a runner that cannot run single files."""

TIMEOUTS_PER_RUN = 10
"""A whole run may last this many times as long as one test may."""


class Runner(Protocol):
    @property
    def how_to_run(self) -> str:
        """One line that tells an agent how to run one test file."""

    @property
    def python(self) -> str:
        """The shell words that start the Python of these tests, for scripts to use too."""

    @property
    def runs_files(self) -> bool:
        """Whether targets can be files. If not, the only target is EVERYTHING."""

    def collects(self, path: str) -> bool:
        """Whether `path` is a file of tests, as opposed to their helpers and data."""

    def run(self, sandbox: Sandbox, targets: Sequence[Target], timeout: float, seed: int) -> Outcomes:
        """Run `targets` on the sandbox's tree, allowing a test `timeout` seconds. `seed` orders sets and the like."""
