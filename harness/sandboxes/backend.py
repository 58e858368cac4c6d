"""The one switch between Docker sandboxes and local sandboxes."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil

from evaluation.datasets.instance import Instance
from gating.workspace.sandbox import OpenSandbox
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.cleanup import remove_orphans
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.image_cache import ImageCache
from harness.sandboxes.images import docker_client
from harness.sandboxes.local import LocalSandbox

HoldImage = Callable[[str, Callable[[], None]], AbstractContextManager[None]]
"""See `ImageCache.holding`."""

MOST_DEFAULT_JOBS = 16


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

    def opener_for(self, instance: Instance) -> OpenSandbox:
        """Opens sandboxes at the instance's commit, with its own limit on memory if it has one."""
        options = replace(self.options, memory=instance.memory or self.options.memory)
        return partial(DockerSandbox, instance.image, options, checkout=instance.checkout, env=instance.env)

    def default_jobs(self, memory_per_job: int = 1) -> int:
        """As many jobs as fit the engine's machine, which may be a virtual machine or another host."""
        engine = docker_client().info()
        return jobs_that_fit(engine["NCPU"], engine["MemTotal"], memory_per_job)

    @contextmanager
    def images(self, output: Path, disk_budget: float, note: Callable[[str], None]) -> Iterator[HoldImage]:
        """The image cache of the run that writes to `output`. The images that it pulls are removed at the end."""
        remove_orphans()
        with ImageCache(output, self.options, disk_budget, note=note) as cache:
            yield cache.holding


class LocalBackend:
    """Has the methods of `DockerBackend`. Here an instance's `image` names the folder of its repository."""

    uses_images = False

    def check(self) -> None:
        pass

    def opener(self, image: str, repo: Path | None = None) -> OpenSandbox:
        return partial(LocalSandbox, repo or Path(image))

    def opener_for(self, instance: Instance) -> OpenSandbox:
        return partial(LocalSandbox, Path(instance.image), instance.checkout)

    def default_jobs(self, memory_per_job: int = 1) -> int:
        return jobs_that_fit(os.cpu_count() or 1, psutil.virtual_memory().total, memory_per_job)

    def images(
        self, output: Path, disk_budget: float, note: Callable[[str], None]
    ) -> AbstractContextManager[HoldImage]:
        return nullcontext(lambda image, check: nullcontext())


def jobs_that_fit(cores: int, memory: int, memory_per_job: int) -> int:
    return max(1, min(cores, memory // memory_per_job, MOST_DEFAULT_JOBS))


def backend_for(options: SandboxOptions) -> DockerBackend | LocalBackend:
    return DockerBackend(options) if options.sandbox == "docker" else LocalBackend()
