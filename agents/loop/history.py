"""The messages that a model is sent: an opening that never changes, then turns, shortened when they grow too long."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.model.messages import Message

CAPACITY = 400_000
"""Characters of turns, which is about 100,000 tokens."""

LEAST_CAPACITY = 8_000
"""The capacity never falls below this, so an error mistaken for a full context does not erase the last turns."""


@dataclass(frozen=True)
class Turn:
    """What the model said, and the answer to each of its calls, or one reminder if it made none."""

    said: Message
    answers: tuple[Message, ...]

    @property
    def size(self) -> int:
        return self.said.size + sum(answer.size for answer in self.answers)


def clip(text: str, limit: int, gap: str) -> str:
    """`text`, or its head and tail around `gap` if it is longer than `limit`."""
    half = limit // 2
    return text if len(text) <= limit + len(gap) + 2 else f"{text[:half]}\n{gap}\n{text[len(text) - half :]}".strip()


class History:
    """Providers cache the prefix that a request shares with the last, and any edit ends that prefix. So the turns
    only grow until they reach their capacity, and are then halved in one go. `gap` stands where text was cut.

    What the model said is never edited, and a call never loses its answer: a turn is kept or dropped as a whole.
    """

    def __init__(self, opening: Sequence[Message], gap: str, capacity: int = CAPACITY) -> None:
        self._opening, self._gap, self._capacity = tuple(opening), gap, capacity
        self._turns: list[Turn] = []
        self._size = 0

    @property
    def messages(self) -> list[Message]:
        return [*self._opening, *(message for turn in self._turns for message in (turn.said, *turn.answers))]

    def add(self, turn: Turn) -> None:
        self._turns.append(turn)
        self._size += turn.size
        if self._size > self._capacity:
            self._cut_to(self._capacity // 2)

    def shorten(self) -> bool:
        """Cut a history that was too long for the model, and lower the capacity. False if nothing can be cut."""
        before = self._size
        self._capacity = min(self._capacity, max(before * 3 // 4, LEAST_CAPACITY))
        self._cut_to(before * 3 // 8)
        return self._size < before

    def _cut_to(self, target: int) -> None:
        """Cut old answers first, then old turns, and last the middle of the newest answers."""
        for index in range(len(self._turns) - 1):
            if self._size > target:
                self._clip_answers(index, 0)
        while self._size > target and len(self._turns) > 1:
            self._size -= self._turns.pop(0).size
        if self._size > target:
            self._clip_answers(0, target // len(self._turns[0].answers))

    def _clip_answers(self, index: int, limit: int) -> None:
        turn = self._turns[index]
        answers = tuple(replace(answer, content=clip(answer.content, limit, self._gap)) for answer in turn.answers)
        self._turns[index] = Turn(turn.said, answers)
        self._size += self._turns[index].size - turn.size
