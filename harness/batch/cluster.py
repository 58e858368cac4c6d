"""Runs a batch on a Ray cluster: one BatchRunner on each node, all served by the driver's Dispatcher.

Ray lets a driver call an actor, but not the reverse. So a node queues its calls to the dispatcher, and a thread of the
driver fetches the calls, makes them and sends the answers. The node waits for each answer, as it would for a local
call. Budgets therefore stay exact, no shared file system is needed, and a lost node can write nothing.
"""

import itertools
import logging
import queue
import shutil
import signal
import socket
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from importlib import metadata
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from agents.model.litellm_loader import preload
from agents.stop import Stop
from evaluation.datasets.load import grader_of
from evaluation.files import Record
from evaluation.grading.evaluator import Evaluator
from evaluation.grading.grades import Grade, log_folder
from evaluation.predictions import Prediction
from gating.common.errors import UserError
from harness.batch.dispatcher import Dispatcher
from harness.batch.runner import BatchRunner, check_machine, jobs_for
from harness.portable_settings import PortableSettings
from harness.sandboxes.cleanup import labels_for
from harness.settings import Settings

STARTS = 3
"""How many times a node's worker process is started, if it keeps dying."""

WIND_UP_SECONDS = 15
_POLL_SECONDS = 0.5
_MOST_NODES = 1024

Call = tuple[int, str, tuple[Any, ...]]
Answer = tuple[int, Any]


def work_on_cluster(dispatcher: Dispatcher, run: Path, settings: Settings, rows: Mapping[str, Record]) -> None:
    """Return when the run is over. Nodes may come and go meanwhile. Raises UserError if not one of them can work.

    Given `rows` that swebench grades, each node grades its own predictions. Other graders need the driver's files.
    """
    if not dispatcher.is_open():
        return
    portable = PortableSettings.pack(settings)
    with _connected(str(settings.batch.ray)), ThreadPoolExecutor(_MOST_NODES, "node") as threads:
        nodes = _NodePool(dispatcher, run, portable, rows if grader_of(rows) == "swebench" else {}, threads)
        try:
            nodes.supervise()
        except BaseException:
            dispatcher.halt(Stop.INTERRUPTED)
            raise
        finally:
            nodes.shut_down()


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if not find_spec("ray"):
        raise UserError("--ray needs Ray. Install srma with its extra, as srma[ray], on every node.")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        _check_port(address)
        import ray

        if is_ours := not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"No Ray cluster answers at {address} ({reason}). Start one with `ray start --head`.") from None
    if signal.getsignal(signal.SIGTERM) != on_sigterm:  # Ray's own handler would exit without winding up.
        signal.signal(signal.SIGTERM, on_sigterm)
    try:
        yield
    finally:
        if is_ours:
            ray.shutdown()


def _check_port(address: str) -> None:
    """Raise OSError if nothing listens at `address`. Ray itself would keep trying a wrong address for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port:
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()


class _NodePool:
    """The driver's side: an actor on each node that has a CPU, and a thread that serves it."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        run: Path,
        portable: PortableSettings,
        rows: Mapping[str, Record],
        threads: ThreadPoolExecutor,
    ) -> None:
        self._dispatcher, self._run, self._portable, self._threads = dispatcher, run, portable, threads
        self._rows = rows
        self._actors: dict[str, Any] = {}
        self._serving: dict[str, Future[None]] = {}
        self._starts: Counter[str] = Counter()
        self._has_worked = False
        self._trouble = "it has no node with a CPU"

    def supervise(self) -> None:
        while self._dispatcher.is_open():
            self._start_actors()
            if not self._serving and not self._has_worked:
                raise UserError(f"The Ray cluster cannot run this batch: {self._trouble}")
            if not self._serving:
                self._dispatcher.halt(Stop.INTERRUPTED, f"No Ray node is left: {self._trouble}")
            wait(self._serving.values(), _POLL_SECONDS)
            for node_id in [node_id for node_id, serving in self._serving.items() if serving.done()]:
                self._serving.pop(node_id).result()
        while self._rows and not self._dispatcher.budget.cancellation():  # The last predictions are being graded.
            if not wait(self._serving.values(), _POLL_SECONDS).not_done:
                break

    def shut_down(self) -> None:
        """Give the nodes WIND_UP_SECONDS to send their results and remove their images, then kill their actors."""
        import ray

        try:
            wait(self._serving.values(), WIND_UP_SECONDS)
        finally:
            for actor in self._actors.values():
                ray.kill(actor)

    def _start_actors(self) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        for node in ray.nodes():  # type: ignore[no-untyped-call]
            node_id = node["NodeID"]
            is_free = node_id not in self._serving and self._starts[node_id] < STARTS
            if is_free and node["Alive"] and node["Resources"].get("CPU"):
                name = f"{node['NodeManagerHostname']} ({node_id[:8]})"
                there = NodeAffinitySchedulingStrategy(node_id, soft=False)
                self._starts[node_id] += 1
                self._actors[node_id] = ray.remote(_Node).options(num_cpus=0, scheduling_strategy=there).remote()
                self._dispatcher.add_machine(name, self._portable.settings.batch.jobs or int(node["Resources"]["CPU"]))
                self._serving[node_id] = self._threads.submit(self._serve, node_id, name)

    def _serve(self, node_id: str, name: str) -> None:
        import ray
        from ray.exceptions import RayError

        actor = self._actors[node_id]
        try:
            version = metadata.version("srma")
            jobs = ray.get(actor.begin.remote(name, self._run.absolute(), self._portable, self._rows, version))
            self._dispatcher.add_machine(name, jobs)
            self._has_worked = True
            answers: list[Answer] = []
            while (calls := ray.get(actor.exchange.remote(answers))) is not None:
                answers = [(number, self._make(method, arguments)) for number, method, arguments in calls]
        except RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, UserError):
                self._starts[node_id] = STARTS
            self._trouble = f"{name}: {cause}" if cause else f"{name} was lost."
            self._dispatcher.note(self._trouble)
            ray.kill(actor)
        finally:
            self._dispatcher.remove_machine(name, f"{name} was lost.")

    def _make(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            return attrgetter(method)(self._dispatcher)(*arguments)
        except Exception as error:
            return _Raised(error)


class _Node:
    """The Ray actor. Its BatchRunner has its own thread, so that the driver can fetch calls while it works."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._pending: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()
        self._folder = tempfile.TemporaryDirectory(prefix="srma-")
        self._resources = ExitStack()

    def begin(self, name: str, run: Path, portable: PortableSettings, rows: Mapping[str, Record], version: str) -> int:
        """Start work, and return how many instances run here at once. Raises UserError if this node is unfit."""
        if metadata.version("srma") != version:
            raise UserError(f"It has srma {metadata.version('srma')}. Install {version}, as on the driver.")
        preload()
        settings = portable.unpack(Path(self._folder.name))
        check_machine(settings)
        dispatcher, grader = cast(Dispatcher, _Remote(self._call)), None
        if rows:
            grader = _NodeGrader(rows, Path(self._folder.name), jobs_for(settings), dispatcher)
            self._resources.enter_context(grader)
        machine = BatchRunner(name, dispatcher, run, settings, grader)
        self._working = ThreadPoolExecutor(1, "machine").submit(machine.work)
        return jobs_for(settings)

    def exchange(self, answers: list[Answer]) -> list[Call] | None:
        """Take the driver's answers, and return the calls queued since. Returns None once the runner has finished."""
        for number, answer in answers:
            self._pending.pop(number).set_result(answer)
        try:
            return [self._calls.get(timeout=_POLL_SECONDS), *(self._calls.get() for _ in range(self._calls.qsize()))]
        except queue.Empty:
            if not self._working.done():
                return []
        self._resources.close()
        self._folder.cleanup()
        self._working.result()
        return None

    def _call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        number = next(self._numbers)
        answer = self._pending[number] = Future()
        self._calls.put((number, method, arguments))
        if isinstance(outcome := answer.result(), _Raised):
            raise outcome.error
        return outcome


class _NodeGrader(Evaluator):
    """Grades on the node that has the image, and sends the grade and its logs to the driver."""

    def __init__(self, rows: Mapping[str, Record], folder: Path, jobs: int, dispatcher: Dispatcher) -> None:
        super().__init__(rows, folder, jobs, labels=labels_for)
        self._dispatcher = dispatcher

    def grade(self, prediction: Prediction) -> Grade:
        grade, logs = super().grade(prediction), log_folder(self._folder, prediction)
        self._dispatcher.store_grade(prediction, {file.name: file.read_bytes() for file in logs.glob("*.*")})
        shutil.rmtree(logs, ignore_errors=True)
        return grade


class _Remote:
    """Stands in for an object on the driver: `remote.budget.check()` becomes `call("budget.check", ())`."""

    def __init__(self, call: Callable[[str, tuple[Any, ...]], Any], *path: str) -> None:
        self._call, self._path = call, path

    def __getattr__(self, name: str) -> "_Remote":
        return _Remote(self._call, *self._path, name)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(".".join(self._path), arguments)


class _Raised:
    """Wraps an exception that a call raised. Some calls, such as `Budget.cancellation`, return one as their value."""

    def __init__(self, error: Exception) -> None:
        self.error = error
