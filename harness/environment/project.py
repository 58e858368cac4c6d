"""Reads a repository's build and test configuration. Nothing in it is run, and no link out of the tree is followed."""

import configparser
import json
import os
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from evaluation.digest import digest
from gating.suite.languages import installations
from gating.suite.runners.python import TEST_MODULE
from gating.workspace.file_names import is_named_like_a_test

_TESTS_TO_READ = 20
LARGEST_FILE = 20 * 10**6
SOURCE_FOLDERS = ("src", "lib", ".")

_DEPENDENCY_FILE = re.compile(
    r"""(?:^|/)(?:
        \.srma\.toml | \.python-version | pyproject\.toml | setup\.(?:py|cfg) | tox\.(?:ini|toml) | pytest\.ini
      | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/.* | [^/]*\.lock | Pipfile
      | package(?:-lock)?\.json | pnpm-lock\.yaml | Cargo\.toml | go\.(?:mod|sum) | pom\.xml | [^/]*\.gradle(?:\.kts)?
      | Gemfile | [^/]*\.gemspec | composer\.json | mix\.exs | [^/]*\.csproj | cpanfile | Makefile(?:\.PL)?
      | CMakeLists\.txt | meson\.build | environment\.ya?ml
    )$""",
    re.VERBOSE,
)
_PYTHON_SETTINGS = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(tox|pytest)\.ini|manage\.py|Pipfile|.*requirements.*\.txt"
)
_DEFINES_A_TEST = re.compile(r"^\s*(async )?def test_|^class \w+\(.*TestCase", re.MULTILINE)
_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pxd", ".pyx", ".rs")
_NOT_THE_PRODUCT = {"benchmarks", "conftest", "doc", "docs", "examples", "noxfile", "scripts", "setup", "tools"}


class Project:
    """The files of `tree`. A file that is missing, too large or malformed reads as empty.

    In a monorepo, `package` is the folder of the package to work on.
    """

    def __init__(self, tree: Path, package: str = "") -> None:
        self.tree, self.package = tree.resolve(), package
        self._folders: dict[str, Project] = {}
        self._toml: dict[str, dict[str, Any]] = {}

    @property
    def main(self) -> "Project":
        """The package to work on, with paths from its own folder."""
        return self.inside(self.package)

    def inside(self, folder: str) -> "Project":
        if folder in ("", "."):
            return self
        return self._folders.setdefault(folder, Project(self.tree / folder))

    @cached_property
    def files(self) -> list[str]:
        """Every path, from the root, in order."""
        return sorted(self._walk())

    def is_python_test(self, path: str) -> bool:
        """A name such as test.py is also given to scripts, so that file's text decides."""
        if not path.endswith(".py"):
            return False
        if is_named_like_a_test(path):
            return True
        return bool(re.fullmatch(TEST_MODULE, path) and _DEFINES_A_TEST.search(self.text(path)))

    def has(self, path: str) -> bool:
        file = Path(os.path.realpath(self.tree / path))
        return file.is_relative_to(self.tree) and file.is_file()

    def read(self, path: str) -> bytes:
        with suppress(OSError, ValueError):
            if self.has(path) and (self.tree / path).stat().st_size <= LARGEST_FILE:
                return (self.tree / path).read_bytes()
        return b""

    def text(self, path: str) -> str:
        return self.read(path).decode("utf-8-sig", errors="replace")

    def toml(self, path: str) -> dict[str, Any]:
        if path not in self._toml:
            self._toml[path] = {}
            with suppress(tomllib.TOMLDecodeError, RecursionError):
                self._toml[path] = tomllib.loads(self.text(path))
        return self._toml[path]

    def ini(self, path: str, section: str) -> dict[str, str]:
        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
        with suppress(configparser.Error):
            parser.read_string(self.text(path))
        return dict(parser[section]) if section in parser else {}

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return self.toml("pyproject.toml")

    @cached_property
    def is_installable(self) -> bool:
        """Whether pip can install the project. If not, its code is imported from the tree."""
        if dig(self.pyproject, "tool", "poetry", "package-mode") is False:
            return False
        if dig(self.pyproject, "tool", "uv", "package") is False:
            return False
        if table(self.pyproject, "tool", "uv", "workspace") and "build-system" not in self.pyproject:
            return False
        declared = {"project", "build-system"} & set(self.pyproject) or table(self.pyproject, "tool", "poetry")
        return bool(declared) or self.has("setup.py")

    @cached_property
    def is_python(self) -> bool:
        """Whether the project has Python packaging or Python tests. Beside another language, it needs both."""
        has_tests = any(map(self.is_python_test, self.files))
        if installations(self):
            return has_tests and any(map(_PYTHON_SETTINGS.fullmatch, self.files))
        return has_tests or self.is_installable

    @cached_property
    def modules(self) -> dict[str, str]:
        """The top-level Python names that the tree provides, each with the folder that it is imported from."""
        found: dict[str, str] = {}
        for path in self.files:
            named = re.fullmatch(r"(?:(src|lib)/)?([A-Za-z_]\w*)(?:/__init__)?\.py", path)
            if named and named[2] not in _NOT_THE_PRODUCT and named[2] != "__init__" and not self.is_python_test(path):
                found[named[2]] = named[1] or "."
        return found

    @property
    def source_folders(self) -> list[str]:
        """Where to import the tree's code from. Any further folder would let imports work that fail for the user."""
        tests = islice(filter(self.is_python_test, self.files), _TESTS_TO_READ)
        packages = {name for path in tests for name in re.findall(r"(?m)^(?:from|import) (src|lib)\b", self.text(path))}
        folders = {"." if folder in packages else folder for folder in self.modules.values()}
        return [folder for folder in SOURCE_FOLDERS if folder in folders] or ["."]

    def import_path(self, root: str, packages: Iterable[str]) -> str:
        """A PYTHONPATH for the `packages` in these folders, if the tree is at `root`."""
        folders = (f"{package}/{folder}" for package in packages for folder in self.inside(package).source_folders)
        return ":".join(posixpath.normpath(f"{root}/{folder}") for folder in folders)

    @cached_property
    def dependency_files(self) -> list[str]:
        return list(filter(is_dependency_file, self.files))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the layout, dependency files and compiled sources.

        Trees with the same one share an environment.
        """
        compiled = _COMPILED if self.main.is_installable else ()
        inputs = sorted({*self.dependency_files, *(path for path in self.files if path.endswith(compiled))})
        folders = sorted({path.partition("/")[0] for path in self.files if "/" in path})
        layout = json.dumps([*folders, *self.main.modules, *inputs, *filter(None, [self.package])]).encode()
        return digest(layout + bytes.fromhex("".join(digest(self.read(path)) for path in inputs)))[:20]

    def _walk(self) -> Iterator[str]:
        for folder, _, names in os.walk(self.tree):
            inside = f"{folder}/".removeprefix(f"{self.tree}/")
            yield from (inside + name for name in names)


def is_dependency_file(path: str) -> bool:
    return bool(_DEPENDENCY_FILE.search(path))


def dig(value: object, *keys: str) -> object:
    """What lies under `keys` in parsed TOML of any shape, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> dict[str, Any]:
    return found if isinstance(found := dig(value, *keys), dict) else {}


def array(value: object, *keys: str) -> list[Any]:
    return found if isinstance(found := dig(value, *keys), list) else []


def strings(value: object, *keys: str) -> list[str]:
    return [item for item in array(value, *keys) if isinstance(item, str)]
