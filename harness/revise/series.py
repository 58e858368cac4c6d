"""A series of patches, each on top of the last, and how far along it a folder is."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gating.common.errors import UserError
from harness.solve.git import HostGit, HostGitError, make_bare_repository

_DIFF = ("diff-tree", "-r", "-p", "--binary")
_BLOB_IDS = re.compile(rb"^index (\w{7})\w*\.\.(\w{7})", re.MULTILINE)


@dataclass(frozen=True)
class Series:
    """`trees[n]` has the folder's patched files as they are after `n` patches. The folder is at `trees[applied]`."""

    git: HostGit
    trees: list[str]
    applied: int

    def diff(self, start: int, stop: int = -1) -> bytes:
        """One patch from after `start` patches to after `stop`, which by default is all of them."""
        return self.git.exact_output(*_DIFF, self.trees[start], self.trees[stop])

    def undo(self, start: int, stop: int) -> str:
        """The reverse of `diff`. Files go in as binary, since they may not be UTF-8."""
        as_binary = ("-c", "diff.default.binary=true", "-c", "core.quotePath=true")
        return self.git.exact_output(*as_binary, *_DIFF, self.trees[stop], self.trees[start]).decode(errors="replace")

    def move_folder_to(self, place: int) -> None:
        """Change the folder's files to what they are after `place` patches."""
        if patch := self.diff(self.applied, place):
            with tempfile.NamedTemporaryFile(prefix="srma-", buffering=0) as file:
                file.write(patch)
                self.git("apply", "--whitespace=nowarn", file.name)


@contextmanager
def open_series(folder: Path, patches: Sequence[bytes]) -> Iterator[Series]:
    """Raises UserError if the files in `folder` fit no place in the series.

    Repeated code can make a patch fit both forwards and in reverse. The ids of the files that it was made on decide.
    """
    with tempfile.TemporaryDirectory(prefix="srma-") as scratch:
        git = make_bare_repository(Path(scratch, "git"))
        git = HostGit(folder).with_variables(**git.variables, GIT_WORK_TREE=str(folder))
        files = [Path(scratch, f"{number}.diff") for number in range(len(patches))]
        for file, patch in zip(files, patches, strict=True):
            file.write_bytes(patch)
        present, fitting = _tree_of_patched_files(git, files), []
        for applied in reversed(range(len(files) + 1)):
            with suppress(HostGitError):
                before = _trees_after(git, present, files[:applied][::-1], "--reverse")
                after = _trees_after(git, present, files[applied:])
                fitting.append(Series(git, [*reversed(before), present, *after], applied))
        if not fitting:
            raise UserError(
                "The files have changed where the earlier patch changes them, so it is neither applied nor applicable. "
                "Undo those edits, or push them to a pull request and revise that."
            )
        yield max(fitting, key=lambda series: _matching_files(series, patches))


def _tree_of_patched_files(git: HostGit, files: list[Path]) -> str:
    listed = [line for file in files if file.stat().st_size for line in git.records("apply", "--numstat", "-z", file)]
    paths = {line.split("\t", 2)[2] for line in listed}
    present = [path for path in paths if (git.folder / path).is_file() or (git.folder / path).is_symlink()]
    git("update-index", "--add", "--", *present)
    return git("write-tree")


def _trees_after(git: HostGit, tree: str, files: list[Path], *flags: str) -> list[str]:
    git("read-tree", tree)
    trees = []
    for file in files:
        if file.stat().st_size:
            git("apply", "--cached", "--whitespace=nowarn", *flags, file)
        trees.append(git("write-tree"))
    return trees


def _matching_files(series: Series, patches: Sequence[bytes]) -> int:
    return sum(
        len(set(_BLOB_IDS.findall(patch)) & set(_BLOB_IDS.findall(series.diff(number, number + 1))))
        for number, patch in enumerate(patches)
    )
