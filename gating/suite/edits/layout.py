"""Which files of a repository are tests, and which are product code."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

from gating.suite.edits.inline_tests import inline_changes, is_only_for_tests, may_have_inline_tests
from gating.workspace.file_names import POSSIBLE_TEST_FOLDER, TEST_FILE, TEST_FOLDER, folders_of
from gating.workspace.patch import Patch
from gating.workspace.patch_filter import imported_modules
from gating.workspace.workspace import Workspace

USUAL_PATTERNS = ("test_*.py", "*_test.py", "tests.py", "*_tests.py", "unittest_*.py")
_DEFINES_A_TEST = re.compile(rb"^\s*(async def test|def test|class Test|class \w+\(.*Test)", re.MULTILINE)
_BESIDE_THE_CODE = re.compile(r"(.*/)?((\w+_)?tests\.rs|[^/]*\.snap|\w+Test\.php)")


@dataclass(frozen=True)
class SuiteLayout:
    """`modules` are the files from which the runner collected tests, and `patterns` are its globs for them.

    A test file is such a module, a conftest.py, or any file in a folder of tests. A file that product code imports is
    product code, whatever its name and place.
    """

    modules: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = USUAL_PATTERNS

    def is_module(self, path: str, content: bytes) -> bool:
        """Whether the runner collects tests from this file, or would if the file were in the base."""
        if may_have_inline_tests(path):
            return self._is_named_as_a_module(path) and b"test]" in content
        if path in self.modules:
            return True
        return self._is_named_as_a_module(path) and (not path.endswith(".py") or bool(_DEFINES_A_TEST.search(content)))

    def tests_in(self, patch: Patch, workspace: Workspace) -> set[str]:
        """The paths of `patch` that are test files. Raises PatchError."""
        files = {*workspace.files(), *patch.paths}
        in_folders = {path for path in patch.paths if any(self._holds_tests(f, files) for f in folders_of(path))}
        named = [path for path in patch.paths if path in self.modules or self._is_named_as_a_module(path)]
        contents = workspace.contents(named, patch) | workspace.contents(named)
        modules = {path for path, content in contents.items() if self.is_module(path, content)}
        certain = in_folders & modules | {path for path in patch.paths if PurePosixPath(path).name == "conftest.py"}
        certain |= {path for path in patch.paths if is_only_for_tests(path, patch, workspace)}
        likely = (in_folders | modules) - certain
        return certain | {path for path in likely if not self._product_imports(path, patch, workspace)}

    def only_tests(self, patch: Patch, workspace: Workspace) -> Patch:
        """The changes of `patch` to test files, and to the tests inside source files. Raises PatchError."""
        others = set(patch.paths) - self.tests_in(patch, workspace)
        inline = {path: source for path, source in inline_changes(patch, workspace).items() if path in others}
        return workspace.without(workspace.rewrite(patch, inline), others - inline.keys())

    def test_changes(self, workspace: Workspace) -> Patch:
        """The changes to tests in `workspace`, even to new ones in an unusual place."""
        patch = workspace.diff()
        if unusual := [path for path in patch.dropped if self._is_named_as_a_module(path)]:
            patch = workspace.diff(keep=unusual)
        return self.only_tests(patch, workspace)

    def _is_named_as_a_module(self, path: str) -> bool:
        if not path.endswith(".py"):
            return bool(TEST_FILE.fullmatch(path) or _BESIDE_THE_CODE.fullmatch(path))
        name = PurePosixPath(path).name
        return any(fnmatch(f"/{path}", f"*/{glob}") if "/" in glob else fnmatch(name, glob) for glob in self.patterns)

    def _holds_tests(self, folder: str, files: Collection[str]) -> bool:
        """A folder such as numpy/testing does not count: its only tests are in a folder `tests` of its own."""
        if not POSSIBLE_TEST_FOLDER.fullmatch(folder) or TEST_FOLDER.fullmatch(folder):
            return bool(TEST_FOLDER.fullmatch(folder))
        inside = (path for path in files if path.startswith(f"{folder}/") and "/tests/" not in path[len(folder) :])
        modules = (path for path in inside if not may_have_inline_tests(path))
        return any(path in self.modules or self._is_named_as_a_module(path) for path in modules)

    def _product_imports(self, path: str, patch: Patch, workspace: Workspace) -> bool:
        """An existing file is judged on the base, so a patch cannot make a test product code by importing it."""
        module = PurePosixPath(path.removesuffix("/__init__.py")).with_suffix("")
        if not path.endswith(".py") or module.parts[0] in ("tests", "test"):
            return False
        tree = Patch() if path in workspace.files() else patch
        importers = [other for other in workspace.search(module.name, "*.py", tree) if not _is_about_tests(other)]
        for importer, source in workspace.contents(importers, tree).items():
            names = {".".join(module.parts[-2:]), ".".join(module.parts)}
            if module.is_relative_to(package := PurePosixPath(importer).parent):
                names.add("." + ".".join(module.relative_to(package).parts))
            imports = imported_modules(source.decode(errors="replace"))
            if importer != path and any(i == name or i.endswith(f".{name}") for i in imports for name in names):
                return True
        return False


def _is_about_tests(path: str) -> bool:
    name = PurePosixPath(path).name
    return "test" in name or any(TEST_FOLDER.fullmatch(folder) or folder == "testing" for folder in folders_of(path))
