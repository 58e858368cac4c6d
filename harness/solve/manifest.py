"""The manifest of a solve: which issue it is about, and on which files."""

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
    entries = {path.relative_to(tree): _describe(path) for path in tree.rglob("*")}
    for name, file in extra.items():
        entries |= {name: _describe(file)} | dict.fromkeys(name.parents[:-1], "folder")
    children = defaultdict(list)
    for name in sorted(entries):
        children[name.parent].append(f"{name.name}\0{entries[name]}\0")
    for folder in sorted([Path(), *(name for name in entries if entries[name] == "folder")]):
        yield from (f"{folder}/\0", *children[folder])


def _describe(path: Path) -> str:
    if path.is_symlink():
        return f"link {path.readlink()}"
    return "folder" if path.is_dir() else f"file {path.stat().st_mode & stat.S_IXUSR} {digest(path.read_bytes())}"
