"""Lays out a report for a terminal or as Markdown. Cell text is escaped, so it cannot change the layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.formatting import one_line

LONGEST_TEXT = 2000

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@]")

Cells = Sequence[str]


@dataclass(frozen=True)
class Section:
    """A table with `notes` under it, either of which may be empty. Without `columns`, rows are a label and a text."""

    title: str
    rows: Sequence[Cells] = ()
    columns: Cells = ()
    notes: Sequence[str] = ()


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        table = [list(map(_plain, row)) for row in (section.columns, *section.rows) if row]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        lines += [""] * bool(lines and section.notes) + list(map(_plain, section.notes))
        blocks.append("\n".join([_plain(section.title), *(f"  {line}".rstrip() for line in lines)]))
    return "\n\n".join(blocks)


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for number, section in enumerate(sections):
        blocks.append(f"{'##' if number else '#'} {_escaped(section.title)}")
        if section.rows:
            columns = section.columns or ("", "")
            table = (columns, ["---"] * len(columns), *section.rows)
            blocks.append("\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in table))
        blocks += map(_escaped, section.notes)
    return "\n\n".join(blocks)


def _plain(text: str) -> str:
    return one_line(text, LONGEST_TEXT)


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _plain(text))
