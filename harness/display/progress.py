"""The display of many instances: how far along, how it is going, and what it costs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from agents.events import AnyEvent, Waiting
from evaluation.formatting import words
from gating.common.progress import watching
from harness.display.console import is_watched, say
from harness.display.heartbeat import heartbeat
from harness.display.tally import Tally

SECONDS_BETWEEN_WAITS = 30
"""A rate limit makes every agent wait at once, so waits are reported at most this often."""


class Progress:
    """Keeps the tally that a live display draws. Any thread may call it."""

    def __init__(self, title: str, tally: Tally) -> None:
        self.title, self.tally = title, tally

    def advance(self, outcome: str) -> None:
        """One more instance is done."""
        self.tally.count(outcome)

    def note(self, text: str) -> None:
        """Say something that stays on the screen."""
        say(text)

    def sink(self, event: AnyEvent) -> None:
        """Tallies spend and waits."""
        self.tally.note(event)


class _PlainProgress(Progress):
    def __init__(self, title: str, tally: Tally) -> None:
        super().__init__(title, tally)
        self._wait_told_at = 0.0
        self._speaking = threading.Lock()

    def advance(self, outcome: str) -> None:
        with self._speaking:
            super().advance(outcome)
            say(self.status(words(outcome)))

    def status(self, news: str = "") -> str:
        tally = self.tally
        news = news or tally.longest_job or "working"
        details = "; ".join(filter(None, [tally.totals, tally.timing]))
        return f"{self.title} {tally.done}/{tally.total}: {news} ({details})"

    def sink(self, event: AnyEvent) -> None:
        super().sink(event)
        if isinstance(event, Waiting):
            with self._speaking:
                if event.at - self._wait_told_at >= SECONDS_BETWEEN_WAITS and (wait := self.tally.wait):
                    self._wait_told_at = event.at
                    say(f"{self.title}: {wait}")


@contextmanager
def progress_display(title: str, total: int, jobs: int = 1) -> Iterator[Progress]:
    """Writes to stderr: a bar on a terminal, and a line for each instance anywhere else.

    It shows the test runs of threads that are started with a copy of the block's context.
    """
    with watching() as running:
        if is_watched():
            from harness.display.live import live_tally

            progress = Progress(title, Tally(total, jobs, running=running))
            with live_tally(title, progress.tally):
                yield progress
        else:
            plain = _PlainProgress(title, Tally(total, jobs, running=running))
            with heartbeat(plain.status):
                yield plain
