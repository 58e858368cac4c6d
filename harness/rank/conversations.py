"""Keeps a ranking's conversations, so that a resume pays for no reply twice and its limits count what was spent."""

from collections.abc import Iterator
from pathlib import Path

from agents.event_log import EventLog, Sink
from agents.events import AnyEvent, Observed, Opened, Replied
from agents.model.messages import Usage
from evaluation.run_folder import Manifest, RunFolder

_KEPT = (Opened, Replied, Observed)


class Conversations:
    """Event logs in `folder`, each under a digest of everything that its conversations depend on."""

    def __init__(self, folder: Path) -> None:
        self._logs = RunFolder(folder, Manifest("rank", {}, {}))

    def log(self, digest: str, sink: Sink) -> EventLog:
        """A conversation that got no reply starts afresh: under a higher limit, its opening may be another."""
        stored = [event for event in self._logs.events(digest) if isinstance(event, _KEPT)]
        answered = {event.agent for event in stored if isinstance(event, Replied)}
        openings = {event.agent: event for event in stored if isinstance(event, Opened) and event.agent in answered}

        def store(event: AnyEvent) -> None:
            if isinstance(event, _KEPT):
                self._logs.store(digest, event)

        return EventLog([store, sink], [*openings.values(), *(e for e in stored if not isinstance(e, Opened))])

    def usages(self) -> Iterator[Usage]:
        """Every call that was paid for, also on inputs that have changed since."""
        for folder in self._logs.path.glob("instances/*"):
            yield from (event.reply.usage for event in self._logs.events(folder.name) if isinstance(event, Replied))
