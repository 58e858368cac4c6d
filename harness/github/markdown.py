"""Escapes untrusted text for GitHub, so that it notifies no one, closes no issue, links nowhere and loads nothing."""

import re

from evaluation.formatting import escape_controls

_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)", re.IGNORECASE)
_AUTOLINK = re.compile(r":(?=//)|\bwww(?=\.)", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<!`)(`[^`\n]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|^[-=](?! \w)", re.MULTILINE)
_WORD_JOINER = "\u2060"


def break_references(text: str) -> str:
    """Break each mention and issue reference with an invisible character, and escape control characters.

    A code span is not enough: a title cannot have one, and a squash merge reads the body as a plain commit message.
    """
    return _broken(_REFERENCE, escape_controls(text))


def prose(text: str) -> str:
    """`text` as Markdown that keeps its paragraphs, lists and `code spans`, and shows any other markup as it is."""
    lines = "\n".join(line.strip() for line in break_references(text).strip().split("\n"))
    parts = _CODE_SPAN.split(lines)
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", _broken(_AUTOLINK, part)) for part in parts[::2]]
    return "".join(parts)


def code(name: str) -> str:
    """`name` on one line, in a code span."""
    return "`" + " ".join(break_references(name).replace("`", "'").split()) + "`"


def name_in(span: str) -> str:
    """The name that `code` put in `span`."""
    return span.strip("`").replace(_WORD_JOINER, "")


def _broken(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[0] + _WORD_JOINER, text)
