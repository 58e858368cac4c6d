"""A sandbox's files as patches against a snapshot.

The snapshot is taken before any agent starts and is kept apart from the repository's own .git. So an image's
uncommitted changes are no part of a patch, and nothing that an agent does with git alters one.
"""

import shlex
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from gating.workspace import diffs, snapshot
from gating.workspace.diffs import Change
from gating.workspace.git import GitError, PrivateGit
from gating.workspace.patch import Patch
from gating.workspace.patch_filter import Layout, is_used_by
from gating.workspace.paths import is_test
from gating.workspace.sandbox import Completed, Sandbox

Keep = Literal["all", "source", "tests"]

LARGEST_NEW_FILE = 10 << 20
"""A new file of more bytes than this is taken for output."""

_TOO_LARGE = f"""
while IFS= read -r -d '' path; do
    if [[ ! -L $path ]] && (($(wc -c <"$path") > {LARGEST_NEW_FILE})); then printf '%s\\0' "$path"; fi
done
"""


def _at_once(job: Callable[[], None]) -> Future[None]:
    job()
    done: Future[None] = Future()
    done.set_result(None)
    return done


class Workspace:
    """Takes the snapshot of `sandbox` when made. Thread-safe. All methods raise SandboxError once that is down.

    Given `start`, which runs a job on another thread, it does so there, for instance while a model is first asked.
    Everything then waits for the snapshot, commands too: so run them in the workspace's `sandbox`, not the original.
    """

    def __init__(self, sandbox: Sandbox, start: Callable[[Callable[[], None]], Future[None]] = _at_once) -> None:
        self._lock = threading.Lock()
        self._taken = start(partial(self._take_snapshot, sandbox))
        self.sandbox: Sandbox = _Waiting(sandbox, self._taken)

    def files(self) -> tuple[str, ...]:
        """The paths in the snapshot."""
        self._taken.result()
        return self._files

    def read(self, path: str) -> bytes:
        """The file at `path` as it is now. Raises FileNotFoundError."""
        with self._turn():
            try:
                return self._git.run(f"cat <{shlex.quote(path)}")
            except GitError as error:
                raise FileNotFoundError(path) from error

    def diff(self, keep: Keep = "all") -> Patch:
        """What has changed since the snapshot, less scratch files and build output, which are listed as dropped."""
        with self._turn():
            new = snapshot.untracked(self._git)
            output = self._output_among(new)
            tree = snapshot.record(self._git, [path for path in new if path not in output])
            return self._filtered(tree, keep, already_dropped=output.values())

    def reset(self, *patches: Patch) -> None:
        """Put back the snapshot with `patches` applied in turn. Ignored files, such as build products, stay.

        Raises PatchError, and then leaves the files as they were.
        """
        with self._turn():
            snapshot.restore(self._git, self._tree_with(*patches))

    def adopt(self, text: str, keep: Keep = "all") -> Patch:
        """Anyone's diff, as `diff` would have given it. The files are not touched. Raises PatchError."""
        if not text.strip():
            return Patch()
        with self._turn():
            return self._filtered(diffs.apply_laxly(self._git, self._snapshot, text), keep)

    def merge(self, base: Patch, ours: Patch, theirs: Patch) -> Patch:
        """Join what `ours` and `theirs` each changed from `base`. The files are not touched. Raises MergeConflict."""
        with self._turn():
            tree = diffs.merge_trees(self._git, *(self._tree_with(patch) for patch in (base, ours, theirs)))
            changes = diffs.changes_between(self._git, self._snapshot, tree)
            return self._patch(tree, changes, dropped=(*ours.dropped, *theirs.dropped))

    def _take_snapshot(self, sandbox: Sandbox) -> None:
        self._git = PrivateGit(sandbox)
        self._snapshot = snapshot.take_snapshot(self._git)
        self._apply = cache(partial(diffs.apply_exactly, self._git))
        paths = self._git.records("git ls-files -z")
        self._files = tuple(map(diffs.printable, paths))
        self._layout = Layout(paths)

    def _turn(self) -> AbstractContextManager[bool]:
        self._taken.result()
        return self._lock

    def _tree_with(self, *patches: Patch) -> str:
        tree = self._snapshot
        for patch in filter(None, patches):
            tree = self._apply(tree, patch.text)
        return tree

    def _output_among(self, new: Sequence[str]) -> dict[str, str]:
        """The new paths that are not worth storing, each with the name to list it under."""
        output = {path: place for path in new if (place := self._layout.output_at(path))}
        output |= {path: path for path in new if snapshot.is_nested_repository(path)}
        if rest := [path for path in new if path not in output]:
            output |= {path: path for path in self._git.records(_TOO_LARGE, rest)}
        return output

    def _filtered(self, tree: str, keep: Keep, already_dropped: Iterable[str] = ()) -> Patch:
        changes = diffs.changes_between(self._git, self._snapshot, tree)
        kept = self._choose(changes, keep)
        left_out = {change.path for change in changes} - {change.path for change in kept}
        if left_out:
            tree = diffs.with_changes(self._git, self._snapshot, kept)
        return self._patch(tree, kept, dropped=(*already_dropped, *left_out))

    def _choose(self, changes: Sequence[Change], keep: Keep) -> list[Change]:
        changes = [change for change in changes if not (change.is_new and self._layout.output_at(change.path))]
        if keep == "tests":
            return [change for change in changes if is_test(change.path)]
        if keep == "source":
            changes = [change for change in changes if not is_test(change.path)]
        return self._less_scratch(changes)

    def _less_scratch(self, changes: Sequence[Change]) -> list[Change]:
        """A new file in an unusual place stays only if a change that stays makes use of it."""
        strays = {change for change in changes if change.is_new and not self._layout.has_a_place_for(change.path)}
        newly_kept = [change for change in changes if change not in strays]
        while strays and newly_kept:
            tree = diffs.with_changes(self._git, self._snapshot, newly_kept)
            code = diffs.added_lines(self._git, self._snapshot, tree)
            newly_kept = [stray for stray in strays if is_used_by(code, stray.path)]
            strays.difference_update(newly_kept)
        return [change for change in changes if change not in strays]

    def _patch(self, tree: str, changes: Sequence[Change], dropped: Iterable[str]) -> Patch:
        return Patch(
            text=diffs.diff_text(self._git, self._snapshot, tree) if changes else "",
            paths=tuple(diffs.printable(change.path) for change in changes),
            dropped=tuple(sorted(set(map(diffs.printable, dropped)))),
        )


@dataclass(frozen=True)
class _Waiting:
    """A sandbox whose commands wait until it is `ready`."""

    sandbox: Sandbox
    ready: Future[None]

    def run(self, command: str, *, timeout: float = 120, stdin: bytes = b"", limit: int = 1 << 20) -> Completed:
        self.ready.result()
        return self.sandbox.run(command, timeout=timeout, stdin=stdin, limit=limit)

    def close(self) -> None:
        self.sandbox.close()
