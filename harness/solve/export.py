"""Copies a checkout's files for the sandboxes. The model and built images get whatever is copied."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from harness.solve.git import HostGit

MAX_GIGABYTES = 8

_DOTENV = re.compile(r"\.env(\..*)?")
_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"
_ENCRYPTED = [f":(attr:filter={name})" for name in ("git-crypt", "git-agecrypt", "crypt", "sops", "strongbox")]


@dataclass(frozen=True)
class LeftOut:
    """The names to show the user. `files` maps paths in the tree to the local files that srma 0.1.0 copied there."""

    credentials: set[Path] = field(default_factory=set)
    runs: set[Path] = field(default_factory=set)
    hidden_changes: set[Path] = field(default_factory=set)
    secret_changes: set[Path] = field(default_factory=set)
    files: dict[Path, Path] = field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        groups = {
            "untracked files that seem to hold credentials (`git add` a file to include it)": self.credentials,
            "changes that seem to add credentials (`git add` a file to include its changes)": self.secret_changes,
            "earlier run folders": self.runs,
            "what skip-worktree, assume-unchanged or encryption hides (git's version is used)": self.hidden_changes,
        }
        return tuple(
            f"Left out {what}: {', '.join(sorted(map(str, paths)))}" for what, paths in groups.items() if paths
        )


@dataclass(frozen=True)
class _File:
    """`stored` is the repository, mode and blob of a file that may differ from git's version.

    `is_hidden` means that git has been told to overlook the difference, or that git's version is encrypted.
    """

    path: Path
    is_tracked: bool
    stored: tuple[Path, str, str] | None = None
    is_hidden: bool = False


def export_files(root: Path, tree: Path, output: Path | None) -> LeftOut:
    """Copy the files of the checkout `root` to `tree`. Raises UserError."""
    files = list(_files_of(root))
    if output and root in (output := output.expanduser().resolve()).parents:
        files = [file for file in files if not file.path.is_relative_to(output)]
    left_out, is_run_folder = LeftOut(), cache(_is_run_folder)
    wanted = []
    for file in files:
        name = file.path.relative_to(root)
        places = [] if file.is_tracked else [*reversed(name.parents[:-1]), name]
        if dotenv := next((place for place in places if _DOTENV.fullmatch(place.name)), None):
            left_out.credentials.add(dotenv)
        elif run := next((place for place in places[:-1] if is_run_folder(root / place)), None):
            left_out.runs.add(run)
            left_out.files[name] = file.path
        else:
            wanted.append((file, name))
    if sum(file.path.lstat().st_size for file, _ in wanted) > MAX_GIGABYTES << 30:
        raise UserError(f"{root} holds over {MAX_GIGABYTES} GiB that git does not ignore. Ignore the data.")
    for file, name in wanted:
        try:
            _copy(file, tree, name, left_out)
        except OSError as error:
            raise UserError(f"Could not copy {file.path}: {error.strerror}. Fix that, or have git ignore it.") from None
    if not any(tree.glob("*")):
        raise UserError(" ".join([f"{root} has no files to work on. Check --repo.", *left_out.notes]))
    return left_out


def _copy(file: _File, tree: Path, name: Path, left_out: LeftOut) -> None:
    if not file.is_tracked and not file.path.is_symlink():
        from harness.solve.credentials import holds_credentials  # A clean checkout need not wait for this import.

        if holds_credentials(file.path):
            left_out.credentials.add(name)
            left_out.files[name] = file.path
            return
    (tree / name).parent.mkdir(parents=True, exist_ok=True)
    if file.stored and _restore_if_private(file, name, tree / name, *file.stored):
        (left_out.hidden_changes if file.is_hidden else left_out.secret_changes).add(name)
        left_out.files[name] = file.path
    else:
        shutil.copy(file.path, tree / name, follow_symlinks=False)


def _restore_if_private(file: _File, name: Path, copy: Path, repository: Path, mode: str, blob: str) -> bool:
    """Write git's version to `copy`, and return True, if the file has changes that are hidden or add credentials."""
    from harness.solve.credentials import adds_credentials

    stored = HostGit(repository).exact_output("cat-file", "blob", blob)
    present = os.fsencode(file.path.readlink()) if file.path.is_symlink() else file.path.read_bytes()
    is_changed = present.replace(b"\r\n", b"\n") != stored.replace(b"\r\n", b"\n")
    if not (is_changed and (file.is_hidden or adds_credentials(name, stored, present))):
        return False
    if mode == _LINK_MODE:
        copy.symlink_to(os.fsdecode(stored))
    else:
        copy.write_bytes(stored)
        copy.chmod(stat.S_IMODE(int(mode, 8)))
    return True


def _is_run_folder(folder: Path) -> bool:
    try:
        RunFolder.open(folder)
    except (UserError, OSError):
        return False
    return True


def _files_of(root: Path, is_tracked: bool = True) -> Iterator[_File]:
    """Files and links that are tracked or not ignored, with those of submodules. No link is followed.

    All the files of an untracked repository inside the checkout count as untracked.
    """
    git, resolve = HostGit(root), cache(Path.resolve)
    untracked = git.records("ls-files", "-z", "--others", "--exclude-standard")
    files = {name: _File(root / name, is_tracked=False) for name in untracked}
    encrypted = set(git.records("ls-files", "-z", "--", *_ENCRYPTED))
    for record in git.records("ls-files", "-z", "--stage", "--modified", "-v"):  # A modified file comes again, as C.
        details, _, name = record.partition("\t")
        tag, mode, blob, _ = details.split()
        is_hidden = tag == "S" or tag.islower() or name in encrypted  # S is skip-worktree, h is assume-unchanged.
        may_differ = (is_hidden or tag == "C") and mode != _SUBMODULE_MODE
        files[name] = _File(root / name, is_tracked, (root, mode, blob) if may_differ else None, is_hidden)
    for file in files.values():
        if resolve(file.path.parent) != file.path.parent:  # A tracked folder has been replaced by a link.
            continue
        if file.path.is_symlink() or file.path.is_file():
            yield file
        elif (file.path / ".git").exists():
            yield from _files_of(file.path, file.is_tracked)
