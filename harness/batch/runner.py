"""Runs one machine's share of a batch: pulls images in advance, and runs a few episodes at a time."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from agents.budget import POLL_SECONDS, Budget
from agents.event_log import EventLog
from agents.events import Finished
from agents.model.litellm_loader import load_litellm
from agents.stop import Stop, Stopped
from agents.task import Result, Task
from evaluation.datasets.instance import Instance
from evaluation.grading.evaluator import Evaluator
from gating.common.errors import UserError
from gating.workspace.sandbox import OpenSandbox, Sandbox, SandboxError
from harness.batch.dispatcher import Dispatcher
from harness.pictures import fetch_pictures
from harness.run_episode import check_settings, run_task
from harness.sandboxes.backend import HoldImage, backend_for
from harness.sandboxes.image_cache import DiskFull
from harness.sandboxes.images import UnfitImage
from harness.sandboxes.pull_limit import PullLimitReached
from harness.settings import Settings

AHEAD = 2
"""How many waiting instances have their images pulled in advance."""

MEMORY_PER_WORKER = 2 * 2**30


def check_machine(settings: Settings) -> None:
    """Raise UserError unless episodes can run here."""
    backend_for(settings.sandboxes).check()
    check_settings(settings)


def jobs_for(settings: Settings) -> int:
    """`--jobs`, or else as many episodes as get a core each and `memory_per_job` where the sandboxes run."""
    return settings.batch.jobs or backend_for(settings.sandboxes).default_jobs(memory_per_job(settings))


def memory_per_job(settings: Settings) -> int:
    return MEMORY_PER_WORKER * (settings.episode.workers if settings.episode.mode == "bilevel" else 1)


def _one_until_loaded(open_sandbox: OpenSandbox) -> OpenSandbox:
    """An episode's first call needs litellm and one sandbox. Starting its other sandboxes would slow that import."""
    opened = count()

    def open_in_turn() -> Sandbox:
        if next(opened):
            load_litellm()
        return open_sandbox()

    return open_in_turn


class BatchRunner:
    """Runs the instances that `dispatcher` hands to the machine `name`. The dispatcher may be on another machine.

    `run` is the run folder's path on the dispatcher's machine. Here it only identifies the run's pulled images.
    """

    def __init__(
        self, name: str, dispatcher: Dispatcher, run: Path, settings: Settings, evaluator: Evaluator | None = None
    ) -> None:
        self._name, self._dispatcher, self._settings, self._evaluator = name, dispatcher, settings, evaluator
        self._jobs, self._backend = jobs_for(settings), backend_for(settings.sandboxes)
        self._images = self._backend.images(run, settings.batch.disk_budget, dispatcher.note)

    def work(self) -> None:
        """Return when the run is over. On any exception, Ctrl-C included, the run is halted and wound up first."""
        with self._images as hold, ThreadPoolExecutor(self._jobs, "instance") as pool:
            try:
                self._feed(pool, hold)
            except BaseException:
                self._dispatcher.halt(Stop.INTERRUPTED)
                if self._evaluator:
                    self._evaluator.close()
                raise

    def _feed(self, pool: ThreadPoolExecutor, hold: HoldImage) -> None:
        begun: set[Future[None]] = set()
        never: Future[None] = Future()  # Makes `wait` wait even when nothing has begun.
        while begun or self._dispatcher.is_open():
            if len(begun) < self._jobs + AHEAD and (instance := self._dispatcher.take(self._name)):
                if image := self._hold_image(instance, hold):
                    begun.add(pool.submit(copy_context().run, self._run, instance, image))
                continue
            for done in wait([*begun, never], POLL_SECONDS, FIRST_COMPLETED).done:
                begun.remove(done)
                done.result()

    def _hold_image(self, instance: Instance, hold: HoldImage) -> ExitStack | None:
        """Pull and hold the instance's image. Returns the hold to close, or None if the instance cannot run now.

        The time that a pull takes does not count against the instance's time limit.
        """
        held = ExitStack()
        try:
            held.enter_context(hold(instance.image, self._dispatcher.budget.check))
        except (DiskFull, PullLimitReached) as error:
            self._dispatcher.wind_down(str(error))
            self._dispatcher.give_back(instance.id)
        except Stopped:
            self._dispatcher.give_back(instance.id)
        except UnfitImage as error:
            self._dispatcher.refuse(instance.id, str(error))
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
            try:
                result = self._attempt(instance)
            except UnfitImage as error:
                self._dispatcher.refuse(instance.id, str(error))
                return
            if (prediction := self._dispatcher.finish(instance.id, result)) and self._evaluator:
                self._evaluator.grade(prediction)  # Now, while the image is still held.

    def _attempt(self, instance: Instance) -> Result:
        limits = self._settings.limits
        seconds = min(filter(None, (limits.time_limit, instance.time_limit)), default=0)
        budget = Budget(replace(limits, time_limit=seconds), self._dispatcher.budget)
        try:
            log = EventLog([partial(self._dispatcher.store, instance.id)], self._dispatcher.events(instance.id))
            for finished in log.recorded(Finished):
                if finished.result.stop.is_final:  # A kill came between the last event and the result's file.
                    return finished.result
            images = fetch_pictures(instance.pictures, lambda text: self._dispatcher.note(f"{instance.id}: {text}"))
            task = Task(instance.issue, images=images)
            open_sandbox = _one_until_loaded(self._backend.opener_for(instance))
            return run_task(task, open_sandbox, self._settings, log, budget)
        except UnfitImage:
            raise
        except UserError as error:
            return Result("no_patch", Stop.SANDBOX_ERROR, str(error))
        except Exception as error:  # One instance's crash must not stop the others, or count as finished.
            return Result("no_patch", Stop.INTERNAL_ERROR, repr(error))
