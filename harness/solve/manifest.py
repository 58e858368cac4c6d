"""The manifest of a solve: which issue it is about, and on which files."""

import io
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from evaluation.digest import digest, digest_texts
from evaluation.run_folder import Manifest, ManifestEntry
from harness.settings import Settings
from harness.solve.issue import Issue
from harness.solve.paths import short_name


def manifest_of(
    repository: str, issue: Issue, tree: Path, settings: Settings, extra: Mapping[Path, Path] | None = None
) -> Manifest:
    """The digest is of `tree` as it would be with the `extra` files, which are keyed by their paths in it.

    Linked issues are not in the digest, so that a new comment on one prevents no resume.
    """
    inputs = digest_texts(issue.text, digest(os.fsencode("".join(_describe_tree(tree, extra or {})))))[:12]
    instances = {f"{short_name(repository)}-{issue.name}": ManifestEntry(repository, digest=inputs)}
    return Manifest("solve", settings.record(), instances)


def changes(settings: Settings, manifest: Manifest, stored: Manifest) -> list[str]:
    """How `settings` and the inputs in `manifest` differ from the `stored` run's."""
    [(name, entry)] = manifest.instances.items()
    if name not in stored.instances:
        return ["it holds a run of another issue"]
    found = settings.changes_from(stored.settings)
    if stored.instances[name].digest != entry.digest:
        found.append("the issue or the repository's files have changed (--ref can name the earlier base commit)")
    return found


def _describe_tree(tree: Path, extra: Mapping[Path, Path]) -> Iterator[str]:
    """Each file's path, content and executable bit, and where each link points."""
    entries = dict(_entries(str(tree), ()))
    for name, file in extra.items():
        entries |= {name.parts: _describe(str(file))} | {folder.parts: "folder" for folder in name.parents[:-1]}
    children = defaultdict(list)
    for parts in sorted(entries):
        children[parts[:-1]].append(f"{parts[-1]}\0{entries[parts]}\0")
    for parts in sorted([(), *(parts for parts in entries if entries[parts] == "folder")]):
        yield from (f"{'/'.join(parts) or '.'}/\0", *children[parts])


def _entries(folder: str, parts: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Paths are strings here, because `pathlib` would take longer than reading the files."""
    for entry in os.scandir(folder):
        yield (*parts, entry.name), (description := _describe(entry.path))
        if description == "folder":
            yield from _entries(entry.path, (*parts, entry.name))


def _describe(path: str) -> str:
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        return f"link {Path(path).readlink()}"
    if stat.S_ISDIR(mode):
        return "folder"
    with io.FileIO(path) as file:
        return f"file {mode & stat.S_IXUSR} {digest(file.readall())}"
