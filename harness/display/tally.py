"""The live state of a batch."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

from agents.events import AnyEvent, Replied, Waiting
from agents.model.messages import Usage
from evaluation.formatting import duration, words
from gating.common.progress import Job
from harness.display.activity import describe_job, describe_spend, describe_wait

INSTANT = 2
"""An instance that is done within this many seconds of the start was done before, and says nothing about the pace."""
LEAST_SAMPLE = 3


class Tally:
    """Totals over many instances, `jobs` at a time, in memory that does not grow with them. Thread-safe."""

    def __init__(
        self, total: int, jobs: int = 1, clock: Callable[[], float] = time.monotonic, running: Sequence[Job] = ()
    ) -> None:
        self.total, self.jobs, self.done = total, jobs, 0
        self._running = running
        self._clock, self._began = clock, clock()
        self._worked_on = 0
        self._outcomes: Counter[str] = Counter()
        self._usage = Usage()
        self._wait = (self._began, "")
        self._lock = threading.Lock()

    def count(self, outcome: str) -> None:
        with self._lock:
            self.done += 1
            self._worked_on += outcome != "failed" and self._clock() - self._began > INSTANT
            self._outcomes[outcome] += 1

    def note(self, event: AnyEvent) -> None:
        with self._lock:
            if isinstance(event, Replied):
                self._usage += event.reply.usage
            elif isinstance(event, Waiting):
                self._wait = max(self._wait, (self._clock() + event.seconds, event.reason))

    @property
    def seconds_left(self) -> float | None:
        """None until as many instances are done as run at once, because the first to finish are the quick ones.

        Running instances count as half done. At the end, the other slots stand empty for about one instance's time.
        """
        left = self.total - self.done
        if left <= 0 or self._worked_on < max(self.jobs, LEAST_SAMPLE):
            return None
        under_way = (min(self.jobs, left) - 1) / 2
        seconds_each = (self._clock() - self._began) / (self._worked_on + under_way)
        return seconds_each * (left - under_way + self.jobs - 1)

    @property
    def timing(self) -> str:
        elapsed, left = duration(self._clock() - self._began), self.seconds_left
        if left is None:
            return elapsed
        return f"{elapsed}, about {duration(left if left < 60 else 60 * round(left / 60)).removesuffix(' 00s')} left"

    @property
    def totals(self) -> str:
        """The outcomes and the spend so far. Empty until there is either."""
        with self._lock:
            outcomes = ", ".join(f"{count} {words(outcome)}" for outcome, count in self._outcomes.most_common())
        return "; ".join(filter(None, [outcomes, describe_spend(self._usage) if self._usage.calls else ""]))

    @property
    def longest_job(self) -> str:
        """The install or test run that has been going on for longest, if there is one."""
        return next((describe_job(job) for job in list(self._running)), "")

    @property
    def wait(self) -> str:
        """The longest wait on the provider that is still running, if there is one."""
        until, reason = self._wait
        left = until - self._clock()
        return describe_wait(left, reason) if left > 0 else ""
