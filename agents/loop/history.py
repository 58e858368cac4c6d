"""The messages that a model is sent: an opening that never changes, then turns, shortened when they grow too long."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.model.messages import Message

CAPACITY = 400_000
"""Characters of turns, which is about 100,000 tokens."""


@dataclass(frozen=True)
class Turn:
    """What the model said, and the answer to each of its calls, or one reminder if it made none."""

    said: Message
    answers: tuple[Message, ...]

    @property
    def size(self) -> int:
        calls = sum(len(call.arguments) for call in self.said.calls)
        reasoning = len(self.said.extra.get("reasoning_content") or "")
        return len(self.said.content) + calls + reasoning + sum(len(answer.content) for answer in self.answers)


def clip(text: str, limit: int, gap: str) -> str:
    """`text`, or its head and tail around `gap` if it is longer than `limit`."""
    half = limit // 2
    return text if len(text) <= limit + len(gap) + 2 else f"{text[:half]}\n{gap}\n{text[len(text) - half :]}".strip()


class History:
    """Providers cache the prefix that a request shares with the last, and any edit ends that prefix. So the turns
    only grow until they reach their capacity, and are then halved in one go. `gap` stands where text was cut.

    What the model said is never edited, and a call never loses its answer: a turn stays or goes whole.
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
            self._halve()

    def shorten(self) -> bool:
        """The model found this too long: cut it down, and stay well below it from now on. False if nothing can go."""
        before = self._size
        self._capacity = before * 3 // 4
        self._halve()
        return self._size < before

    def _halve(self) -> None:
        """Give up what is least missed first: old answers, then old turns, then the middle of the newest answers."""
        target = self._capacity // 2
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
