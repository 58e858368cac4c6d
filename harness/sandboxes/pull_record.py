"""Records in a file which images a run pulled, so that they can be removed even after a kill."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from evaluation.digest import digest
from evaluation.files import write_atomically
from harness.sandboxes.images import docker_client, id_of


@dataclass(frozen=True)
class PulledImage:
    """`size` counts shared layers in full, so a budget errs on the safe side."""

    id: str
    size: int


class PullRecord:
    """The `images` that one process must remove. The process holds the record's lock for as long as it lives."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        self.images: dict[str, PulledImage] = {}

    @classmethod
    def for_run(cls, run: Path) -> Self:
        """A new record, which takes over those that dead processes left for the same run folder."""
        key = digest(bytes(run.resolve()))[:16]
        pulls = cls(_records() / f"{key}-{uuid.uuid4().hex}.json")
        for abandoned in cls.abandoned(f"{key}-*.json"):
            pulls.add(abandoned.images)
            abandoned.images = {}
        return pulls

    @classmethod
    def abandoned(cls, pattern: str = "*.json") -> Iterator[Self]:
        """Yield each dead process's record. A record stays locked until the next one is requested."""
        for path in sorted(_records().glob(pattern)):
            pulls = cls(path)
            try:
                pulls._lock.acquire(blocking=False)
                pulls.images = {name: PulledImage(**image) for name, image in json.loads(path.read_bytes()).items()}
                yield pulls
            except (Timeout, FileNotFoundError):  # Its process is alive, or has just cleared up.
                continue
            finally:
                pulls.close()

    def add(self, images: dict[str, PulledImage]) -> None:
        self.images |= images
        self._save()

    def remove(self, name: str) -> bool:
        """Remove an image, and say whether it was removed.

        An image that a container uses stays on record. If the name now belongs to another image, that image is left
        alone.
        """
        with suppress(OSError):  # The SDK's errors are of this kind too.
            if is_ours := id_of(name) == self.images[name].id:
                docker_client().api.remove_image(name)
            del self.images[name]
            self._save()
            return is_ours
        return False

    def remove_all(self) -> list[str]:
        return [name for name in list(self.images) if self.remove(name)]

    def close(self) -> None:
        if self._lock.is_locked and not self.images:
            self._path.unlink(missing_ok=True)
            Path(self._lock.lock_file).unlink(missing_ok=True)
        self._lock.release(force=True)

    def _save(self) -> None:
        self._lock.acquire()
        write_atomically(self._path, json.dumps({name: asdict(image) for name, image in self.images.items()}))


def remove_abandoned_images() -> list[str]:
    """Remove the images that dead runs pulled and left, and return their names."""
    return [name for pulls in PullRecord.abandoned() for name in pulls.remove_all()]


def measure(image: str) -> PulledImage | None:
    """The image's id and size.

    The size is from the engine's list, since with containerd `inspect` gives it compressed.
    """
    image_id = id_of(image)
    return next(
        (PulledImage(each["Id"], each["Size"]) for each in docker_client().api.images() if each["Id"] == image_id), None
    )


def _records() -> Path:
    return user_state_path("srma") / "pulled"
