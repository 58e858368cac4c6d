"""Runs swebench in a separate process, because it loads `.env` files, writes to `./logs` and is slow to import."""

import json
import subprocess
import sys
import threading
import uuid
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluation.grading.grader import GraderFault
from evaluation.grading.grades import LOGS
from evaluation.subprocess_env import subprocess_env

_PROGRAM = Path(__file__).with_name("swebench_program.py")
_SECONDS_TO_END = 60


class SwebenchProcess:
    """One run of `swebench_program.py` in `folder`, which any number of threads may use at once."""

    def __init__(self, folder: Path) -> None:
        self._log = folder / "logs" / "evaluator.log"
        self._waiting: dict[str, Future[Any]] = {}
        self._asking = threading.Lock()
        self.has_ended = False
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _PROGRAM, LOGS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env=subprocess_env("DOCKER_", "SWEBENCH_DOCKER_"),
                start_new_session=True,  # The process must survive a signal to our group, to remove its containers.
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self._listener = threading.Thread(target=self._listen, name="evaluator", daemon=True)
        self._listener.start()

    def grade(self, **arguments: object) -> Any:
        """Call `grade` in `swebench_program.py`, and wait for its value. Raises GraderFault."""
        ticket = uuid.uuid4().hex
        line = json.dumps({"ticket": ticket, "arguments": arguments}).encode() + b"\n"
        with self._asking:
            if self.has_ended:
                raise self._ended()
            answer = self._waiting[ticket] = Future()
            with suppress(BrokenPipeError):  # The listener finds out too, and fails every request.
                self._requests.write(line)
                self._requests.flush()
        return answer.result()

    def close(self) -> None:
        """Return once the process and its containers are gone. Requests in flight raise GraderFault."""
        with self._asking, suppress(BrokenPipeError):
            self.has_ended = True
            self._requests.close()
        try:
            self._process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._listener.join()

    def _listen(self) -> None:
        with self._answers, suppress(json.JSONDecodeError):  # A kill can cut the last line short.
            for answer in map(json.loads, self._answers):
                waiting = self._waiting.pop(answer["ticket"])
                if "fault" in answer:
                    waiting.set_exception(GraderFault(f"swebench raised {answer['fault']}. See {self._log}."))
                else:
                    waiting.set_result(answer["value"])
        with self._asking:
            self.has_ended = True
            for waiting in self._waiting.values():
                waiting.set_exception(self._ended())

    def _ended(self) -> GraderFault:
        return GraderFault(f"The official evaluator ended before it answered. See {self._log}.")
