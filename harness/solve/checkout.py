"""The user's own checkout. Only `apply` writes to it."""

import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gating.common.errors import UserError
from harness.github.addresses import RepositoryAddress, parse_remote
from harness.solve.git import HostGit, HostGitError, make_bare_repository

MAX_GIGABYTES = 8

_LIST_FILES = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=.env", "--exclude=.env.*")


@dataclass(frozen=True)
class Checkout:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> "Checkout":
        """Raises UserError unless `folder` is the top of a git working tree."""
        folder = folder.expanduser().resolve()
        if not folder.is_dir():
            raise UserError(f"There is no folder {folder}. Give --repo the path of a git checkout.")
        try:
            root = Path(HostGit(folder)("rev-parse", "--show-toplevel"))
        except HostGitError as error:
            raise UserError(f"{folder} is no git checkout ({error}). Run `git init` there if it is new.") from None
        if not root.samefile(folder):
            raise UserError(f"{folder} is only a part of the checkout {root}. Give --repo the whole.")
        return cls(root)

    @property
    def head(self) -> str | None:
        """The commit that is checked out, or None before the first one."""
        return HostGit(self.root).resolve("HEAD")

    @property
    def branch(self) -> str | None:
        return HostGit(self.root)("branch", "--show-current") or None

    @property
    def origin(self) -> RepositoryAddress | None:
        return parse_remote(HostGit(self.root).ask("config", "remote.origin.url") or "")

    @property
    def name(self) -> str:
        """The same for every clone of one repository, so that they share a strategy memory."""
        return str(self.origin or self.root)

    def has_changes(self) -> bool:
        return bool(HostGit(self.root)("status", "--porcelain", "--untracked-files=normal"))

    def export(self, tree: Path, output: Path | None = None) -> None:
        """Copy the working tree as it stands to `tree`, without `.git`, ignored files or our own `output`."""
        files = list(_files_of(self.root))
        if output and self.root in (output := output.expanduser().resolve()).parents:
            files = [file for file in files if not file.is_relative_to(output)]
        if not files:
            raise UserError(f"{self.root} has no files to work on. Check --repo.")
        if sum(file.lstat().st_size for file in files) > MAX_GIGABYTES << 30:
            raise UserError(f"{self.root} holds over {MAX_GIGABYTES} GiB that git does not ignore. Ignore the data.")
        for file in files:
            copy = tree / file.relative_to(self.root)
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy, follow_symlinks=False)
            except OSError as error:
                raise UserError(f"Could not copy {file}: {error.strerror}. Fix that, or have git ignore it.") from None

    def apply(self, patch_file: Path) -> None:
        """Apply the whole patch, or raise UserError and change nothing. A patch that is applied already is no error.

        The patch was made from the files' exact bytes. So git runs with a scratch repository that converts no line
        endings.
        """
        with tempfile.TemporaryDirectory(prefix="srma-") as scratch:
            make_bare_repository(Path(scratch))
            git = HostGit(self.root).with_variables(GIT_DIR=scratch, GIT_WORK_TREE=str(self.root))
            try:
                paths = [
                    self.root / line.split("\t", 2)[2] for line in git.records("apply", "--numstat", "-z", patch_file)
                ]
                with _keeping_permissions(paths):
                    git("apply", "--whitespace=nowarn", patch_file)
            except HostGitError as error:
                if git.ask("apply", "--reverse", "--check", patch_file) is None:
                    raise UserError(f"The patch does not fit {self.root} ({error}). Merge it by hand.") from None


@contextmanager
def _keeping_permissions(paths: list[Path]) -> Iterator[None]:
    """Restore the files' permissions afterwards, except for an executable bit that the patch changed.

    Git writes each patched file anew, as 0644 or 0755.
    """
    before = {path: path.stat().st_mode for path in paths if _is_regular(path)}
    yield
    for path, mode in before.items():
        if _is_regular(path):
            if (path.stat().st_mode ^ mode) & stat.S_IXUSR:
                mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
            path.chmod(stat.S_IMODE(mode))


def _is_regular(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _files_of(root: Path) -> Iterator[Path]:
    """Files and links that are tracked or not ignored, with those of submodules. No link is followed."""
    resolve = cache(Path.resolve)
    for name in dict.fromkeys(HostGit(root).records(*_LIST_FILES)):
        path = root / name
        if resolve(path.parent) != path.parent:  # A tracked folder has been replaced by a link.
            continue
        try:
            mode = path.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield path
        elif (path / ".git").exists():
            yield from _files_of(path)
