"""The run folder of a solve, which may be used again only for the same work."""

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from agents.events import Replied
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from gating.common.errors import UserError
from harness.settings import Settings
from harness.solve.issue import Issue
from harness.solve.paths import digest, new_run_folder, short_name


def open_run(
    output: Path | None, repository: str, issue: Issue, tree: Path, settings: Settings
) -> tuple[RunFolder, str]:
    """A new or an earlier run, and the name of its one instance.

    Raises UserError if the issue, the tree, or a setting that shapes the result is not as in the earlier one.
    One that has paid for nothing begins anew, since its error or warning asked for just such a change.
    """
    path = (output or new_run_folder(repository)).expanduser().resolve()
    name = f"{short_name(repository)}-{issue.name}"
    listing = ManifestEntry(repository, digest=digest(issue.text, _digest_tree(tree)))
    manifest = Manifest("solve", settings.record(), {name: listing})
    if not RunFolder.exists(path):
        return RunFolder.create(path, manifest), name
    run = RunFolder.open(path)
    if run.manifest.command != "solve" or name not in run.manifest.instances:
        raise UserError(f"{path} holds a run of another issue. Give a new --output.")
    with run.lock():
        if not _has_paid(run, name):
            _begin_anew(run, name, manifest)
    if run.manifest.instances[name].digest != listing.digest:
        raise UserError(
            f"The issue or the repository's files have changed since {path} began. "
            "Give a new --output, or if only the branch has moved, give --ref the earlier base commit."
        )
    if changes := settings.changes_from(run.manifest.settings):
        raise UserError(
            f"{path} began with other settings: {'; '.join(changes)}. Restore them, or give a new --output."
        )
    return run, name


def _has_paid(run: RunFolder, name: str) -> bool:
    result = run.result(name)
    return bool(result and result.usage.calls) or any(isinstance(event, Replied) for event in run.events(name))


def _begin_anew(run: RunFolder, name: str, manifest: Manifest) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(run.folder(name))
    run.amend(manifest)
    run.rebuild_predictions()


def _digest_tree(tree: Path) -> str:
    """Covers each file's path, content and executable bit, and where each link points."""
    whole = hashlib.sha256()
    for folder, folders, files in os.walk(tree):
        folders.sort()
        whole.update(os.fsencode(f"{os.path.relpath(folder, tree)}/\0"))
        for name in sorted([*folders, *files]):
            whole.update(os.fsencode(f"{name}\0{_describe(Path(folder, name))}\0"))
    return whole.hexdigest()


def _describe(path: Path) -> str:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link {path.readlink()}"
    if stat.S_ISDIR(mode):
        return "folder"
    with path.open("rb") as file:
        return f"file {mode & stat.S_IXUSR} {hashlib.file_digest(file, 'sha256').hexdigest()}"
