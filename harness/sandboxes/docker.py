"""The default sandbox: a container with no network, holding the repository."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from evaluation.datasets.checkout import Checkout
from evaluation.digest import digest
from gating.workspace.sandbox import Completed, SandboxError
from gating.workspace.shared_preparation import Once
from harness.options.sandbox import SandboxOptions
from harness.sandboxes import repository
from harness.sandboxes.channel import UNATTENDED
from harness.sandboxes.container import Container
from harness.sandboxes.folder_copy import Folder, FolderCopy
from harness.sandboxes.image_layout import DEFAULT_ROOT, find_activation, find_folder_for, find_repository
from harness.sandboxes.images import UnfitImage, ensure_image, explain

_AS_IT_IS = Checkout()

# Some facts take a second to find and hold for every container of an image, so only the first one looks.
_activations = Once[str](most=256)
_roots = Once[str](most=256)
_is_pruned = Once[bool](most=256)
_copies = Once[FolderCopy](most=4)


class DockerSandbox:
    """Runs commands as the image's own user in a new container of `image`, which is pulled if need be.

    Without `repo`, the repository is the image's own, at `checkout` and less any later history. With it, that folder
    replaces the tracked files in `root`, or else where the image expects the project, and what the image built stays.
    With `for_build`, commands run as root, though still with the home and the environment of the image's user.
    `env` is set for commands only, so it is no part of a saved image. `network` names a Docker network.
    Raises UserError if there is no Docker or the image is unfit, and SandboxError if the container does not start.
    """

    def __init__(
        self,
        image: str,
        options: SandboxOptions,
        *,
        repo: Path | None = None,
        root: str | None = None,
        checkout: Checkout = _AS_IT_IS,
        for_build: bool = False,
        network: str = "none",
        env: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        ensure_image(image, options)
        self._image = image
        self._container = container = Container(image)
        try:
            self._channel = container.start(options, network, for_build)
            self._channel.source(
                _activations.get((container.image_id, for_build), lambda: find_activation(self, image))
            )
            self._channel.export({**UNATTENDED, **env})
            self._trust_every_repository()
            if repo:
                self._copy_in(repo, root)
            else:
                self._check_out(checkout)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise _failure_to_start(image, explain(error)) from error
            raise

    @property
    def container_id(self) -> str:
        return self._container.id

    def run(self, command: str, *, timeout: float = 120, stdin: bytes = b"", limit: int = 1 << 20) -> Completed:
        return self._channel.run(command, timeout, stdin, limit)

    def close(self) -> None:
        self._container.remove()

    def save_as(self, image: str) -> None:
        """Commit the files as `image`, whose working directory is the repository."""
        self._container.save_as(image, self._root)

    def _trust_every_repository(self) -> None:
        """Git refuses a repository that belongs to another user."""
        if self._container.user.is_root:
            self.run("git config --global --add safe.directory '*'")
        else:  # The user may have no home to write in.
            self._container.execute("git config --system --add safe.directory '*' || true")

    def _work_in(self, root: str) -> None:
        self._root = root
        self._container.hand_over(root)
        self._channel.export({"SRMA_ROOT": root})

    def _check_out(self, checkout: Checkout) -> None:
        image_id, workdir = self._container.image_id, self._container.workdir
        root = _roots.get((image_id, checkout), lambda: find_repository(self, self._image, workdir, checkout))
        self._work_in(root)
        if repository.check_out(self, checkout, self._image):
            repository.prune_later_commits(self)
            return  # Each sandbox wrote its files at another time, so they share no SRMA_ORIGIN.
        self._channel.export({"SRMA_ORIGIN": digest([image_id, root])[:32]})
        if not _is_pruned.get((image_id, root), lambda: repository.has_no_later_commits(self)):
            repository.prune_later_commits(self)

    def _copy_in(self, repo: Path, root: str | None) -> None:
        """Copy `repo` into the container, skipping the files that the image already has."""
        folder = Folder.read(repo)
        self._work_in(root or find_folder_for(self, self._container.workdir, folder.paths))
        origin = (self._container.image_id, self._root, folder.version)
        copy = _copies.get(origin, lambda: FolderCopy.plan(folder, self))
        self._channel.export({"SRMA_ORIGIN": digest([origin, copy.copied_at])[:32]})
        if copy.is_complete:
            return
        may_have_stale_files = self._root != DEFAULT_ROOT and not repository.has_repository(self)
        copy.remove_others(self)
        with copy.archive() as archive:
            self._container.unpack(archive, self._root)
        repository.commit_files(self, folder.paths)
        if may_have_stale_files:
            repository.remove_stale_files(self)


def _failure_to_start(image: str, reason: str) -> Exception:
    if "executable file not found" in reason:
        return UnfitImage(f"The image {image} has no bash. Use one with bash, coreutils and git.")
    return SandboxError(f"A container of {image} could not start: {reason}")
