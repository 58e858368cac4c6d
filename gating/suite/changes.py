"""A patch as the verifier sees it: the files before and after, less whatever could sway the tests themselves."""

import hashlib
import io
import re
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gating.suite.symbols import changed_symbols, meaning
from gating.workspace.patch import Patch
from gating.workspace.sandbox import Sandbox, SandboxError

LARGEST_READ = 1 << 29
_PROSE = re.compile(r".*\.(md|rst)|docs?/.*\.txt")


@dataclass(frozen=True)
class Change:
    """`before` and `after` hold the files at the patch's paths, where they exist."""

    patch: Patch = field(default_factory=Patch)
    before: Mapping[str, bytes] = field(default_factory=dict)
    after: Mapping[str, bytes] = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for changes that are the same apart from the comments and layout of Python files."""
        effects = self._effects_on(self.patch.paths)
        modes = re.findall(r"^diff --git .*\n(?:old mode .*\nnew|new file) mode .*", self.patch.text, re.MULTILINE)
        return hashlib.sha256(repr((effects, modes)).encode()).hexdigest()[:16]

    @cached_property
    def symbols(self) -> dict[str, set[str]]:
        """The changed definitions of each path."""
        return {path: self._symbols_in(path) if path.endswith(".py") else set() for path in self.patch.paths}

    def has_the_same_code_as(self, other: "Change") -> bool:
        """Like equal fingerprints, but documentation may differ too. Tests can still tell them apart; inputs cannot."""
        ours, theirs = (c._effects_on(p for p in c.patch.paths if not _PROSE.fullmatch(p)) for c in (self, other))
        return ours == theirs

    def _effects_on(self, paths: Iterable[str]) -> list[tuple[str, bytes | None]]:
        after = {path: _meaning(path, self.after) for path in sorted(paths)}
        return [(path, new) for path, new in after.items() if new != _meaning(path, self.before)]

    def _symbols_in(self, path: str) -> set[str]:
        return changed_symbols(self.before.get(path, b""), self.after.get(path, b""))


def read_files(sandbox: Sandbox, paths: Iterable[str]) -> dict[str, bytes]:
    """Those of `paths` that are in the sandbox's tree now, in one round trip. A link reads as its target's name."""
    names = b"".join(b"./" + path.encode(errors="surrogateescape") + b"\0" for path in paths)
    if not names:
        return {}
    done = sandbox.run("tar -cf - --no-recursion --null -T - 2> /dev/null", stdin=names, limit=LARGEST_READ)
    if done.omitted or done.timed_out or not done.output:
        raise SandboxError(f"Could not read the repository's files with tar (at most {LARGEST_READ >> 20} MB).")
    with tarfile.open(fileobj=io.BytesIO(done.output)) as tar:
        return {member.name.removeprefix("./"): _content(tar, member) for member in tar}


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = None if member.issym() else tar.extractfile(member)
    return file.read() if file else member.linkname.encode(errors="surrogateescape")


def _meaning(path: str, files: Mapping[str, bytes]) -> bytes | None:
    return meaning(path, files[path]) if path in files else None
