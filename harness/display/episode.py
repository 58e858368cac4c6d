"""The display of one episode: its decisions as they happen, and what each agent is doing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents.event_log import Sink
from agents.events import AnyEvent, Replied, Waiting
from harness.display.activity import Activity
from harness.display.console import is_watched, say
from harness.display.decisions import DecisionFormatter, Line

LONGEST_SILENCE = 30
"""Seconds between status lines in a plain log. Every step would be too many lines, and none would look like a hang."""


@contextmanager
def episode_display() -> Iterator[Sink]:
    """Writes to stderr: live on a terminal, and as plain lines anywhere else."""
    if is_watched():
        from harness.display.live import LiveEpisode

        with LiveEpisode() as display:
            yield display.sink
    else:
        yield _PlainEpisode().sink


class _PlainEpisode:
    def __init__(self) -> None:
        self._formatter, self._activity = DecisionFormatter(), Activity()
        self._began, self._spoke_at = time.time(), 0.0

    def sink(self, event: AnyEvent) -> None:
        self._activity.note(event)
        if lines := self._formatter.lines_for(event) or self._status_lines(event):
            self._spoke_at = event.at
            say("\n".join(map(str, lines)))

    def _status_lines(self, event: AnyEvent) -> list[Line]:
        if event.at < self._began:  # It is from before a resume.
            return []
        if isinstance(event, Waiting):
            return [Line("Waiting", f"{event.agent}: {self._activity.steps[event.agent]}")]
        if isinstance(event, Replied) and event.at - self._spoke_at >= LONGEST_SILENCE:
            steps = [Line("", f"{agent}: {step}") for agent, step in self._activity.steps.items()]
            return [Line("Working", str(self._activity)), *steps]
        return []
