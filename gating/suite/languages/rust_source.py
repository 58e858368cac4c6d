"""Finding the tests in a Rust source file: items that only tests compile, and doc comments with examples.

This splits a file into items by its brackets. A real parser would miss the items inside macros, and would have no
answer for a file that does not compile.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

_DEEPEST_ITEM = 12
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]|\\.?)*+(?:"|\Z)|'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'""",
    re.DOTALL,
)
_FOR_TESTS = re.compile(
    r"#\[\s*(?:(?:\w+::)*(?:rs)?test(?:_case)?\b|cfg\s*\(\s*(?:all\s*\((?:[^()]*,)?\s*)?test\s*[,)])"
)
_ATTRIBUTES = re.compile(r"(?:\s*#\s*\[(?:[^\[\]]|\[[^\[\]]*\])*+\])*+\s*")
_KIND = re.compile(
    r"(?:(?:pub(?:\s*\([^)]*\))?|default|async|unsafe|extern|const(?=\s+(?:fn|unsafe|async|extern)\b))\s+)*+"
    r"(?:(fn|mod|struct|enum|union|trait|type|const|static|use|macro_rules!)\s*(\w*))?"
)
_OUTER_DOCS = re.compile(r"///|/\*\*|#\s*\[(?:cfg_attr\b[^\]]*?)?\s*\bdoc\s*=")
_INNER_DOCS = re.compile(r"//!|/\*!|#!\s*\[(?:cfg_attr\b[^\]]*?)?\s*\bdoc\s*=")
_BLOCK_COMMENT = r"(/\*)|\*/"
_REST_OF_LINE = re.compile(r"(?:[ \t]*\r?\n)?")
_INCLUDED_DOCS = re.compile(r'(?:\bdoc(?:\s*=|_comment!)[^\]"]*?include_str|doctest)![^;\]]*?"([^"]*\.\w+)"')
_UNFENCED_EXAMPLE = re.compile(r"include_str!.*|^[ \t]*(?://[/!]|\*)(?: {5}| ?\t).*", re.MULTILINE)


class _Place(NamedTuple):
    """Names a part of a file in a way that holds across its versions. `path` has the enclosing items and the item."""

    kind: Literal["test", "docs", "end"]
    path: tuple[str, ...]


def with_tests_of(tests: str, code: str) -> str:
    """`code` with the tests of `tests`, another version of the file, in place of its own.

    Examples that only `code` has are kept, since a crate may refuse to build without its docs.
    """
    theirs = {place: tests[span] for place, span in _parts(tests).items()}
    ours = _parts(code)
    pieces, position = [], 0
    for place, span in sorted(ours.items(), key=lambda part: (part[1].start, part[1].stop)):
        text = theirs.get(place, "")
        if place.kind == "end":
            missing = (other for other in theirs if other.kind == "test" and other not in ours)
            text = "".join(theirs[other] for other in missing if other.path[:-1] == place.path)
        elif place.kind == "docs" and _examples(text) in ([], _examples(code[span])):
            continue
        if span.start >= position:
            pieces += [code[position : span.start], text]
            position = span.stop
    return "".join([*pieces, code[position:]])


def test_modules(source: str) -> set[str]:
    """The names of the file's own modules that only tests compile."""
    items = (place.path[0].split() for place in _parts(source) if place.kind == "test" and len(place.path) == 1)
    return {words[1] for words in items if words[0] == "mod"}


def included_docs(source: str) -> list[str]:
    """The paths of the files whose examples run as doctests of `source`, as it spells them."""
    return _INCLUDED_DOCS.findall(source)


def _examples(docs: str) -> list[str]:
    return re.split(r"```|~~~", docs)[1::2] + _UNFENCED_EXAMPLE.findall(docs)


def _parts(source: str) -> dict[_Place, slice]:
    return dict(_parts_between(source, _blanked(source), 0, len(source), (), is_a_list=False))


def _parts_between(
    source: str, bare: str, start: int, stop: int, path: tuple[str, ...], is_a_list: bool
) -> Iterator[tuple[_Place, slice]]:
    """`bare` is `source` without comments and literals. The fields of a struct or an enum are a list."""
    first_item = re.compile(r"(?:\s|#!\[[^\]]*\])*+").match(bare, start, stop)
    inner = _docs(_INNER_DOCS, source, bare, start, first_item.end() if first_item else start) or slice(start, start)
    yield _Place("docs", (*path, "")), inner
    position, seen = inner.stop, Counter[str]()
    while _has_code(bare, position, stop):
        attributes = _ATTRIBUTES.match(bare, position, stop)
        head = attributes.end() if attributes else position
        kind = _KIND.match(bare, head, stop)
        keyword = kind[1] if kind else None
        body, end = _extent(bare, head, stop, keyword in ("const", "static", "type", "use"), is_a_list)
        name = f"{keyword} {kind[2]}" if kind and keyword else " ".join(bare[head : body or end].split())
        seen[name] += 1
        item = (*path, f"{name} {seen[name]}")
        if not is_a_list and _FOR_TESTS.search(bare, position, head):
            yield _Place("test", item), slice(position, end)
        else:
            line = max(source.rfind("\n", position, head) + 1, position)
            yield _Place("docs", item), _docs(_OUTER_DOCS, source, bare, position, head) or slice(line, line)
            if body and keyword != "fn" and len(path) < _DEEPEST_ITEM:
                yield from _parts_between(source, bare, body + 1, end - 1, item, keyword in ("struct", "enum", "union"))
        position = end
    yield _Place("end", path), slice(position, position)


def _docs(opening: re.Pattern[str], source: str, bare: str, start: int, stop: int) -> slice | None:
    """From the first to the last of the comments and attributes between `start` and `stop` that have `opening`."""
    first, last, position = None, start, start
    while found := re.compile(r"//.*|/\*|#!?\s*\[").search(source, position, stop):
        if found[0].startswith("#"):
            position = _end_of_nested(r"(\[)|\]", bare, found.start())
        else:
            position = _end_of_nested(_BLOCK_COMMENT, source, found.start()) if found[0] == "/*" else found.end()
        position = min(max(position, found.end()), stop)
        if opening.match(source, found.start(), position):
            first = start + len(source[start : found.start()].rstrip(" \t")) if first is None else first
            last = rest.end() if (rest := _REST_OF_LINE.match(source, position, stop)) else position
    return None if first is None else slice(first, last)


def _has_code(bare: str, start: int, stop: int) -> bool:
    return bool(re.compile(r"\S").search(bare, start, stop))


def _extent(bare: str, start: int, stop: int, needs_semicolon: bool, is_a_list: bool) -> tuple[int | None, int]:
    """Where the braces of the item at `start` open, if it ends with them, and where the item ends."""
    depth, body, is_inner_attribute = 0, None, bare.startswith("#!", start)
    for mark in re.compile(r"[(\[{}\]);,]").finditer(bare, start, stop):
        if mark[0] == "{" and depth == 0:
            body = mark.start()
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth <= 0 and mark[0] == "}" and not needs_semicolon:
            return body, mark.end()
        if depth <= 0 and (mark[0] == ";" or (mark[0] == "," and is_a_list) or is_inner_attribute):
            return None, mark.end()
    return None, stop


def _blanked(source: str) -> str:
    """`source` with spaces in place of comments, strings and characters."""
    pieces, position = [], 0
    while found := _COMMENT_OR_LITERAL.search(source, position):
        end = _end_of_nested(_BLOCK_COMMENT, source, found.start()) if found[0] == "/*" else found.end()
        pieces += [source[position : found.start()], " " * (end - found.start())]
        position = end
    return "".join([*pieces, source[position:]])


def _end_of_nested(brackets: str, source: str, start: int) -> int:
    """The group in the expression `brackets` matches an opening one."""
    depth = 0
    for mark in re.compile(brackets).finditer(source, start):
        depth += 1 if mark[1] else -1
        if depth == 0:
            return mark.end()
    return len(source)
