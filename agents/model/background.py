"""Runs a blocking call on another thread, so that its caller can give it up.

A thread that is blocked on a socket cannot be interrupted, so the caller watches the budget while another thread
sends the request. `ThreadPoolExecutor` joins its threads at exit, so a silent provider would keep srma from exiting.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonPool:
    """As many daemon threads as there have been calls at once, each kept for the next call."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="model-request", daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            self._do(*self._jobs.get())

    def _do(self, job: Callable[[], T], future: Future[T]) -> None:
        try:
            try:
                outcome = job()
            finally:
                self._idle.release()  # Before the caller wakes, so that its next job finds this thread free.
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(outcome)
