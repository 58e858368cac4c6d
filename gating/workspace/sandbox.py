"""The protocol of a sandbox, where agents and the verifier run commands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


class SandboxError(Exception):
    """The sandbox is down or could not start. A command that merely fails is not an error."""


@dataclass(frozen=True)
class Completed:
    """How a command ended. `output` is stdout and stderr together, less `omitted` bytes cut from its middle.

    The omitted bytes held `omitted_lines` newlines.
    """

    status: int
    output: bytes
    timed_out: bool = False
    omitted: int = 0
    omitted_lines: int = 0

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class Sandbox(Protocol):
    """A private copy of the repository and its environment. It runs one command at a time."""

    def run(self, command: str, *, timeout: float = 120, stdin: bytes = b"", limit: int = 1 << 20) -> Completed:
        """Run `command` in a fresh bash at the repository's root, and return when that bash does.

        After `timeout` seconds its whole process tree is killed. At most `limit` bytes come back: the first half and
        the last. `$SRMA_DIR` names a folder outside the repository for the harness's own files.
        `$SRMA_ORIGIN`, if it is set, is equal only in sandboxes that began with the same files and modification times.
        Raises SandboxError if the sandbox is down or closed, or if any of the answer was lost.
        """
        ...

    def close(self) -> None:
        """Destroy the sandbox and all that runs in it. Safe to call twice, and from another thread during `run`."""
        ...


OpenSandbox = Callable[[], Sandbox]
"""Starts one more sandbox. All sandboxes from one such function begin with the same tree."""
