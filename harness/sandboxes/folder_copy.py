"""Makes a sandbox's repository a copy of a folder on the host, and touches only the files that differ."""

import hashlib
import io
import os
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from evaluation.digest import digest
from gating.workspace.git import PrivateGit
from gating.workspace.sandbox import Sandbox
from harness.sandboxes.repository import IS_OURS, files_in, run_script

# Prints the index, an empty record, and the names of the tracked files. The index of a repository that srma made
# describes the bytes on disk, so starting from that index spares git reading the files again.
_TRACKED = f"""
if {IS_OURS}; then cp -p .git/index "$GIT_DIR/index"; fi
git ls-files -z --stage
printf '\\0'
[[ ! -d .git ]] || GIT_DIR=.git git -c safe.directory='*' ls-files -z || true
"""

# Given each file's expected mode and blob, git lists the files that differ.
_DIFFERING = """
git update-index -z --index-info
git update-index -q --refresh
git diff-files -z --name-only
"""

_REMOVE_TRACKED = """
export GIT_INDEX_FILE=$SRMA_DIR/index
cp .git/index "$GIT_INDEX_FILE" && git update-index --force-remove -z --stdin && git rm -rqf --ignore-unmatch . || true
rm -f "$GIT_INDEX_FILE"
"""


@dataclass(frozen=True)
class Folder:
    """The `paths` of the files in `root`. Any edit moves a file's change time, and so changes `version`."""

    root: Path
    paths: list[str]
    version: str

    @classmethod
    def read(cls, root: Path) -> "Folder":
        paths = sorted(files_in(root))
        statuses = (os.lstat(f"{root}/{path}") for path in paths)
        return cls(root, paths, digest([str(root), paths, [(s.st_ino, s.st_size, s.st_ctime_ns) for s in statuses]]))


@dataclass(frozen=True)
class FolderCopy:
    """What it takes to turn one image's repository into `folder`. It serves every container of that image.

    The files `in_place` are there already with the same mode and bytes. The rest are copied, and get the time
    `copied_at`. If it `is_complete`, the image has all the files and no others, committed as `commit_files` would.
    """

    folder: Folder
    in_place: frozenset[str]
    is_complete: bool
    copied_at: int

    @classmethod
    def plan(cls, folder: Folder, sandbox: Sandbox) -> "FolderCopy":
        git = PrivateGit(sandbox)
        records = git.records(_TRACKED)
        index, tracked = set(records[: records.index("")]), set(records[records.index("") + 1 :])
        shared = tracked.intersection(folder.paths)
        unknown = {f"{_mode_and_blob(f'{folder.root}/{path}')} 0\t{path}" for path in shared} - index
        in_place = frozenset(shared.difference(git.records(_DIFFERING, sorted(unknown))))
        is_complete = not unknown and len(in_place) == len(tracked) == len(folder.paths) > 0
        return cls(folder, in_place, is_complete, int(time.time()))

    def remove_others(self, sandbox: Sandbox) -> None:
        """Remove the image's tracked files that are not in place. Untracked files, such as build output, stay."""
        run_script(sandbox, _REMOVE_TRACKED, self.in_place)

    @contextmanager
    def archive(self) -> Iterator[IO[bytes]]:
        """A tar file of the files that are not in place."""
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for path in sorted(set(self.folder.paths) - self.in_place):
                    tar.add(f"{self.folder.root}/{path}", path, filter=partial(_as_new, self.copied_at))
            archive.seek(0)
            yield archive


def _as_new(mtime: int, member: tarfile.TarInfo) -> tarfile.TarInfo:
    """The time is the present, or a build tool would take the image's output for newer than a changed source."""
    member.mtime, member.uid, member.gid, member.uname, member.gname = mtime, 0, 0, "root", "root"
    return member


def _mode_and_blob(path: str) -> str:
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        git_mode, content = "120000", os.fsencode(Path(path).readlink())
    else:
        with io.FileIO(path) as file:
            git_mode, content = "100755" if mode & stat.S_IXUSR else "100644", file.readall()
    blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False)
    return f"{git_mode} {blob.hexdigest()}"
