"""Copies a checkout's files for the sandboxes. The model and built images get whatever is copied."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from gating.workspace.file_names import folders_of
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

    def add(self, group: set[Path], root: Path, name: str) -> None:
        group.add(Path(name))
        self.files[Path(name)] = root / name


class _File(NamedTuple):
    """`name` is the path from the checkout's root. It is a string, because `pathlib` would take longer than copying.

    `stored` is the repository, mode and blob of a file that may differ from git's version.
    `is_hidden` means that git has been told to overlook the difference, or that git's version is encrypted.
    """

    name: str
    is_tracked: bool
    stored: tuple[Path, str, str] | None = None
    is_hidden: bool = False
    size: int = 0


def export_files(root: Path, tree: Path, output: Path | None) -> LeftOut:
    """Copy the files of the checkout `root` to `tree`. Raises UserError."""
    files = list(_files_of(root))
    if output and root in (output := output.expanduser().resolve()).parents:
        start = f"{output.relative_to(root)}/"
        files = [file for file in files if not file.name.startswith(start)]
    left_out, is_run_folder = LeftOut(), cache(_is_run_folder)
    wanted = []
    for file in files:
        places = [] if file.is_tracked else [Path(place) for place in (*folders_of(file.name), file.name)]
        if dotenv := next((place for place in places if _DOTENV.fullmatch(place.name)), None):
            left_out.credentials.add(dotenv)
        elif run := next((place for place in places[:-1] if is_run_folder(root / place)), None):
            left_out.runs.add(run)
            left_out.files[places[-1]] = root / file.name
        else:
            wanted.append(file)
    if sum(file.size for file in wanted) > MAX_GIGABYTES << 30:
        raise UserError(f"{root} holds over {MAX_GIGABYTES} GiB that git does not ignore. Ignore the data.")
    make_folder = cache(lambda folder: (tree / folder).mkdir(parents=True, exist_ok=True))
    for file in wanted:
        try:
            _copy(file, root, tree, left_out, make_folder)
        except OSError as error:
            advice = "Fix that, or have git ignore it."
            raise UserError(f"Could not copy {root / file.name}: {error.strerror}. {advice}") from None
    if not any(tree.glob("*")):
        raise UserError(" ".join([f"{root} has no files to work on. Check --repo.", *left_out.notes]))
    return left_out


def _copy(file: _File, root: Path, tree: Path, left_out: LeftOut, make_folder: Callable[[str], None]) -> None:
    if not file.is_tracked and _holds_credentials(root / file.name):
        left_out.add(left_out.credentials, root, file.name)
        return
    make_folder(file.name.rpartition("/")[0])
    if file.stored and _restore_if_private(file, root, tree, *file.stored):
        left_out.add(left_out.hidden_changes if file.is_hidden else left_out.secret_changes, root, file.name)
    else:
        shutil.copy(f"{root}/{file.name}", f"{tree}/{file.name}", follow_symlinks=False)


def _holds_credentials(path: Path) -> bool:
    from harness.solve.credentials import holds_credentials  # A clean checkout need not wait for this import.

    return not path.is_symlink() and holds_credentials(path)


def _restore_if_private(file: _File, root: Path, tree: Path, repository: Path, mode: str, blob: str) -> bool:
    """Write git's version to `tree`, and return True, if the file has changes that are hidden or add credentials."""
    from harness.solve.credentials import adds_credentials

    stored = HostGit(repository).exact_output("cat-file", "blob", blob)
    path, copy = root / file.name, tree / file.name
    present = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
    is_changed = present.replace(b"\r\n", b"\n") != stored.replace(b"\r\n", b"\n")
    if not (is_changed and (file.is_hidden or adds_credentials(Path(file.name), stored, present))):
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


def _files_of(root: Path, start: str = "", is_tracked: bool = True) -> Iterator[_File]:
    """Files and links that are tracked or not ignored, with those of submodules. No link is followed.

    `start` is a repository's folder within `root`. All the files of an untracked repository count as untracked.
    """
    git = HostGit(repository := root / start)
    untracked = git.records("ls-files", "-z", "--others", "--exclude-standard")
    files = {name: _File(start + name.removesuffix("/"), is_tracked=False) for name in untracked}
    encrypted = set(git.records("ls-files", "-z", "--", *_ENCRYPTED))
    for record in git.records("ls-files", "-z", "--stage", "--modified", "-v"):  # A modified file comes again, as C.
        details, _, name = record.partition("\t")
        tag, mode, blob, _ = details.split()
        is_hidden = tag == "S" or tag.islower() or name in encrypted  # S is skip-worktree, h is assume-unchanged.
        may_differ = (is_hidden or tag == "C") and mode != _SUBMODULE_MODE
        files[name] = _File(start + name, is_tracked, (repository, mode, blob) if may_differ else None, is_hidden)
    is_folder = cache(lambda name: (status := _status(f"{root}/{name}")) is not None and stat.S_ISDIR(status.st_mode))
    for file in files.values():
        # A tracked folder may have been replaced by a link.
        if not (all(map(is_folder, folders_of(file.name))) and (status := _status(f"{root}/{file.name}"))):
            continue
        if stat.S_ISLNK(status.st_mode) or stat.S_ISREG(status.st_mode):
            yield file._replace(size=status.st_size)
        elif (root / file.name / ".git").exists():
            yield from _files_of(root, f"{file.name}/", file.is_tracked)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None
