"""Keeps the user's private hint out of what is published. A quote can be found, but a paraphrase cannot.

A quote is a sentence of the hint, or several of its words in a row, in any case and with any punctuation between them.
A key or a password in the hint is a quote by itself.
"""

import re
from itertools import groupby
from pathlib import Path

from gating.common.errors import UserError

# The fewest words in a whole sentence, and in a part of one. Fewer are as likely to be a name, or the very code or
# docstring that the hint asks for.
_SHORTEST_IN_TEXT = 3, 5
_SHORTEST_IN_PATCH = 7, 9

_UNSPACED = (
    "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # In Thai, Lao, Japanese and Chinese, a character counts as a word.
)
_WORD = re.compile(rf"[{_UNSPACED}]|\w(?:[^\s{_UNSPACED}]*[^\W{_UNSPACED}])?")


def joined_hints(earlier: str, new: str) -> str:
    """A revision's hint adds to the earlier one, which stays private because earlier results may quote it."""
    return earlier if new in earlier else f"{earlier}\n{new}".strip()


def without_hint(text: str, hint: str) -> str:
    for secret in _credentials_in(hint):
        text = text.replace(secret, "…")
    words = list(_WORD.finditer(text))
    quoted = _quoted([word[0] for word in words], hint, *_SHORTEST_IN_TEXT)
    for is_quoted, group in groupby(reversed(range(len(words))), quoted.__contains__):
        if is_quoted:
            last, *_, first = group
            text = f"{text[: words[first].start()]}…{text[words[last].end() :]}"
    return text


def check_patch_has_no_hint(patch_file: Path, hint: str) -> None:
    lines = patch_file.read_text(encoding="utf-8", errors="replace").splitlines()
    added = "\n".join(line for line in lines if line.startswith("+"))
    has_secret = any(secret in added for secret in _credentials_in(hint))
    if has_secret or _quoted(_WORD.findall(added), hint, *_SHORTEST_IN_PATCH):
        raise UserError(
            "Nothing was pushed, as the patch quotes your hint. Revise the run, or push the patch yourself."
        )


def _credentials_in(hint: str) -> list[str]:
    if not hint:  # The detectors are slow to load.
        return []
    from harness.solve.credentials import credentials_in

    return credentials_in(hint)


def _quoted(words: list[str], hint: str, shortest_sentence: int, shortest_part: int) -> set[int]:
    """The places of those `words` that are in a quote of `hint`."""
    words, quotes = [word.casefold() for word in words], set()
    for sentence in re.split(r"(?<=[.!?;])\s+|[\n。！？；]", hint.casefold()):
        if len(own := _WORD.findall(sentence)) >= shortest_sentence:
            size = min(len(own), shortest_part)
            quotes |= {tuple(own[start : start + size]) for start in range(len(own) - size + 1)}
    return {
        place
        for size in set(map(len, quotes))
        for start in range(len(words) - size + 1)
        if tuple(words[start : start + size]) in quotes
        for place in range(start, start + size)
    }
