"""One machine's share of a batch: fetching images ahead of need, and running a few episodes at a time."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

import psutil

from agents.budget import POLL_SECONDS, Budget
from agents.event_log import EventLog
from agents.events import Finished
from agents.stop import Stop, Stopped
from agents.task import Result, Task
from evaluation.datasets.load import Instance
from gating.common.errors import UserError
from gating.workspace.sandbox import OpenSandbox, SandboxError
from harness.batch.dispatcher import Dispatcher
from harness.batch.grader import Grader
from harness.options.batch import MOST_DEFAULT_JOBS
from harness.run_episode import check_settings, run_task
from harness.sandboxes.cleanup import remove_orphans
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.image_cache import DiskFull, ImageCache
from harness.sandboxes.images import docker_client
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings

AHEAD = 2
"""Instances whose images are fetched while they wait for their turn."""

MEMORY_PER_WORKER = 2 * 2**30


def check_machine(settings: Settings) -> None:
    """Raise UserError unless episodes can run here."""
    if settings.sandboxes.sandbox == "docker":
        docker_client()
    check_settings(settings)


def jobs_for(settings: Settings) -> int:
    """Episodes mostly wait for the model, but their tests come in bursts: give each a core, and its workers memory."""
    fit = min(os.cpu_count() or 1, psutil.virtual_memory().total // memory_per_job(settings), MOST_DEFAULT_JOBS)
    return settings.batch.jobs or max(1, fit)


def memory_per_job(settings: Settings) -> int:
    return MEMORY_PER_WORKER * (settings.episode.workers if settings.episode.mode == "bilevel" else 1)


class BatchRunner:
    """Works for `dispatcher`, which may be on another machine, under the `name` by which it is enrolled there.

    `run` is the run folder's path on the dispatcher's machine, and only names the run.
    """

    def __init__(
        self, name: str, dispatcher: Dispatcher, run: Path, settings: Settings, grader: Grader | None = None
    ) -> None:
        self._name, self._dispatcher, self._settings, self._grader = name, dispatcher, settings, grader
        self._jobs = jobs_for(settings)
        self._images = None
        if settings.sandboxes.sandbox == "docker":
            self._images = ImageCache(run, settings.sandboxes, settings.batch.disk_budget)

    def work(self) -> None:
        """Return when the run is over. On any exception, Ctrl-C included, the run is halted and wound up first."""
        if self._images:
            remove_orphans()
        with self._images or nullcontext(), ThreadPoolExecutor(self._jobs, "instance") as pool:
            try:
                self._feed(pool)
            except BaseException:
                self._dispatcher.halt(Stop.INTERRUPTED)
                if self._grader:
                    self._grader.abort()
                raise

    def _feed(self, pool: ThreadPoolExecutor) -> None:
        begun: set[Future[None]] = set()
        never: Future[None] = Future()  # Makes `wait` wait even when nothing has begun.
        while begun or self._dispatcher.is_open():
            if len(begun) < self._jobs + AHEAD and (instance := self._dispatcher.take(self._name)):
                if image := self._hold_image(instance):
                    begun.add(pool.submit(self._run, instance, image))
                continue
            for done in wait([*begun, never], POLL_SECONDS, FIRST_COMPLETED).done:
                begun.remove(done)
                done.result()

    def _hold_image(self, instance: Instance) -> ExitStack | None:
        """What to close when the instance is over, or None if it cannot run now. No instance's clock runs yet."""
        held = ExitStack()
        try:
            if self._images:
                held.enter_context(self._images.holding(instance.image, self._dispatcher.budget.check))
        except DiskFull as error:
            self._dispatcher.wind_down(str(error))
            self._dispatcher.give_back(instance.id)
        except Stopped:
            self._dispatcher.give_back(instance.id)
        except (UserError, SandboxError, OSError) as error:
            self._dispatcher.finish(instance.id, Result("no_patch", Stop.SANDBOX_ERROR, str(error)))
        else:
            return held
        return None

    def _run(self, instance: Instance, image: ExitStack) -> None:
        with image:
            if self._dispatcher.stopped():
                self._dispatcher.give_back(instance.id)
                return
            result = self._attempt(instance)
            if self._dispatcher.finish(instance.id, result) and self._grader:
                self._grader.grade(instance.id, result)

    def _attempt(self, instance: Instance) -> Result:
        budget = Budget(self._settings.limits, self._dispatcher.budget)
        try:
            log = EventLog([partial(self._dispatcher.store, instance.id)], self._dispatcher.events(instance.id))
            for finished in log.recorded(Finished):
                if finished.result.stop.is_final:  # A kill came between the last event and the result's file.
                    return finished.result
            return run_task(Task(instance.issue), self._opener(instance), self._settings, log, budget)
        except UserError as error:
            return Result("no_patch", Stop.SANDBOX_ERROR, str(error))
        except Exception as error:  # One odd instance must not end the others, nor pass for finished.
            return Result("no_patch", Stop.INTERNAL_ERROR, repr(error))

    def _opener(self, instance: Instance) -> OpenSandbox:
        if self._settings.sandboxes.sandbox == "local":
            return partial(LocalSandbox, Path(instance.image))
        return partial(DockerSandbox, instance.image, self._settings.sandboxes)
