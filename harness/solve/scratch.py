"""The temporary folder that holds a solve's copy of the repository."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def temporary_tree() -> Iterator[Path]:
    """An empty private folder. A lock beside it shows that its process lives, so a later solve can tell if it died."""
    remove_abandoned_trees()
    tree = Path(tempfile.gettempdir()).resolve() / f"srma-tree-{secrets.token_hex(6)}"
    with FileLock(tree.with_suffix(".lock")):
        try:
            tree.mkdir(mode=0o700)
            yield tree
        finally:
            _remove([tree], tree.with_suffix(".lock"))


def remove_abandoned_trees() -> list[Path]:
    """Remove and return the copies that this user's killed solves left. A local sandbox is named after its tree."""
    removed = []
    for lock in Path(tempfile.gettempdir()).glob(f"srma-tree-{'[0-9a-f]' * 12}.lock"):
        with suppress(OSError):  # A lock that is held raises TimeoutError.
            if lock.lstat().st_uid == os.getuid():
                with FileLock(lock, blocking=False):
                    copies = [path for path in lock.parent.glob(f"*{lock.stem}*") if path.is_dir()]
                    _remove(copies, lock)
                    removed += copies
    return removed


def _remove(folders: list[Path], lock: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    lock.unlink(missing_ok=True)
