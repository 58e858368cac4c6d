"""A change to the repository, as git wrote it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patch:
    """A diff against the snapshot that plain `git apply` takes. An empty patch is falsy.

    `text` is always valid UTF-8, because a file that is not goes in as a binary patch. `paths` are all the paths that
    it touches, and `dropped` are changed paths that were left out of it.
    """

    text: str = ""
    paths: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text)


class PatchError(Exception):
    """A patch does not apply, or is no patch. The message gives git's reason."""


class MergeConflict(PatchError):
    """Two patches change the same lines of `paths`."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        super().__init__(paths)
        self.paths = paths

    def __str__(self) -> str:
        return f"The patches conflict in {', '.join(self.paths)}."
