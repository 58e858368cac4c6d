"""Doing slow preparation once for all the sandboxes that begin with the same files.

Storing a repository's files takes seconds, and an episode has four sandboxes. Unpacking what the first one stored takes
a fraction of that. The copy is made before any agent has run, so it cannot carry an agent's changes.
"""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Generic, TypeVar

from gating.workspace.sandbox import Sandbox, SandboxError

Value = TypeVar("Value")

_TIMEOUT = 900
_LARGEST_COPY = 128 << 20

_PACK = "cd {folder} && (($(du -sk . | cut -f1) <= {kilobytes})) && tar -cf - . 2>/dev/null"
_UNPACK = "rm -rf {folder} && mkdir {folder} && tar -xf - -C {folder}"


class Once(Generic[Value]):
    """Remembers a value for each of the `most` keys that were used last. Thread-safe."""

    def __init__(self, most: int) -> None:
        self._lock = threading.Lock()
        self._slot: Callable[[Hashable], tuple[threading.Lock, list[Value]]]
        self._slot = lru_cache(most)(lambda key: (threading.Lock(), []))

    def get(self, key: Hashable, find: Callable[[], Value]) -> Value:
        """Only the first caller with `key` calls `find`, while the others wait. If that raises, the next one tries."""
        with self._lock:
            finding, found = self._slot(key)
        with finding:
            if not found:
                found.append(find())
            return found[0]


_archives = Once[bytes](most=4)


def fill_once(sandbox: Sandbox, purpose: str, folder: str, fill: Callable[[], None]) -> None:
    """Copy `folder`, a quoted bash word, from a sandbox with the same `$SRMA_ORIGIN`, or else make it with `fill`."""
    is_filled = False

    def fill_and_pack() -> bytes:
        nonlocal is_filled
        fill()
        is_filled = True
        return _pack(sandbox, folder)

    origin = sandbox.run('printf %s "$SRMA_ORIGIN"').text
    archive = _archives.get((origin, purpose), fill_and_pack) if origin else b""
    if is_filled:
        return
    if archive:
        _unpack(sandbox, folder, archive)
    else:
        fill()


def _pack(sandbox: Sandbox, folder: str) -> bytes:
    """Returns no bytes if the folder is too large to hold in memory, or if there is no tar."""
    command = _PACK.format(folder=folder, kilobytes=_LARGEST_COPY >> 10)
    done = sandbox.run(command, timeout=_TIMEOUT, limit=2 * _LARGEST_COPY)
    return b"" if done.status or done.omitted else done.output


def _unpack(sandbox: Sandbox, folder: str, archive: bytes) -> None:
    done = sandbox.run(_UNPACK.format(folder=folder), timeout=_TIMEOUT, stdin=archive, limit=1000)
    if done.status:
        raise SandboxError(f"The repository could not be copied into the sandbox: {' '.join(done.text.split())}")
