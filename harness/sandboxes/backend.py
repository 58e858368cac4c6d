"""The one switch between Docker sandboxes and local sandboxes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gating.workspace.sandbox import OpenSandbox
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.cleanup import remove_orphans
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.image_cache import ImageCache
from harness.sandboxes.images import docker_client
from harness.sandboxes.local import LocalSandbox

HoldImage = Callable[[str, Callable[[], None]], AbstractContextManager[None]]
"""See `ImageCache.holding`."""


@dataclass(frozen=True)
class DockerBackend:
    options: SandboxOptions
    uses_images = True

    def check(self) -> None:
        """Raise UserError if no sandbox could start."""
        docker_client()

    def opener(self, image: str, repo: Path | None = None) -> OpenSandbox:
        """Opens sandboxes of `image`. If `repo` is given, its files replace the image's repository."""
        return partial(DockerSandbox, image, self.options, repo=repo)

    @contextmanager
    def images(self, output: Path, disk_budget: float) -> Iterator[HoldImage]:
        """The image cache of the run that writes to `output`. The images that it pulls are removed at the end."""
        remove_orphans()
        with ImageCache(output, self.options, disk_budget) as cache:
            yield cache.holding


class LocalBackend:
    """Has the methods of `DockerBackend`. Here an instance's `image` names the folder of its repository."""

    uses_images = False

    def check(self) -> None:
        pass

    def opener(self, image: str, repo: Path | None = None) -> OpenSandbox:
        return partial(LocalSandbox, repo or Path(image))

    def images(self, output: Path, disk_budget: float) -> AbstractContextManager[HoldImage]:
        return nullcontext(lambda image, check: nullcontext())


def backend_for(options: SandboxOptions) -> DockerBackend | LocalBackend:
    return DockerBackend(options) if options.sandbox == "docker" else LocalBackend()
