"""A repository's files, by their paths from its root. The root folder is `.`."""

import io
import posixpath
import re
import shlex
import tarfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from gating.suite.runners.protocol import LONGEST_RESULTS
from gating.workspace.sandbox import Sandbox

_NOT_THE_PROJECTS_OWN = re.compile(r"(^|/)(node_modules|vendor|testdata|fixtures?|src/test/resources|src/it)/")


class Tree(Protocol):
    @property
    def files(self) -> Collection[str]: ...

    def text(self, path: str) -> str:
        """Empty for a file that is missing."""


@dataclass(frozen=True)
class MemoryTree:
    files: Mapping[str, bytes]

    def text(self, path: str) -> str:
        return self.files.get(path, b"").decode("utf-8-sig", errors="replace")


class SandboxTree:
    """Those of a sandbox's `files` that are in `folder`, by their paths from that folder. Each is read only once."""

    def __init__(self, sandbox: Sandbox, files: Iterable[str], folder: str = ".") -> None:
        self._sandbox, self._folder = sandbox, folder
        self.files = {relative(path, folder) for path in files if is_in(path, folder)}
        self._read: dict[str, bytes] = {}

    def text(self, path: str) -> str:
        if path in self.files and path not in self._read:  # Its neighbours of the same kind are likely to be next.
            start, suffix = path.rpartition("/")[0], posixpath.splitext(path)[1]
            paths = [other for other in self.files if other.endswith(suffix) and other.rpartition("/")[0] == start]
            self._read |= dict.fromkeys(paths, b"") | self._contents(paths)
        return MemoryTree(self._read).text(path)

    def _contents(self, paths: Sequence[str]) -> dict[str, bytes]:
        return read_files(self._sandbox, self._folder, "cat", "".join(f"./{path}\0" for path in paths).encode())


def read_files(sandbox: Sandbox, folder: str, lister: str, stdin: bytes = b"") -> dict[str, bytes]:
    """The files that the command `lister` names when run in `folder`. It ends each name with a NUL."""
    script = f"exec 2> /dev/null; cd {shlex.quote(folder)} && {lister} | tar -cf - --null -T -"
    archive = io.BytesIO(sandbox.run(script, stdin=stdin, limit=LONGEST_RESULTS).output)
    contents = {}
    with suppress(tarfile.TarError), tarfile.open(fileobj=archive, mode="r:") as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                contents[join(member.name)] = file.read()
    return contents


def named(tree: Tree, name: str) -> tuple[str, ...]:
    """The files whose names match the expression `name`, less those of dependencies and fixtures."""
    matching = filter(re.compile(f"(.*/)?({name})").fullmatch, tree.files)
    return tuple(sorted(filter(is_the_projects_own, matching)))


def is_the_projects_own(path: str) -> bool:
    return not _NOT_THE_PROJECTS_OWN.search(path)


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def innermost(folders: Iterable[str], path: str) -> str | None:
    """The deepest of `folders` that holds `path`."""
    return max((each for each in folders if is_in(path, each)), key=lambda each: (each != ".", len(each)), default=None)


def nearest(paths: Iterable[str], other: str) -> str | None:
    """The one of `paths` that has the most folder names in common with `other`."""
    parts = set(other.split("/"))
    return max(sorted(paths), key=lambda path: (len(parts.intersection(path.split("/"))), -len(path)), default=None)


def is_in(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def relative(path: str, folder: str) -> str:
    """`path` as seen from `folder`, which holds it."""
    return "." if path == folder else path.removeprefix(f"{folder}/")
