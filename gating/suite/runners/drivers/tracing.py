"""Records which of the repository's functions each test executes."""

import base64
import cProfile
import os
import sys
import threading
import zlib
from typing import Any

MONITORING_TOOL = 4
"""An id that `sys.monitoring` does not reserve for debuggers, coverage or profilers."""


class Tracer:
    """Uses `sys.monitoring` on Python 3.12 and later, and before that the profiler, which leaves coverage alone."""

    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._started = set()  # type: set[tuple[str, int]]
        self._numbers = {}  # type: dict[tuple[str, int], int | None]
        self._count = 0
        self._monitoring = getattr(sys, "monitoring", None)  # type: Any
        if self._monitoring:
            self._monitoring.use_tool_id(MONITORING_TOOL, "srma")
            self._monitoring.register_callback(MONITORING_TOOL, self._monitoring.events.PY_START, self._on_start)
            self._monitoring.set_events(MONITORING_TOOL, self._monitoring.events.PY_START)
        else:
            self._profiler = cProfile.Profile()  # type: Any
            self._profiler.enable(subcalls=False, builtins=False)
            threading.setprofile(self._on_thread_event)

    def take(self) -> "dict[str, Any]":
        """What was executed since the last call.

        Functions are numbered as they first appear, and `functions` has the path and first line of the new ones.
        `executed` is a compressed bit set of those numbers.
        """
        if not self._monitoring:
            self._profiler.disable()
        started, self._started = self._started, set()
        if not self._monitoring:
            started.update((entry.code.co_filename, entry.code.co_firstlineno) for entry in self._profiler.getstats())
        new = []  # type: list[tuple[str, int]]
        numbers = [self._number(function, new) for function in list(started)]
        bits = bytearray(self._count // 8 + 1)
        for number in numbers:
            if number is not None:
                bits[number // 8] |= 1 << number % 8
        trace = {"functions": new, "executed": base64.b64encode(zlib.compress(bytes(bits), 1)).decode()}
        if self._monitoring:
            self._monitoring.restart_events()
        else:
            self._profiler.clear()
            self._profiler.enable(subcalls=False, builtins=False)
        return trace

    def _number(self, function: "tuple[str, int]", new: "list[tuple[str, int]]") -> "int | None":
        if function not in self._numbers:
            path = os.path.abspath(function[0])
            self._numbers[function] = None
            if path.startswith(self._root) and "site-packages" not in path:
                self._numbers[function], self._count = self._count, self._count + 1
                new.append((path[len(self._root) :], function[1]))
        return self._numbers[function]

    def _on_start(self, code: Any, _: int) -> Any:
        self._started.add((code.co_filename, code.co_firstlineno))
        return self._monitoring.DISABLE

    def _on_thread_event(self, frame: Any, event: str, _: Any) -> None:
        if event == "call":
            self._started.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))
