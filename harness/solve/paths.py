"""Where `solve` keeps things between runs. None of it is inside a checkout."""

import re
import secrets
import time
from pathlib import Path

import platformdirs

from evaluation.digest import digest_texts


def clone_folder(url: str) -> Path:
    return platformdirs.user_cache_path("srma") / "clones" / f"{_unique_name(url)}.git"


def memory_folder() -> Path:
    return platformdirs.user_data_path("srma") / "memory"


def memory_file(repository: str) -> Path:
    return memory_folder() / f"{_unique_name(repository)}.json"


def new_run_folder(repository: str) -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{short_name(repository)}-{secrets.token_hex(2)}"
    return platformdirs.user_data_path("srma") / "runs" / name


def short_name(repository: str) -> str:
    """The last part of a repository's URL or path, fit for a file's name."""
    return re.sub(r"[^a-zA-Z0-9]+", "-", Path(repository).name.removesuffix(".git"))[:40].strip("-") or "repository"


def _unique_name(repository: str) -> str:
    return f"{short_name(repository)}-{digest_texts(repository)[:12]}"
