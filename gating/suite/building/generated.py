"""Whether the generated files that git tracks agree with their sources. If not, the next build undoes the patch."""

import re
import shlex
from functools import cache, cached_property
from pathlib import PurePosixPath

from gating.suite.building.makefile import generated_among
from gating.suite.building.rebuild import BUILD_TIMEOUT, COMPILED_SOURCE, Rebuilder
from gating.workspace.file_names import is_documentation, is_named_like_a_test
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

_OPENING_COMMENT = re.compile(rb"(?:[ \t]*(?:#.*)?\r?\n)*")
_WARNS_OF_EDITS = re.compile(rb"(?is)@generated|generated.*do not (edit|modify)|do not (edit|modify).*generated")


class GeneratedFiles:
    """Changes the files of `workspace`. Patches are compared with `base`, which is a patch to the snapshot too."""

    def __init__(self, workspace: Workspace, rebuilder: Rebuilder, base: Patch) -> None:
        self._workspace, self._rebuilder, self._base = workspace, rebuilder, base
        self.complaints, self._rewritten = cache(self._complaints), cache(self._rewritten_by)

    def _complaints(self, patch: Patch) -> tuple[str, ...]:
        """Raises PatchError."""
        paths = {*patch.paths, *self._base.paths}
        before, after = self._workspace.contents(paths, self._base), self._workspace.contents(paths, patch)
        if not (changed := {path for path in paths if before.get(path) != after.get(path)}):
            return ()
        stale = {
            path: f"make {shlex.quote(path)}"
            for path in self._sources.keys() - (paths - after.keys())
            if self._is_stale(path, patch, changed)
        }
        if (command := self._rebuilder.given_command) and (rewritten := self._rewritten(patch, "true")):
            stale |= dict.fromkeys(rewritten.difference(self._rewritten(self._base, "true") or ()), command)
        by_hand = [
            path
            for path in sorted(changed.intersection(before, after).difference(stale, self._sources))
            if path.endswith(".py") and self._lacks_its_source(before[path], changed - {path})
        ]
        return (
            *(f"{path}: is not what `{stale[path]}` makes. Edit its source, and run that" for path in sorted(stale)),
            *(f"{path}: says that it is generated. Edit its source, and generate it again" for path in by_hand),
        )

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        return generated_among(frozenset(self._workspace.files()), self._rebuilder.rules)

    def _is_stale(self, path: str, patch: Patch, changed: set[str]) -> bool:
        """A generator is believed only if it reproduces the base's file. It may be missing, or stamp a date."""
        sources = self._sources[path]
        if changed.isdisjoint([path, *sources]):
            return False
        command = shlex.join(["make", path, *(f"--assume-new={source}" for source in sorted(sources))])
        if (on_base := self._rewritten(self._base, command)) is not None and path not in on_base:
            return (rewritten := self._rewritten(patch, command)) is None or path in rewritten
        is_code = path.endswith(".py") or bool(COMPILED_SOURCE.fullmatch(path))
        return is_code and path in changed and changed.isdisjoint(sources)

    def _rewritten_by(self, tree: Patch, command: str) -> set[str] | None:
        """The snapshot's files that the build and then `command` change in `tree`. None if `command` fails."""
        self._rebuilder.lay_out(tree)
        if self._workspace.sandbox.run(command, timeout=BUILD_TIMEOUT).status:
            return None
        built = self._workspace.diff()
        paths = {*built.paths, *tree.paths}.intersection(self._workspace.files())
        before, after = self._workspace.contents(paths, tree), self._workspace.contents(paths, built)
        return {path for path in paths if before.get(path) != after.get(path)}

    def _lacks_its_source(self, content: bytes, others: set[str]) -> bool:
        """Whether the opening comment says that the file is generated, and none of `others` can be its source."""
        comment = found[0] if (found := _OPENING_COMMENT.match(content[:2000])) else b""
        if not _WARNS_OF_EDITS.search(comment):
            return False
        names = set(re.findall(r"[\w-]+(?:\.\w+)+", comment.decode(errors="replace")))
        sources = [path for path in others if not (is_documentation(path) or is_named_like_a_test(path))]
        if named := {path for path in self._workspace.files() if PurePosixPath(path).name in names}:
            sources = [path for path in sources if path in named or not path.endswith(".py")]
        return not sources
