"""A sandbox's files as patches against a snapshot.

The snapshot is taken before any agent starts, and is stored apart from the repository's own .git. So an image's
uncommitted changes are not part of a patch, and nothing that an agent does with git alters a patch.
"""

import shlex
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from gating.workspace import diffs, snapshot
from gating.workspace.diffs import PathChange
from gating.workspace.file_names import folders_of
from gating.workspace.git import GitError, PrivateGit
from gating.workspace.patch import Patch
from gating.workspace.patch_filter import PatchFilter, is_asked_for
from gating.workspace.sandbox import Completed, Sandbox

LARGEST_NEW_FILE = 10 << 20
"""A new file of more bytes than this is taken for output."""

_TOO_LARGE = f"""
while IFS= read -r -d '' path; do
    if [[ ! -L $path ]] && (($(wc -c <"$path") > {LARGEST_NEW_FILE})); then printf '%s\\0' "$path"; fi
done
"""


def _run_now(job: Callable[[], None]) -> Future[None]:
    job()
    done: Future[None] = Future()
    done.set_result(None)
    return done


class Workspace:
    """Takes the snapshot of `sandbox` when made. Thread-safe. Every method raises SandboxError if the sandbox is down.

    Pass `start`, which runs a job on another thread, to take the snapshot in the background. Methods then wait for the
    snapshot, and so do commands, provided that they are run in `self.sandbox` and not in the original.
    """

    def __init__(self, sandbox: Sandbox, start: Callable[[Callable[[], None]], Future[None]] = _run_now) -> None:
        self._lock = threading.Lock()
        self._snapshot_taken = start(partial(self._take_snapshot, sandbox))
        self.sandbox: Sandbox = _WaitingSandbox(sandbox, self._snapshot_taken)

    def files(self) -> tuple[str, ...]:
        """The paths in the snapshot."""
        self._snapshot_taken.result()
        return self._files

    def read(self, path: str) -> bytes:
        """The file at `path` as it is now. Raises FileNotFoundError."""
        with self._locked():
            try:
                return self._git.run(f"cat <{shlex.quote(path)}")
            except GitError as error:
                raise FileNotFoundError(path) from error

    def contents(self, paths: Collection[str], *patches: Patch) -> dict[str, bytes]:
        """The files at `paths` in the snapshot with `patches` applied, where they exist. Raises PatchError."""
        with self._locked():
            return diffs.read_files(self._git, self._tree_with(*patches), paths) if paths else {}

    def search(self, word: str, pathspec: str, *patches: Patch) -> list[str]:
        """The paths that contain `word` in the snapshot with `patches` applied. Raises PatchError."""
        with self._locked():
            return diffs.search(self._git, self._tree_with(*patches), word, pathspec)

    def diff(self, issue: str = "", keep: Collection[str] = ()) -> Patch:
        """The changes since the snapshot. Scratch files and build output are left out, and listed in `dropped`.

        New files that `issue` asks for stay, and so do the files and folders named in `keep`.
        """
        kept_names = {name.removeprefix("./").rstrip("/") for name in keep}

        def is_wanted(path: str) -> bool:
            return not kept_names.isdisjoint([path, *folders_of(path)]) or is_asked_for(path, issue)

        with self._locked():
            new, ignored = snapshot.new_files(self._git)
            unusable = {path for path in new if snapshot.is_nested_repository(path)}
            # Build output can be huge, so such a file is stored only once it is known to be needed.
            unstored = {path for path in new if path in ignored or self._filter.output_at(path)} - unusable
            unstored = {path for path in unstored if not is_wanted(path)}
            to_store = [path for path in new if path not in unstored and path not in unusable]
            while True:
                unusable.update(self._git.records(_TOO_LARGE, to_store) if to_store else ())
                tree = snapshot.record(self._git, [path for path in to_store if path not in unusable])
                if not (unstored and (to_store := self._filter.used_by(self._added_lines(tree), unstored))):
                    ignored_output = set(filter(self._filter.output_at, ignored))
                    return self._filtered(tree, is_wanted, dropped=(unstored | unusable) - ignored_output)
                unstored.difference_update(to_store)

    def reset(self, *patches: Patch) -> None:
        """Restore the snapshot, with `patches` applied in turn. Ignored files from before it, and build caches, stay.

        Raises PatchError, and then leaves the files as they were.
        """
        with self._locked():
            snapshot.restore(self._git, self._tree_with(*patches))

    def adopt(self, text: str, issue: str = "", keep_scratch: bool = False) -> Patch:
        """Convert an outside diff to the Patch that `diff` would give. The files are not touched. Raises PatchError."""
        if not text.strip():
            return Patch()
        with self._locked():
            tree = diffs.apply_laxly(self._git, self._snapshot, text)
            return self._filtered(tree, lambda path: keep_scratch or is_asked_for(path, issue))

    def without(self, patch: Patch, paths: Collection[str]) -> Patch:
        """`patch` less its changes to `paths`, which join `dropped`. The files are not touched. Raises PatchError."""
        if not paths:
            return patch
        with self._locked():
            changes = diffs.changes_between(self._git, self._snapshot, self._tree_with(patch))
            kept = [change for change in changes if diffs.printable(change.path) not in paths]
            return self._patch(diffs.with_changes(self._git, self._snapshot, kept), kept, (*patch.dropped, *paths))

    def rewrite(self, patch: Patch, contents: Mapping[str, bytes]) -> Patch:
        """`patch`, with other `contents` for some of its paths. The files are not touched. Raises PatchError."""
        if not contents:
            return patch
        with self._locked():
            tree = self._tree_with(patch)
            changes = {diffs.printable(c.path): c for c in diffs.changes_between(self._git, self._snapshot, tree)}
            rewritten = [diffs.with_content(self._git, changes[path], content) for path, content in contents.items()]
            tree = diffs.with_changes(self._git, tree, rewritten)
            return self._patch(tree, diffs.changes_between(self._git, self._snapshot, tree), patch.dropped)

    def merge(self, base: Patch, ours: Patch, theirs: Patch, keep_both: bool = False) -> Patch:
        """Join what `ours` and `theirs` each changed from `base`. The files are not touched. Raises MergeConflict.

        With `keep_both`, lines that conflict are all kept, ours first.
        """
        with self._locked():
            trees = [self._tree_with(patch) for patch in (base, ours, theirs)]
            tree = diffs.merge_trees(self._git, trees, keep_both)
            changes = diffs.changes_between(self._git, self._snapshot, tree)
            return self._patch(tree, changes, {*ours.dropped, *theirs.dropped} - {*ours.paths, *theirs.paths})

    def _take_snapshot(self, sandbox: Sandbox) -> None:
        self._git = PrivateGit(sandbox)
        self._snapshot = snapshot.take_snapshot(self._git)
        paths = self._git.records("git ls-files -z")
        self._files = tuple(map(diffs.printable, paths))
        self._filter = PatchFilter(paths)

    def _locked(self) -> AbstractContextManager[bool]:
        self._snapshot_taken.result()
        return self._lock

    def _tree_with(self, *patches: Patch) -> str:
        tree = self._snapshot
        for patch in filter(None, patches):
            tree = diffs.apply_exactly(self._git, tree, patch.text)
        return tree

    def _added_lines(self, tree: str) -> str:
        return diffs.added_lines(self._git, self._snapshot, tree)

    def _filtered(self, tree: str, is_wanted: Callable[[str], bool], dropped: Iterable[str] = ()) -> Patch:
        """A new file in an unusual place stays only if it `is_wanted`, or if a change that stays uses it."""
        changes = diffs.changes_between(self._git, self._snapshot, tree)
        new = (change.path for change in changes if change.is_new)
        strays = {path for path in new if not (self._filter.has_a_place_for(path) or is_wanted(path))}
        while strays:
            kept = [change for change in changes if change.path not in strays]
            smaller = diffs.with_changes(self._git, self._snapshot, kept)
            if not (used := self._filter.used_by(self._added_lines(smaller), strays)):
                tree, changes = smaller, kept
                break
            strays.difference_update(used)
        return self._patch(tree, changes, (self._filter.output_at(path) or path for path in (*dropped, *strays)))

    def _patch(self, tree: str, changes: Sequence[PathChange], dropped: Iterable[str]) -> Patch:
        return Patch(
            text=diffs.diff_text(self._git, self._snapshot, tree) if changes else "",
            paths=tuple(diffs.printable(change.path) for change in changes),
            dropped=tuple(sorted(set(map(diffs.printable, dropped)))),
        )


@dataclass(frozen=True)
class _WaitingSandbox:
    """A sandbox whose commands wait until `ready` is done."""

    sandbox: Sandbox
    ready: Future[None]

    def run(self, command: str, *, timeout: float = 120, stdin: bytes = b"", limit: int = 1 << 20) -> Completed:
        self.ready.result()
        return self.sandbox.run(command, timeout=timeout, stdin=stdin, limit=limit)

    def close(self) -> None:
        self.sandbox.close()
