"""The issue's text, from GitHub, a file, standard input or the command line."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from evaluation.digest import digest_texts
from evaluation.formatting import headline
from gating.common.errors import UserError
from harness.github.addresses import IssueAddress, parse_issue_address
from harness.github.client import GitHub
from harness.github.resources import Comment, GitHubIssue

MAX_CHARACTERS = 400_000

_TOO_LONG = (
    f"The issue is longer than {MAX_CHARACTERS:,} characters. Put the part that matters in a file, and pass that."
)
_FILE_NAME = re.compile(r"(~|\.{0,2})/\S*|\S+\.(md|txt|rst)|(~|\.{0,2})/.*\.(md|txt|rst)", re.IGNORECASE)


@dataclass(frozen=True)
class Issue:
    """`text` is all that agents are told. `online` is the issue on GitHub, if it came from there."""

    text: str
    online: GitHubIssue | None = None

    @property
    def title(self) -> str:
        return headline(self.text)

    @property
    def name(self) -> str:
        """A name for the issue that is the same on every run, and valid for a branch or a folder."""
        return f"issue-{self.online.number if self.online else digest_texts(self.text)[:12]}"


def read_issue(source: str | Path, github: GitHub) -> Issue:
    """Read a URL, OWNER/REPO#N, a file, `-` for standard input, or else the text itself. Raises UserError."""
    if source == "-":
        return _from_text(_decode(sys.stdin.buffer))
    if isinstance(source, Path) or os.path.exists(source) or _FILE_NAME.fullmatch(source):  # noqa: PTH110
        return _from_file(Path(source).expanduser())  # Path.exists() would raise on text too long to be a name.
    if address := parse_issue_address(source):
        return _from_github(address, github)
    return _from_text(source.encode(errors="surrogateescape").decode(errors="replace"))


def _from_file(path: Path) -> Issue:
    try:
        with path.open("rb") as file:
            return _from_text(_decode(file))
    except OSError as error:
        raise UserError(f"Could not read the issue from {path}: {error.strerror}. Check the path.") from None


def _decode(file: BinaryIO) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Invalid bytes become escapes, since guessing an encoding garbles short texts."""
    most_bytes = 4 * MAX_CHARACTERS
    if len(content := file.read(most_bytes + 1)) > most_bytes:
        raise UserError(_TOO_LONG)
    text = content.decode(json.detect_encoding(content), "backslashreplace")
    if "\0" in text:
        raise UserError("The issue's file is not text. Save it as plain text or Markdown.")
    return text


def _from_text(text: str, online: GitHubIssue | None = None) -> Issue:
    if len(text) > MAX_CHARACTERS:
        raise UserError(_TOO_LONG)
    if not text.strip():
        raise UserError("The issue is empty. Say what goes wrong, and what should happen.")
    return Issue(text.replace("\r\n", "\n").strip(), online)


def _from_github(address: IssueAddress, github: GitHub) -> Issue:
    issue = github.issue(address)
    if issue.pull_request is not None:
        raise UserError(f"{address} is a pull request. Give the issue that it is about.")
    text = f"# {issue.title}\n\n{issue.body or ''}"
    for comment in github.comments(issue):
        text += f"\n\n## Comment by {_author(comment)}\n\n{comment.body or ''}"
        if len(text) > MAX_CHARACTERS:
            break
    return _from_text(text, issue)


def _author(comment: Comment) -> str:
    name = comment.user.login if comment.user else "a deleted user"
    is_maintainer = comment.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
    return f"{name}, a maintainer" if is_maintainer else name
