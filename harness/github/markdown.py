"""Escapes untrusted text for GitHub, so that it notifies no one, closes no issue and loads nothing."""

import re

from evaluation.formatting import escape_controls, fenced

_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_LONGEST_QUOTE = 10_000  # Two fit in a body of 65,536 characters, even with fences as long as themselves.


def break_references(text: str) -> str:
    """Break each mention and issue reference with an invisible character, and escape control characters.

    A code block is not enough: a title cannot have one, and a squash merge reads the body as a plain commit message.
    """
    return _REFERENCE.sub(lambda found: found[0] + _WORD_JOINER, escape_controls(text))


def quote(text: str) -> str:
    """The start of `text` in a code block, with its references broken."""
    text = break_references(text)
    return fenced(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")
