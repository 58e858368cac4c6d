"""Reading JSON records, writing files atomically, and locking an output against a second writer."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gating.common.errors import UserError

Record = dict[str, Any]

LARGEST_FILE = 2 * 10**9
_NOT_BLANK = re.compile(r"[^\s\ufeff]")  # Files joined with `cat` have a BOM in the middle too.


def write_atomically(path: Path, data: str | bytes) -> None:
    """Replace `path` with all of `data`, or raise OSError and leave it as it was. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def exclusive_lock(lock_file: Path, output: Path) -> AbstractContextManager[object]:
    """Take the lock on `output` for a `with` block, or raise UserError at once. The lock ends with its process."""
    try:
        return FileLock(lock_file).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another srma is writing to {output}. Wait for it, or give another --output.") from error


def read_records(path: Path) -> list[Record]:
    """The objects in a file of JSON lines, a JSON list, or a JSON object that maps instance ids to objects.

    A BOM, CRLF, blank lines and indentation are all fine. Raises UserError, with the line where there is one.
    """
    records: list[Record] = []
    for line, value in _values(_read_text(path), path):
        found = _unwrap(value)
        if not all(isinstance(record, dict) for record in found):
            raise UserError(f"{path}, line {line}: expected JSON objects. Give one for each instance.")
        records += found
    return records


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UserError(f"{path} is larger than {LARGEST_FILE // 10**9} GB. Split it.")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def _values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Each top-level JSON value, with the line on which it starts."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from error
        except (RecursionError, ValueError) as error:
            raise UserError(f"{path}, line {line}: a value is too deep or too long. Mend that line.") from error
        yield line, value


def _unwrap(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and all(isinstance(inner, dict) for inner in value.values()):
        return [{"instance_id": key, **inner} for key, inner in value.items()]
    return [value]
