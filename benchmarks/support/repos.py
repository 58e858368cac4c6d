"""Small git repositories for tests."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    """Run git in `folder`, whatever the user's own configuration, and return what it printed."""
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    done = subprocess.run(command, cwd=folder, input=stdin, env=os.environ | _ISOLATED, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace")


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def make_repo(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    """Write `files` into `folder` and commit all that no .gitignore among them names."""
    write_files(folder, files)
    git(folder, "init", "-q", "--template=", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    return folder
