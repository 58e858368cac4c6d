"""One conversation's part of the event log: what an interrupted attempt recorded, and where to write what is new."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from agents.event_log import EventLog
from agents.events import AnyEvent, Closed, Observed, Opened, Replied, Waiting
from agents.model.messages import Message, Reply, Usage
from agents.model.protocol import Listener
from agents.stop import Stop


class Transcript(Listener):
    """Hands back recorded replies and answers in their order. Nothing that was recorded is written again."""

    def __init__(self, agent: str, log: EventLog) -> None:
        self._agent, self._log = agent, log
        kinds = (Opened, Replied, Observed, Closed)
        earlier = [event for event in log.earlier if isinstance(event, kinds) and event.agent == agent]
        self._opening = next((event.messages for event in earlier if isinstance(event, Opened)), None)
        self._replies = deque(e.reply for e in earlier if isinstance(e, Replied) and not e.reply.discarded)
        self._answers = deque(event.message for event in earlier if isinstance(event, Observed))
        self.stop = earlier[-1].stop if earlier and isinstance(earlier[-1], Closed) else None
        """How the conversation ended, if that is the last thing on record."""

    def open(self, opening: Sequence[Message]) -> Sequence[Message]:
        """The opening to use: the recorded one if there is one, since the recorded replies answer that.

        Pictures are too large to record for each conversation, so they always come from `opening`.
        """
        if self._opening is None:
            self._opening = tuple(replace(message, images=()) for message in opening)
            self._write(Opened(agent=self._agent, messages=self._opening))
        images = {index: message.images for index, message in enumerate(opening)}
        return [replace(message, images=images.get(index, ())) for index, message in enumerate(self._opening)]

    def recorded_reply(self) -> Reply | None:
        return self._replies.popleft() if self._replies else None

    def recorded_answer(self) -> Message | None:
        return self._answers.popleft() if self._answers else None

    def replied(self, reply: Reply) -> None:
        self._write(Replied(agent=self._agent, reply=reply))

    def discarded(self, usage: Usage) -> None:
        self.replied(Reply(Message("assistant", ""), usage, discarded=True))

    def observed(self, message: Message) -> None:
        self._write(Observed(agent=self._agent, message=message))

    def waiting(self, seconds: float, reason: str) -> None:
        self._write(Waiting(agent=self._agent, seconds=seconds, reason=reason))

    def close(self, stop: Stop, detail: str = "") -> None:
        is_replaying = self._replies or self._answers  # An interrupted replay must not overwrite the real ending.
        if stop != self.stop and not is_replaying:
            self._write(Closed(agent=self._agent, stop=stop, detail=detail))

    def _write(self, event: AnyEvent) -> None:
        self.stop = None
        self._log.emit(event)
