"""A patch with the content of its files before and after."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gating.suite.symbols import changed_symbols, meaning
from gating.workspace.file_names import is_documentation
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace


@dataclass(frozen=True)
class Change:
    """`before` and `after` hold the files at the patch's paths, where those exist."""

    patch: Patch = field(default_factory=Patch)
    before: Mapping[str, bytes] = field(default_factory=dict)
    after: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def read(cls, workspace: Workspace, patch: Patch) -> "Change":
        """Raises PatchError if `patch` does not apply."""
        return cls(patch, workspace.contents(patch.paths), workspace.contents(patch.paths, patch))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for changes that differ only in documentation, and in the comments and layout of Python files.

        Such changes need no examiner. Tests can still tell them apart, so no outcome is cached under a fingerprint.
        """
        after = {path: _meaning(path, self.after) for path in sorted(self.patch.paths) if not is_documentation(path)}
        effects = [(path, new) for path, new in after.items() if new != _meaning(path, self.before)]
        modes = re.findall(r"^diff --git .*\nold mode .*\nnew mode .*", self.patch.text, re.MULTILINE)
        return hashlib.sha256(repr((effects, modes)).encode()).hexdigest()[:16]

    @cached_property
    def symbols(self) -> dict[str, set[str]]:
        """The dotted names of the changed definitions in each path."""
        return {
            path: changed_symbols(self.before.get(path, b""), self.after.get(path, b""))
            if path.endswith(".py")
            else set()
            for path in self.patch.paths
        }


BASE = Change()


def _meaning(path: str, files: Mapping[str, bytes]) -> bytes | None:
    return meaning(path, files[path]) if path in files else None
