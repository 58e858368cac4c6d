"""The definitions in a Python file, and which of them a change touches."""

import ast
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

_parsing = threading.Lock()
"""CPython 3.11 raises SystemError when two threads are in `ast.parse` at once."""


@dataclass(frozen=True)
class Definition:
    """A function, class, variable or import of a module or class. Any other statement there has its scope's name.

    `name` is dotted, and `dump` is the same for two definitions that differ only in comments and layout.
    """

    name: str
    kind: Literal["function", "class", "import", "value"]
    dump: str
    lines: range = field(compare=False)


def meaning(path: str, source: bytes) -> bytes:
    """Equal for Python files that differ only in comments and layout. For any other file, its bytes."""
    parsed = _parse(source) if path.endswith(".py") else None
    return parsed[0].encode() if parsed else source


def definitions(source: bytes) -> tuple[Definition, ...]:
    """In the order of the file. There are none if `source` is not Python."""
    parsed = _parse(source)
    return parsed[1] if parsed else ()


def changed_definitions(before: bytes, after: bytes) -> set[Definition]:
    """The old and the new version of each definition that was added, changed or removed."""
    return set(definitions(before)) ^ set(definitions(after))


def changed_symbols(before: bytes, after: bytes) -> set[str]:
    return {each.name for each in changed_definitions(before, after) if each.name and each.kind != "import"}


def functions(source: bytes) -> dict[str, Definition]:
    """By dotted name. Of two with one name, the later counts, as it does in Python."""
    return {each.name: each for each in definitions(source) if each.kind == "function"}


@lru_cache(64)
def _parse(source: bytes) -> tuple[str, tuple[Definition, ...]] | None:
    """The dump of the module, and its definitions. None for what is not Python, or is nested too deeply to walk."""
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):  # Old code is full of invalid escapes.
            tree = ast.parse(source)
        return ast.dump(tree), tuple(_walk(tree.body, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError, SystemError):
        return None


def _walk(body: list[ast.stmt], scope: str) -> Iterator[Definition]:
    for node in body:
        first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
        lines = range(first, (node.end_lineno or first) + 1)
        match node:
            case ast.ClassDef():
                header = "".join(map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list]))
                yield Definition(scope + node.name, "class", header, lines)
                yield from _walk(node.body, f"{scope}{node.name}.")
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield Definition(scope + node.name, "function", ast.dump(node), lines)
            case ast.Import() | ast.ImportFrom():
                module = getattr(node, "module", "")
                for alias in node.names:
                    yield Definition(scope + (alias.asname or alias.name), "import", f"{module} {alias.name}", lines)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield Definition(scope + name, "value", ast.dump(node), lines)
            case ast.If() | ast.Try():
                condition = node.test if isinstance(node, ast.If) else ast.List(list(node.handlers))  # type: ignore[arg-type]
                yield Definition(scope.removesuffix("."), "value", ast.dump(condition), lines)
                yield from _walk(node.body + node.orelse, scope)
            case _:
                yield Definition(scope.removesuffix("."), "value", ast.dump(node), lines)
