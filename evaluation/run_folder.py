"""The folder that holds everything about one run. docs/run-format.md describes its files."""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from agents.event_log import EventLog, Sink
from agents.events import EVENT, AnyEvent
from agents.stop import Stop
from agents.task import Result
from evaluation.datasets.instance import check_id
from evaluation.files import exclusive_lock, write_atomically
from evaluation.predictions import Prediction, write_predictions
from gating.common.errors import UserError

FORMAT = 1
_LIMITS = (Stop.COST_LIMIT, Stop.STEP_LIMIT, Stop.TOKEN_LIMIT, Stop.TIME_LIMIT)


@dataclass(frozen=True)
class ManifestEntry:
    """One instance in a manifest. `digest` stands for its issue and its image or files.

    `commit` is the one that a data set names, which can be empty. It is None in a solve, and in a run of srma 0.1.
    """

    repo: str = ""
    difficulty: str = ""
    digest: str = ""
    commit: str | None = None

    def is_same_task(self, other: "ManifestEntry") -> bool:
        return self.digest == other.digest and (self.commit == other.commit or None in (self.commit, other.commit))


@dataclass(frozen=True)
class Manifest:
    """What was run. `command` is `batch`, `solve` or `demo`, and `settings` are flat and hold no secret."""

    command: str
    settings: dict[str, Any]
    instances: dict[str, ManifestEntry]
    dataset: str | None = None
    split: str | None = None
    format: int = FORMAT
    version: str = field(default_factory=lambda: metadata.version("srma"))


_MANIFEST, _RESULT = TypeAdapter(Manifest), TypeAdapter(Result)


class RunFolder:
    """Anyone may read a run folder at any time. To write, hold its `lock`. Methods are thread-safe.

    A write that fails raises OSError, and leaves a folder that can be read and resumed.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self.predictions_file = path / "predictions.jsonl"
        self._finishing = threading.Lock()

    @classmethod
    def create(cls, path: Path, manifest: Manifest) -> Self:
        """Start a run in a new or empty folder. Raises UserError if the folder holds other files."""
        run = cls(path, manifest)
        try:
            path.mkdir(parents=True, exist_ok=True)
            _check_empty(path)
            with run.lock():
                _check_empty(path)  # Another srma may have been quicker.
                run.amend(manifest)
                run.predictions_file.touch()
        except OSError as error:
            raise UserError(f"Cannot write to {path}: {error.strerror}. Give another --output.") from error
        return run

    @classmethod
    def open(cls, path: Path) -> Self:
        """Raises UserError if `path` is no run folder, or is in a format that this version does not know."""
        if not cls.exists(path):
            raise UserError(f"{path} is not a run folder: it has no run.json. Give the --output of a run.")
        with _reading(path / "run.json", "Restore it, or start a new run"):
            stored = json.loads((path / "run.json").read_bytes())
            if isinstance(stored, dict) and stored.get("format") != FORMAT:
                raise UserError(
                    f"{path} is in run format {stored.get('format')}, and this srma reads {FORMAT}. Upgrade srma."
                )
            return cls(path, _MANIFEST.validate_python(stored))

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / "run.json").is_file()

    def lock(self) -> AbstractContextManager[object]:
        """Be the only writer, or raise UserError at once."""
        return exclusive_lock(self.path / ".lock", self.path)

    def amend(self, manifest: Manifest) -> None:
        write_atomically(self.path / "run.json", _dump(manifest))
        self.manifest = manifest

    def folder(self, instance_id: str) -> Path:
        """Where an instance's files are. It exists once the instance has begun."""
        return self.path / "instances" / check_id(instance_id)

    def log(self, instance_id: str, *sinks: Sink) -> EventLog:
        """An event log that stores each event, then hands it to `sinks`. Its `earlier` has the events stored before."""
        return EventLog([partial(self.store, instance_id), *sinks], self.events(instance_id))

    def store(self, instance_id: str, event: AnyEvent) -> None:
        """Append one event, after dropping a line that was cut short. One thread at a time for each instance."""
        path = self.folder(instance_id) / "events.jsonl"
        line = json.dumps(EVENT.dump_python(event, mode="json")).encode() + b"\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        _drop_torn_line(path)
        try:
            with path.open("ab") as file:
                file.write(line)
        except OSError:
            _drop_torn_line(path)
            raise

    def events(self, instance_id: str) -> list[AnyEvent]:
        """The stored events, without a last line that was cut short. Raises UserError if the log is damaged."""
        path = self.folder(instance_id) / "events.jsonl"
        if not path.exists():
            return []
        with _reading(path, "Delete its folder to run that instance again"), path.open("rb") as lines:
            return [EVENT.validate_python(json.loads(line)) for line in lines if line.endswith(b"\n") and line.strip()]

    def finish(self, instance_id: str, result: Result) -> Result:
        """Store how an attempt ended, and return what was stored. Only a final result becomes a prediction.

        If the attempt was cut off before it got further than the saved one, the saved patch stays.
        """
        with self._finishing:
            saved = self.result(instance_id)
            result = _keep_saved_patch(saved, result) if saved and saved.patch else result
            write_atomically(self.folder(instance_id) / "patch.diff", result.patch.text)
            write_atomically(self.folder(instance_id) / "result.json", _dump(result))
            if saved and saved.stop.is_final:
                self.rebuild_predictions()
            elif result.stop.is_final:
                line = self.prediction(instance_id, result).line
                write_atomically(self.predictions_file, self.predictions_file.read_bytes() + line)
            return result

    def result(self, instance_id: str) -> Result | None:
        """How the last attempt ended, final or not. None if none has ended."""
        path = self.folder(instance_id) / "result.json"
        if not path.exists():
            return None
        with _reading(path, "Delete it and resume the run"):
            return _RESULT.validate_python(json.loads(path.read_bytes()))

    def final_result(self, instance_id: str) -> Result | None:
        """The instance's result if it is final, and otherwise None."""
        result = self.result(instance_id)
        return result if result and result.stop.is_final else None

    def prediction(self, instance_id: str, result: Result) -> Prediction:
        model = self.manifest.settings.get("model") or self.manifest.settings.get("worker_model") or "replay"
        return Prediction(instance_id, f"srma/{model}", result.patch.text)

    def predictions(self) -> Iterator[Prediction]:
        """One for each final result, in the manifest's order."""
        for instance_id in self.manifest.instances:
            if result := self.final_result(instance_id):
                yield self.prediction(instance_id, result)

    def rebuild_predictions(self) -> None:
        """Rewrite predictions.jsonl from the results. After a kill, the file can lack the last result."""
        write_predictions(self.predictions_file, self.predictions())


def _drop_torn_line(path: Path) -> None:
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.truncate(path.read_bytes().rfind(b"\n") + 1)


def _check_empty(path: Path) -> None:
    if any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise UserError(f"{path} is not empty. Give a new folder as --output.")


def _keep_saved_patch(saved: Result, new: Result) -> Result:
    """The result to store when an attempt follows one that saved a patch.

    A resume replays the episode from its start. If it is cut off early, it has no patch, or only part of the saved one.
    """

    def progress(result: Result) -> tuple[bool, bool, int]:
        return bool(result.patch), result.status == "verified", result.usage.calls

    was_cut_off = not new.stop.is_final or new.stop in _LIMITS
    if not was_cut_off or progress(new) > progress(saved):
        return new
    usage = max(new.usage, saved.usage, key=lambda usage: usage.calls)
    return replace(saved, stop=new.stop, detail=new.detail, usage=usage)


@contextmanager
def _reading(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"{path} is damaged. {remedy}.") from error


def _dump(value: Manifest | Result) -> str:
    # The standard encoder escapes the lone surrogates that models can send, where pydantic's refuses them.
    adapter: TypeAdapter[Any] = _RESULT if isinstance(value, Result) else _MANIFEST
    return json.dumps(adapter.dump_python(value, mode="json"), indent=2) + "\n"
