"""Between a model's calls and the tools: a call is either run, or answered with what was wrong with it."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from pydantic import ValidationError

from agents.loop.tools import Done, Tool
from agents.model.messages import Reply, ToolCall
from prompts import Prompts

R = TypeVar("R")

MOST_CALLS = 8
"""In one reply."""


class Toolbox(Generic[R]):
    def __init__(self, tools: Sequence[Tool[R]], prompts: Prompts) -> None:
        self._tools, self._prompts = {tool.name: tool for tool in tools}, prompts
        self.specs = [tool.spec() for tool in tools]

    def outcomes(self, reply: Reply) -> Iterator[tuple[ToolCall | None, str | Done[R]]]:
        """Each call with its outcome, run only when it is asked for. A reply without calls has one: a reminder."""
        if not reply.message.calls:
            yield None, self._prompts.render("loop/no_action", tools=list(self._tools), cut_off=reply.cut_off)
        for position, call in enumerate(reply.message.calls, start=1):
            if position > MOST_CALLS:
                yield call, self._prompts.render("loop/too_many_calls", most=MOST_CALLS)
            elif reply.cut_off and position == len(reply.message.calls):
                yield call, self._prompts.render("loop/cut_off")  # Even if it parses: half a command can do harm.
            else:
                yield call, self._use(call)

    def _use(self, call: ToolCall) -> str | Done[R]:
        tool = self._tools.get(call.name)
        if tool is None:
            return self._prompts.render("loop/unknown_tool", name=call.name, tools=list(self._tools))
        try:
            arguments = tool.arguments.model_validate_json(call.arguments.strip() or "{}")
        except ValidationError as error:
            return self._prompts.render("loop/bad_arguments", name=call.name, faults=error.errors())
        return tool.use(arguments)
