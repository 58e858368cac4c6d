"""The append-only event log of one episode."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from agents.events import AnyEvent, Event, Replied
from agents.model.messages import Usage

Sink = Callable[[AnyEvent], None]
Kind = TypeVar("Kind", bound=Event)


class EventLog:
    """Hands each event to `sinks`, one event at a time. `earlier` is what an interrupted attempt had logged."""

    def __init__(self, sinks: Iterable[Sink] = (), earlier: Sequence[AnyEvent] = ()) -> None:
        self._sinks = tuple(sinks)
        self._lock = threading.Lock()
        self.earlier = earlier

    def emit(self, event: AnyEvent) -> None:
        with self._lock:
            for sink in self._sinks:
                sink(event)

    def emit_once(self, event: AnyEvent) -> None:
        """Emit, unless the earlier attempt did: a resumed episode passes through the same decisions again."""
        if not any(old == event.model_copy(update={"at": old.at}) for old in self.recorded(type(event))):
            self.emit(event)

    def recorded(self, kind: type[Kind]) -> list[Kind]:
        """The earlier attempt's events of one kind, in order."""
        return [event for event in self.earlier if isinstance(event, kind)]

    def earlier_usages(self) -> list[Usage]:
        """What each of the earlier attempt's calls used."""
        return [replied.reply.usage for replied in self.recorded(Replied)]
