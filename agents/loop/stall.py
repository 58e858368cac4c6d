"""Detects a conversation that makes no progress: it calls no tool, repeats itself, or has run out of steps."""

from collections import Counter, deque

from agents.budget import Budget
from agents.loop.history import Turn
from agents.stop import Stop, Stopped
from prompts import Prompts

MOST_IDLE_REPLIES = 4
REPEATS_TO_WARN = 3
REPEATS_TO_STOP = 6
_RECENT_TURNS = 12
_STEPS_TO_WRAP_UP = 5


class StallDetector:
    """Warns the model before it stops a conversation. Its state comes from the turns alone, so a replay restores it."""

    def __init__(self, budget: Budget, prompts: Prompts, max_steps: int) -> None:
        self._budget, self._max_steps = budget, max_steps
        self._wrap_up, self._repeating = prompts.render("loop/wrap_up"), prompts.render("loop/repeating")
        self._recent: deque[int] = deque(maxlen=_RECENT_TURNS)
        self._since_new_action: Counter[int] = Counter()
        self._steps = self._idle = self._repeats = 0
        self._was_told_to_wrap_up = False

    def notices(self) -> list[str]:
        """The warnings to append to the last tool result of the current turn.

        A message of its own would break the alternation of roles, and make some providers drop earlier reasoning.
        """
        notices = [self._repeating] if self._repeats >= REPEATS_TO_WARN else []
        if not self._was_told_to_wrap_up and self._is_near_the_end():
            notices.append(self._wrap_up)
        return notices

    def note(self, turn: Turn) -> None:
        self._steps += 1
        self._idle = 0 if turn.said.calls else self._idle + 1
        self._was_told_to_wrap_up |= turn.answers[-1].content.endswith(self._wrap_up)
        if turn.said.calls:
            self._count_repeats(turn)

    def check(self) -> None:
        """Raise Stopped unless the model should be asked again."""
        if self._idle >= MOST_IDLE_REPLIES:
            remedy = "A model without tool calls needs --actions text. One that is cut off needs more --reply-tokens"
            raise Stopped(Stop.NO_ACTION, f"The model took no action in {self._idle} replies in a row. {remedy}.")
        if self._repeats >= REPEATS_TO_STOP:
            raise Stopped(Stop.REPEATING, f"The model took the same action {self._repeats} times, despite a warning.")
        if self._max_steps and self._steps >= self._max_steps:
            raise Stopped(Stop.STEP_LIMIT, f"The conversation used all its {self._max_steps} steps.")

    def _is_near_the_end(self) -> bool:
        steps_left = self._max_steps - self._steps - 1
        margin = max(1, min(_STEPS_TO_WRAP_UP, self._max_steps // 4))
        return (self._max_steps > 0 and steps_left <= margin) or self._budget.is_nearly_spent

    def _count_repeats(self, turn: Turn) -> None:
        """A new action starts the count again: running the same test after each new edit is no repeat."""
        action = hash(tuple((call.name, call.arguments) for call in turn.said.calls))
        if action not in self._recent:
            self._since_new_action.clear()
        self._recent.append(action)
        self._since_new_action[action] += 1
        self._repeats = self._since_new_action[action]
