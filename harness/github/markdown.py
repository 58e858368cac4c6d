"""Untrusted text, made inert for GitHub: it notifies no one, closes nothing and loads nothing."""

import re

from evaluation.formatting import escape_controls, fenced

_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_LONGEST_QUOTE = 10_000  # Two fit in a body of 65,536 characters, even with fences as long as themselves.


def break_references(text: str) -> str:
    """Break each mention and issue reference with an invisible character, and spell out what is not text.

    A code fence is not enough, because a title has none, and a squash merge reads the body as a plain commit message.
    """
    return _REFERENCE.sub(lambda found: found[0] + _WORD_JOINER, escape_controls(text))


def quote(text: str) -> str:
    """The start of `text`, defused and in a code block."""
    text = break_references(text)
    return fenced(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")
