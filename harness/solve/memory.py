"""Strategy memory between solves: one readable file for each repository."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from agents.task import Result
from evaluation.files import write_atomically
from evaluation.formatting import escape_controls
from gating.common.errors import UserError
from gating.memory import StrategyMemory
from harness.solve.paths import memory_file, memory_folder


class _Stored(BaseModel):
    format: Literal[1] = 1
    repository: str
    lessons: tuple[str, ...]


def recall(repository: str) -> StrategyMemory:
    """What verified solves have taught about `repository`. Raises UserError if its file is damaged."""
    path = memory_file(repository)
    return _with_lessons(StrategyMemory(), _read(path).lessons if path.exists() else ())


def remember(repository: str, result: Result) -> None:
    """Add the result's lessons, but only if it is verified."""
    if result.status != "verified" or not result.lessons:
        return
    with _lock():
        memory = _with_lessons(recall(repository), map(escape_controls, result.lessons))
        stored = _Stored(repository=repository, lessons=memory.lessons)
        write_atomically(memory_file(repository), stored.model_dump_json(indent=2) + "\n")


def forget(repository: str) -> int:
    """Delete the repository's memory, damaged or not. Returns the number of files deleted."""
    return _delete(memory_file(repository).name)


def forget_all() -> int:
    return _delete("*.json")


def remembered_repositories() -> list[str]:
    return sorted(_read(path).repository for path in memory_folder().glob("*.json"))


def _with_lessons(memory: StrategyMemory, lessons: Iterable[str]) -> StrategyMemory:
    for lesson in filter(str.strip, lessons):
        memory = memory.with_lesson(lesson)
    return memory


def _read(path: Path) -> _Stored:
    try:
        return _Stored.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError:
        raise UserError(f"{path} is damaged, or from a newer srma. Mend it or delete it.") from None


def _delete(pattern: str) -> int:
    with _lock():
        paths = list(memory_folder().glob(pattern))
        for path in paths:
            path.unlink()
    return len(paths)


def _lock() -> FileLock:
    return FileLock(memory_folder() / ".lock")
