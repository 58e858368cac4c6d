"""Keeps a run's images within a disk budget. An image that the user already had is never removed."""

import shutil
import socket
import threading
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Self

from gating.common.errors import UserError
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.images import docker_client, ensure_image, id_of
from harness.sandboxes.pull_limit import WINDOW_HOURS, Patience
from harness.sandboxes.pull_record import PullRecord, measure

GB = 10**9
RESERVE = 2 * GB
"""Free space that pulls leave for containers and logs."""

_POLL_SECONDS = 1.0
_LONGEST_WAIT = (WINDOW_HOURS + 0.25) * 3600


class DiskFull(UserError):
    """The engine's disk has too little room, and the run has no image left to remove."""


class ImageCache:
    """Pulls images on request, and removes the images that it pulled once they are no longer held. Thread-safe.

    Request the instances of one image in a row: an image that nobody holds is removed as soon as another is requested.
    `budget` is in GB, and 0 is no limit. Pulls leave `reserve` bytes free. The cache takes over the images that a
    killed process pulled for the same `run` folder. A pull waits out a registry's pull limit, and tells `note`. Use it
    in a `with` block.
    """

    def __init__(
        self,
        run: Path,
        options: SandboxOptions,
        budget: float,
        reserve: int = RESERVE,
        note: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._note = note
        self._run, self._options, self._budget, self._reserve = run, options, budget * GB, reserve
        self._holders: Counter[str] = Counter()
        self._latest: str | None = None
        self._largest = 0
        self._asking = threading.Lock()
        self._changed = threading.Condition()

    def __enter__(self) -> Self:
        self._pulls = PullRecord.for_run(self._run)
        self._largest = max((image.size for image in self._pulls.images.values()), default=0)
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._pulls.remove_all()
            self._pulls.close()

    @contextmanager
    def holding(self, image: str, check: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Keep `image` in the engine during the block. If it has to be pulled, first wait until there is room.

        `check` is called during any wait, and ends it by raising. Raises DiskFull, or what `ensure_image` raises.
        """
        try:
            self._fetch(image, check)
            yield
        finally:
            with self._changed:
                self._holders[image] -= 1
                self._remove_idle(self._holders)
                self._changed.notify_all()

    def _fetch(self, image: str, check: Callable[[], None]) -> None:
        with self._changed:
            self._holders[image] += 1
            self._latest = image
            self._remove_idle(self._holders)
        if id_of(image):
            _require_free(self._reserve // 10)  # On a full disk, failing commands would look like the agent's fault.
            return
        with self._one_pull_at_a_time(check):
            with self._changed:
                while not id_of(image) and not self._make_room():
                    check()
                    self._changed.wait(_POLL_SECONDS)
            patience = Patience(_LONGEST_WAIT, check, self._note)
            if ensure_image(image, self._options, patience) and (pulled := measure(image)):
                with self._changed:
                    self._largest = max(self._largest, pulled.size)
                    self._pulls.add({image: pulled})

    @contextmanager
    def _one_pull_at_a_time(self, check: Callable[[], None]) -> Iterator[None]:
        """An image's size is known only after its pull, so two pulls at once could overrun the budget."""
        while not self._asking.acquire(timeout=_POLL_SECONDS):
            check()
        try:
            yield
        finally:
            self._asking.release()

    def _make_room(self) -> bool:
        """Remove idle images if needed, and say whether another image as large as the largest so far now fits.

        The budget always allows one image, however large.
        """
        if self._fits_disk() and self._fits_budget():
            return True
        self._remove_idle(self._pulls.images)  # This includes images taken over from a killed run.
        if any(self._holders[name] for name in self._pulls.images):
            return self._fits_disk() and self._fits_budget()
        _require_free(self._largest + self._reserve)
        return True

    def _fits_disk(self) -> bool:
        return _is_free(self._largest + self._reserve)

    def _fits_budget(self) -> bool:
        used = sum(image.size for image in self._pulls.images.values())
        return not self._budget or used + self._largest <= self._budget

    def _remove_idle(self, among: Container[str]) -> None:
        for name in list(self._pulls.images):
            if name in among and not self._holders[name] and name != self._latest:
                self._pulls.remove(name)


def free_space() -> int | None:
    """Bytes free where the engine keeps images. None if that is on another machine, as with Docker Desktop."""
    try:
        return shutil.disk_usage(folder).free if (folder := _engine_folder()) else None
    except OSError:
        return None


def _is_free(size: int) -> bool:
    return (free := free_space()) is None or free >= size


def _require_free(size: int) -> None:
    if not _is_free(size):
        raise DiskFull(f"Docker's disk has less than {size / GB:.1f} GB free. Make room on it.")


@cache
def _engine_folder() -> str | None:
    engine = docker_client().info()
    return str(engine["DockerRootDir"]) if engine["Name"] == socket.gethostname() else None
