"""Runs a grader that is installed apart from srma, because it needs another Python or another swebench."""

import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from evaluation.grading.grader import GraderFault
from evaluation.subprocess_env import subprocess_env

LOG = "grader.log"

_SECONDS_TO_END = 60


class ToolRunner:
    """Thread-safe. The tools get none of the user's API keys."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_closed = False

    def run(self, command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> None:
        """Run `command` in `folder` to its end, with its output in LOG there. Its exit status says nothing."""
        with self._lock, (folder / LOG).open("wb") as log:
            if self._is_closed:
                raise GraderFault("Grading was stopped.")
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=subprocess_env("DOCKER_") | dict(env),
                start_new_session=True,  # If srma is killed, the tool goes on to its end and removes its containers.
            )
            self._running.add(process)
        process.wait()
        with self._lock:
            self._running.discard(process)

    def close(self) -> None:
        """Interrupt the tools, as Ctrl-C would, and wait for them to clean up."""
        with self._lock:
            self._is_closed, running = True, list(self._running)
        for process in running:
            process.send_signal(signal.SIGINT)
        for process in running:
            try:
                process.wait(_SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                process.kill()
