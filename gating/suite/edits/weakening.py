"""Whether a change to an existing test file takes anything away from its tests."""

import re
from collections import Counter
from collections.abc import Iterable

from gating.suite.symbols import definitions, functions

ASSERTION = re.compile(rb"^[^#\n]*?(\bassert|\braises\(|\bwarns\(|\bexpect\(|\bt\.(Error|Fatal))", re.MULTILINE)
_IMPORT = re.compile(rb"\s*(import |from \S+ import |use |#include|.*\brequire\()")
_EXAMPLE = re.compile(rb"""^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>> |\"\"\"|'''|```|\r?$)).*)*""", re.MULTILINE)
_RETURN = re.compile(rb"^\s*return\b", re.MULTILINE)


def only_adds(before: bytes, after: bytes) -> bool:
    """Whether every line but the imports is still there, in order, and nothing is redefined or returns sooner."""
    remaining = iter(_code_lines(after))
    if not all(line in remaining for line in _code_lines(before)):
        return False
    old, new = (Counter(each.name for each in definitions(side) if each.kind != "import") for side in (before, after))
    old_bodies, new_bodies = function_bodies(before), function_bodies(after)
    shadowed = any(new[each.name] > old[each.name] for each in definitions(before) if each.name)
    return not shadowed and all(
        len(_RETURN.findall(new_bodies.get(name, b""))) <= len(_RETURN.findall(body))
        for name, body in old_bodies.items()
    )


def lost_assertions(before: bytes, after: bytes) -> list[str]:
    """The tests that have fewer assertions than before. Outside Python the whole file is one test, with no name."""
    old, new = (function_bodies(before), function_bodies(after)) if functions(before) else ({"": before}, {"": after})
    return [
        name
        for name, body in old.items()
        if name in new and len(ASSERTION.findall(new[name])) < len(ASSERTION.findall(body))
    ]


def count_assertions(files: Iterable[bytes]) -> int:
    return sum(len(ASSERTION.findall(content)) + len(_EXAMPLE.findall(content)) for content in files)


def lost_examples(before: bytes, after: bytes) -> set[str]:
    """The definitions with a doctest example that is changed or gone. An example outside any has the name ""."""
    kept = {tuple(example[0].split()) for example in _EXAMPLE.finditer(after)}
    lost = (before.count(b"\n", 0, e.start()) + 1 for e in _EXAMPLE.finditer(before) if tuple(e[0].split()) not in kept)
    scopes = [each for each in definitions(before) if each.kind in ("function", "class")]
    return {next((each.name for each in reversed(scopes) if line in each.lines), "") for line in lost}


def function_bodies(source: bytes) -> dict[str, bytes]:
    lines = source.splitlines(keepends=True)
    return {name: b"".join(lines[f.lines.start - 1 : f.lines.stop - 1]) for name, f in functions(source).items()}


def _code_lines(source: bytes) -> list[bytes]:
    imports = {number for each in definitions(source) if each.kind == "import" for number in each.lines}
    lines = (line for number, line in enumerate(source.splitlines(), 1) if number not in imports)
    return [line.strip().removesuffix(b",") for line in lines if line.strip() and not _IMPORT.match(line)]
