"""The manifest of a solve: which issue it is about, and on which files."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from evaluation.digest import digest, digest_texts
from evaluation.run_folder import Manifest, ManifestEntry
from harness.settings import Settings
from harness.solve.issue import Issue
from harness.solve.paths import short_name


def manifest_of(repository: str, issue: Issue, tree: Path, settings: Settings) -> Manifest:
    inputs = digest_texts(issue.text, digest(os.fsencode("".join(_describe_tree(tree)))))[:12]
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


def _describe_tree(tree: Path) -> Iterator[str]:
    """Each file's path, content and executable bit, and where each link points."""
    for folder, folders, files in os.walk(tree):
        folders.sort()
        yield f"{os.path.relpath(folder, tree)}/\0"
        yield from (f"{name}\0{_describe(Path(folder, name))}\0" for name in sorted([*folders, *files]))


def _describe(path: Path) -> str:
    if path.is_symlink():
        return f"link {path.readlink()}"
    return "folder" if path.is_dir() else f"file {path.stat().st_mode & stat.S_IXUSR} {digest(path.read_bytes())}"
