"""The program that runs swebench's own code for `SwebenchProcess`. Run it as a script, and never import it.

Its argument is the folder for logs. It reads one JSON request from each line, serves it in a thread, and answers with
the request's `ticket`. When stdin ends, as it does when srma is killed, the program removes its containers and exits.
"""

import json
import os
import sys
import threading
import traceback
from contextlib import closing, suppress
from logging import Logger
from pathlib import Path
from typing import Any, TextIO

from docker import DockerClient
from docker.models.containers import Container, ContainerCollection
from swebench.harness import run_evaluation
from swebench.harness.docker_utils import exec_run_with_timeout
from swebench.harness.utils import make_test_spec
from swebench.logger import setup_logger

Json = dict[str, Any]

_creating = threading.Lock()
_answering = threading.Lock()
_containers: dict[str, Container] = {}


class _Client(DockerClient):
    """Makes the container that swebench asks for, under srma's `name` and `labels`."""

    name: str
    labels: dict[str, str]

    @property
    def containers(self) -> ContainerCollection:
        return _Containers(client=self)


class _Containers(ContainerCollection):
    client: _Client

    def create(self, *arguments: Any, **options: Any) -> Container:
        # As process 1, swebench's `tail -f` ignores SIGTERM, so `docker stop` would wait out its whole 15 s.
        options |= {"name": self.client.name, "labels": self.client.labels, "stop_signal": "SIGKILL"}
        with _creating:
            _containers[self.client.name] = super().create(*arguments, **options)
            return _containers[self.client.name]


def grade(row: Json, prediction: Json, run_id: str, timeout: int, name: str, labels: dict[str, str]) -> Any:
    """The instance's report, or None if swebench gave up and logged why."""
    with closing(_Client.from_env(timeout=run_evaluation.DOCKER_CLIENT_TIMEOUT)) as client:
        vars(client).update(name=name, labels=labels)
        try:
            graded = run_evaluation.run_instance(make_test_spec(row), prediction, client, run_id, timeout)
        finally:
            with _creating:
                _containers.pop(name, None)
    return graded and graded[1][row["instance_id"]]


def _logger_for_file(instance_id: str, log_file: Path) -> Logger:
    """One logger for each log folder. swebench's one for each instance would mix the logs of two patches."""
    logger: Logger = setup_logger(str(log_file.parent), log_file)
    return logger


def _run_on_one_stream(container: Container, command: str, timeout: int) -> Any:
    """Send stderr to stdout. Docker copies the two separately, so under load they interleave and garble results."""
    return exec_run_with_timeout(container, ["/bin/bash", "-c", f"exec {command} 2>&1"], timeout)


def _serve(request: Json, answers: TextIO) -> None:
    try:
        answer = {"value": grade(**request["arguments"])}
    except Exception as error:
        traceback.print_exc()
        answer = {"fault": repr(error)}
    with _answering:
        print(json.dumps({"ticket": request["ticket"], **answer}), file=answers, flush=True)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # swebench prints as it goes.
    replacements = {
        "RUN_EVALUATION_LOG_DIR": Path(sys.argv[1]),
        "setup_logger": _logger_for_file,
        "exec_run_with_timeout": _run_on_one_stream,
    }
    if missing := replacements.keys() - vars(run_evaluation).keys():
        sys.exit(f"This release of swebench lacks {', '.join(missing)}. Install the one that srma requires.")
    vars(run_evaluation).update(replacements)
    try:
        for line in sys.stdin:
            threading.Thread(target=_serve, args=(json.loads(line), answers)).start()
    finally:
        # The locks are never released, so no container is created from here on, and no interrupted test run is
        # reported.
        _creating.acquire()
        _answering.acquire()
        for container in _containers.values():
            with suppress(OSError):  # The SDK's errors are of this kind too.
                container.remove(force=True, v=True)
        os._exit(0)


if __name__ == "__main__":
    main()
