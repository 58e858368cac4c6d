"""Runs `solve` or `batch`, and records when tests and agents' commands ran. Those times make a floor.

python timed.py SPANS {cli,api} COMMAND [--FLAG VALUE]...
"""

import atexit
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Span = tuple[float, float]
"""A start and an end, on the monotonic clock, which all processes share."""


def seconds_in(spans: Iterable[Span]) -> float:
    """How long at least one of `spans` was going on."""
    total = reached = 0.0
    for start, end in sorted(map(tuple, spans)):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _recording(run: Callable[..., Any], spans: list[Span], limits: tuple[int | None, ...]) -> Callable[..., Any]:
    """Agents' commands are told from srma's own by their `limit` on output."""

    def recorded(*arguments: Any, **keywords: Any) -> Any:
        start = time.monotonic()
        try:
            return run(*arguments, **keywords)
        finally:
            if keywords.get("limit") in limits:
                spans.append((start, time.monotonic()))

    return recorded


def _call_api(command: str, *flags: str) -> None:
    from harness.api import Request, Settings, run_batch, solve_issue

    values = {flag[2:].replace("-", "_"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
    output = Path(values.pop("output"))
    if command == "batch":
        run_batch(values.pop("dataset"), output, Settings.load(**values))
    else:
        request = Request(values.pop("issue"), Path(values.pop("repo")), output=output)
        sys.exit(solve_issue(request, Settings.load(**values)).exit_code)


def main() -> None:
    from agents.loop.tools import OUTPUT_LIMIT
    from agents.roles.examiner import MAX_OUTPUT_BYTES
    from gating.suite.runners.python import PythonRunner
    from harness import cli
    from harness.sandboxes.docker import DockerSandbox

    file, interface, *sys.argv[1:] = sys.argv[1:]
    spans: dict[str, list[Span]] = {"tests": [], "commands": []}
    PythonRunner.run = _recording(PythonRunner.run, spans["tests"], (None,))
    DockerSandbox.run = _recording(DockerSandbox.run, spans["commands"], (OUTPUT_LIMIT, MAX_OUTPUT_BYTES))
    atexit.register(lambda: Path(file).write_text(json.dumps(spans), encoding="utf-8"))
    if interface == "api":
        _call_api(*sys.argv[1:])
    else:
        cli.main()


if __name__ == "__main__":
    main()
