"""Test helpers and expected values that are outside any folder of tests, such as `calc/asserts.py`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from gating.suite.edits.weakening import ASSERTION, function_bodies
from gating.suite.languages import javascript, rust_source
from gating.suite.runners.tree import MemoryTree
from gating.suite.symbols import definitions
from gating.workspace.file_names import is_documentation, is_named_like_a_test, is_project_entry
from gating.workspace.patch_filter import imported_modules
from gating.workspace.workspace import Workspace

_DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".xml", ".txt", ".golden", ".expected")
_TEST_LIBRARIES = frozenset({"pytest", "unittest", "mock", "hypothesis", "factory"})
_HELPER_NAME = re.compile(r"(?<![a-z])(test|helper|fixture|factories|fake|mock|stub|support|expected|golden)")
_RETURNS_A_VALUE = re.compile(rb"^\s*return\b.+", re.MULTILINE)


@dataclass(frozen=True)
class HelperFinder:
    """Judges files on the base, where the runner collects tests from `modules`.

    A library's module may be used by nothing but tests too. So a helper must also look like one, have no tests of its
    own, and not be named in the `issue`.
    """

    workspace: Workspace
    modules: Collection[str]
    issue: str

    def is_helper(self, path: str, used: tuple[str, ...] = ()) -> bool:
        """`used` are the files that `path` uses, and whose verdict waits for this one."""
        file, content = PurePosixPath(path), self.workspace.contents([path]).get(path)
        if content is not None and (path in self._npm_scripts or f"/{path}".endswith(self._included_docs)):
            return True
        name = file.parent.name if file.name == "__init__.py" else file.stem
        if content is None or is_project_entry(file.name) or not _looks_like_a_helper(path, name, content):
            return False
        own_tests = {f"test_{name.lstrip('_')}", f"{name.lstrip('_')}_test"}
        defined = (each.name for each in definitions(content) if each.kind != "import")
        if any(PurePosixPath(module).stem in own_tests for module in self.modules) or self._is_named(
            file.name, *defined
        ):
            return False
        users = self._users(path, name) or (self._users(path, file.parent.name) if file.suffix in _DATA else [])
        return any(user.endswith(".py") for user in users) and all(
            user in (*self.modules, *used) or is_named_like_a_test(user) or self.is_helper(user, (*used, path))
            for user in users
        )

    @cached_property
    def _npm_scripts(self) -> set[str]:
        """The files that `npm test` starts as tests."""
        manifests = [path for path in self.workspace.files() if f"/{path}".endswith("/package.json")]
        return javascript.test_scripts(MemoryTree(self.workspace.contents(manifests))) if manifests else set()

    @cached_property
    def _included_docs(self) -> tuple[str, ...]:
        """How the paths end from which Rust takes doctests. Each may start from a crate or from the including file."""
        words = ("include_str", "doctest") if any(path.endswith(".rs") for path in self.workspace.files()) else ()
        sources = self.workspace.contents({path for word in words for path in self.workspace.search(word, "*.rs")})
        texts = (source.decode(errors="replace") for source in sources.values())
        return tuple(re.sub(r"^(\.*/)*", "/", path) for text in texts for path in rust_source.included_docs(text))

    def _is_named(self, *names: str) -> bool:
        return any(re.search(rf"\b{re.escape(name)}\b", self.issue) for name in names if name)

    def _users(self, path: str, name: str) -> list[str]:
        """The files that import `name`, or have it in a path, a plugin's name or an entry point."""
        found = self.workspace.search(name, "*") if name else []
        others = [other for other in found if other != path and not is_documentation(other)]
        quoted = re.compile(rf"""["'][^"'\s]*\b{re.escape(name)}\b[^"'\s]*["']""")
        texts = {other: text.decode(errors="replace") for other, text in self.workspace.contents(others).items()}
        return [
            other
            for other, text in texts.items()
            if quoted.search(text)
            or is_project_entry(PurePosixPath(other).name)
            or any(f".{module}".endswith(f".{name}") for module in imported_modules(text))
        ]


def _looks_like_a_helper(path: str, name: str, content: bytes) -> bool:
    """Whether it holds only values, has a helper's name, uses a test library, or has a function that only asserts."""
    if not path.endswith(".py"):
        return path.endswith(_DATA)
    if (is_named := bool(_HELPER_NAME.search(name))) or path.endswith("__init__.py"):
        return is_named
    return (
        {each.kind for each in definitions(content)} - {"import"} == {"value"}
        or not _TEST_LIBRARIES.isdisjoint(imported_modules(content.decode(errors="replace")))
        or any(
            ASSERTION.search(body) and not _RETURNS_A_VALUE.search(body) for body in function_bodies(content).values()
        )
    )
