"""Parses the URLs and shorthands that name an issue or a repository."""

import re
from dataclasses import dataclass

from gating.common.errors import UserError

_REPOSITORY = r"(?P<repository>[\w-]+/(?!\.+[/#])[\w.-]+)"
_SHORTHAND = re.compile(rf"{_REPOSITORY}#(?P<number>\d+)", re.ASCII)
_HOST = r"(?:https?://(?:[^/@\s]*@)?|(?=[\w-]+\.[\w.]+/))(?:www\.)?(?P<host>[\w.-]+)(?::\d+)?"
_PAGE = re.compile(rf"{_HOST}/{_REPOSITORY}/(?:issues|pull)/(?P<number>\d+)(?:[/?#]\S*)?", re.ASCII | re.IGNORECASE)
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?(?P<host>\w[\w.-]+)(?::\d+(?=/))?[:/]/*(?P<path>.+?)(?:\.git)?/?(?:\?.*)?")


@dataclass(frozen=True)
class IssueAddress:
    """`repository` is OWNER/NAME. `host` is None for the shorthand, which means the configured server."""

    host: str | None
    repository: str
    number: int

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


@dataclass(frozen=True)
class RepositoryAddress:
    """What all of a repository's remote URLs have in common. It holds no credentials."""

    host: str
    path: str

    def __str__(self) -> str:
        return f"{self.host}/{self.path}".lower()


def parse_issue_address(text: str) -> IssueAddress | None:
    """The issue that a pasted URL or OWNER/REPO#N names, or None for other text. A URL of another page is an error."""
    text = text.strip().removeprefix("<").removesuffix(">")
    if found := _SHORTHAND.fullmatch(text):
        return IssueAddress(None, found["repository"], int(found["number"]))
    if found := _PAGE.fullmatch(text):
        return IssueAddress(found["host"].lower(), found["repository"], int(found["number"]))
    if re.fullmatch(r"https?://\S+|#?\d+", text):
        raise UserError("That names no GitHub issue. Write https://github.com/OWNER/REPO/issues/N or OWNER/REPO#N.")
    return None


def parse_remote(url: str) -> RepositoryAddress | None:
    """Where an HTTPS, SSH or `git@host:path` remote points, or None for a folder on this machine."""
    found = None if url.startswith("file:") else _REMOTE.fullmatch(url)
    return RepositoryAddress(found["host"].lower(), found["path"]) if found else None
