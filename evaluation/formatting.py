"""Formats figures and untrusted text for terminals, reports and pages."""

import json
import re
from collections.abc import Collection

from agents.model.messages import ToolCall, Usage

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_NAMED = 5


def escape_controls(text: str) -> str:
    """`text` with its control characters written as escapes, so that a terminal does not act on them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, longest: int = 300) -> str:
    """The start of `text` on one line, with controls escaped. The cost does not grow with the length of `text`."""
    line = escape_controls(" ".join(text[: 4 * longest].split()))
    return line if len(line) <= longest and len(text) <= 4 * longest else f"{line[: longest - 3]}..."


def headline(issue: str) -> str:
    """The first line, without the marks of a Markdown heading."""
    return one_line(re.sub(r"^#+ ", "", issue.lstrip().partition("\n")[0]), 160)


def fenced(text: str, language: str = "text") -> str:
    """`text` in a Markdown code block that nothing inside it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def cost_of(usage: Usage) -> str:
    """The cost in dollars, marked if the provider did not report the tokens of every call."""
    return dollars(usage.cost) + (" (estimated)" if usage.estimated_calls and usage.cost else "")


def dollars(cost: float | None) -> str:
    """A cost in dollars. An unknown or tiny cost is never shown as $0.00."""
    if cost is None:
        return "unknown"
    return "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def name_some(names: Collection[str]) -> str:
    """A list that fits in a one-line message, such as `a, b, c, d, e and 3 more`."""
    first = ", ".join(sorted(names)[:_MOST_NAMED])
    return first if len(names) <= _MOST_NAMED else f"{first} and {len(names) - _MOST_NAMED} more"


def words(name: str) -> str:
    """`zero_risk` as `zero risk`."""
    return name.replace("_", " ")


def short_test_name(test: str) -> str:
    """A test's id without its check, file and class. Parameters, which can hold anything, stay."""
    path, bracket, parameters = test.partition("[")
    return path.rpartition("::")[2] + bracket + parameters


def arguments_of(call: ToolCall) -> dict[str, str]:
    """Each argument of a tool call as text. Arguments that are not a JSON object come back whole, as `arguments`."""
    try:
        arguments = json.loads(call.arguments).items()
        return {name: v if isinstance(v, str) else json.dumps(v, indent=2, ensure_ascii=False) for name, v in arguments}
    except (ValueError, AttributeError, RecursionError):
        return {"arguments": call.arguments}
