"""What srma needs to know about a language other than Python."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from gating.suite.runners.protocol import Runner
from gating.suite.runners.tree import Tree


@dataclass(frozen=True)
class Installation:
    """How to make an image in which a project's tests run with no network.

    Each of `commands` runs in a fresh bash at the root of the tree, with a network. `env` is set for those commands and
    for the tests. The image serves for as long as the files at `inputs` are unchanged.
    """

    base_image: str
    commands: tuple[str, ...]
    inputs: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Signs:
    """Expressions for the suffixes of a language's `sources`, and for the `programs` that run its tests."""

    name: str
    sources: str
    programs: str

    def is_source(self, path: str) -> bool:
        return bool(re.search(rf"\.({self.sources})$", path))


class Language(Protocol):
    """A module of this package. Its functions only read the tree, and never raise for a malformed file."""

    SIGNS: Signs

    def detect(self, tree: Tree, command: str | None) -> Iterator[Runner]:
        """The runners for the project at the root of `tree`, the likeliest first.

        Given the user's `command`, only a FrameworkRunner that does all that the command says.
        """

    def install(self, tree: Tree) -> Installation | None:
        """From the project's lock and version files. None if the root of `tree` is no project in this language."""
