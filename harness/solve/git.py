"""Runs git on the user's machine, with hooks off, so that no code from a repository or a patch runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gating.common.errors import UserError

if TYPE_CHECKING:
    import git

_SAFE_CONFIG = (("core.hooksPath", os.devnull), ("core.fsmonitor", "false"), ("gc.autoDetach", "false"))
_SAFE_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
_NO_CONVERSION = "* -filter -text -eol -ident -working-tree-encoding\n"


class HostGitError(UserError):
    """A git command failed. The message is git's own complaint, on one line."""


@dataclass(frozen=True)
class HostGit:
    """Runs git in `folder`, with hooks off. `config` travels in the environment, so no file or process list has it."""

    folder: Path
    config: Sequence[tuple[str, str]] = field(default=(), repr=False)
    variables: Mapping[str, str] = field(default_factory=dict)

    def with_variables(self, **variables: str) -> "HostGit":
        return replace(self, variables={**self.variables, **variables})

    def __call__(self, *arguments: str | Path) -> str:
        """The command's output, less its last newline. Raises HostGitError."""
        return os.fsdecode(self.exact_output(*arguments)).removesuffix("\n")

    def exact_output(self, *arguments: str | Path) -> bytes:
        status, output, complaint = _checked_git()(self.folder).execute(
            ["git", *map(str, arguments)],
            env={**_SAFE_VARIABLES, **_as_variables([*_SAFE_CONFIG, *self.config]), **self.variables},
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        if status:
            raise HostGitError(" ".join(complaint.split()).rstrip("."))
        return bytes(output)

    def ask(self, *arguments: str | Path) -> str | None:
        """The output of a command that answers "no" by failing, or None if it does."""
        try:
            return self(*arguments)
        except HostGitError:
            return None

    def records(self, *arguments: str | Path) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*arguments).split("\0")[:-1]

    def resolve(self, name: str) -> str | None:
        """The commit that `name` stands for."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def make_bare_repository(folder: Path, config: Sequence[tuple[str, str]] = ()) -> HostGit:
    """A repository, new or not, that keeps files byte for byte.

    Its own attributes outrank every `.gitattributes`, so neither a tree nor a patch can call up a filter.
    """
    git = HostGit(folder, config).with_variables(GIT_DIR=str(folder))
    attributes = folder / "info" / "attributes"
    if not attributes.exists():
        attributes.parent.mkdir(parents=True, exist_ok=True)
        git("init", "--quiet", "--bare", "--template=")
        attributes.write_text(_NO_CONVERSION)
    return git


@cache
def _checked_git() -> type["git.Git"]:
    """GitPython's command class. Refuses a git before 2.31, which would ignore our configuration and run hooks."""
    try:
        import git
    except ImportError:
        raise UserError("git was not found. Install it, and put it on PATH.") from None
    if (version := git.Git().version_info) < (2, 31):
        raise UserError(f"This git is {'.'.join(map(str, version))}. Install 2.31 or later, and put it on PATH.")
    return git.Git


def _as_variables(config: Sequence[tuple[str, str]]) -> dict[str, str]:
    """`config` as git reads it from the environment, numbered after any that the user has put there."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(config))}
    for number, (key, value) in enumerate(config, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
