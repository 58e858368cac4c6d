"""Reads a data set from a file or from Hugging Face.

Whole rows hold the hidden answers, and are only for grading. A batch gets an `Instance` for each row.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.files import Record, read_records
from gating.common.errors import UserError

NAMED = {
    "verified": "SWE-bench/SWE-bench_Verified",
    "lite": "SWE-bench/SWE-bench_Lite",
    "full": "SWE-bench/SWE-bench",
    "multilingual": "SWE-bench/SWE-bench_Multilingual",
}
LONGEST_ISSUE = 1_000_000
TEST_LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")

_ALLOWED_COLUMNS = ("instance_id", "problem_statement", "image", "repo", "difficulty")
_ID = re.compile(r"\w[\w.+@-]{0,199}", re.ASCII)
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)
_FILE_ENDINGS = (".jsonl", ".json", ".parquet")


@dataclass(frozen=True)
class Instance:
    """The fields of a row that a batch may see. Only `issue` and the contents of `image` ever reach an agent."""

    id: str
    issue: str
    image: str
    repo: str = ""
    difficulty: str = ""


def load_rows(name_or_file: str | Path, split: str = "test") -> dict[str, Record]:
    """Whole rows by instance id, in the data set's order, with test lists as lists. Raises UserError."""
    rows = _load(name_or_file, split, columns=None)
    for instance_id, row in rows.items():
        for column in TEST_LISTS:
            if isinstance(row.get(column), str):
                row[column] = _test_list(row[column], f"{name_or_file}: {column} of {instance_id}")
    return rows


def load_instances(name_or_file: str | Path, split: str = "test") -> list[Instance]:
    """The data set's instances in its order, without any hidden field. Raises UserError."""
    return [_instance(row, name_or_file) for row in _load(name_or_file, split, _ALLOWED_COLUMNS).values()]


def locate(name_or_file: str | Path) -> str:
    """A name for the data set that means the same from any working folder: a Hugging Face id or an absolute path."""
    name, path = str(name_or_file), Path(name_or_file).expanduser()
    if name.lower() in NAMED and not path.is_file():
        return NAMED[name.lower()]
    if path.exists():
        return str(path.absolute())
    if _HUB_ID.fullmatch(name) and path.suffix.lower() not in _FILE_ENDINGS:
        return name
    raise UserError(
        f"There is no data set {name}. Give {', '.join(NAMED)}, a Hugging Face id, or a .jsonl, .json or .parquet file."
    )


def check_id(instance_id: object) -> str:
    """Return the id, or raise UserError if it is not safe as the name of a folder or a container."""
    if not isinstance(instance_id, str) or not _ID.fullmatch(instance_id):
        raise UserError(
            f"The instance id {instance_id!r:.80} cannot name a folder. Use up to 200 letters, digits and _.+@-."
        )
    return instance_id


def _load(name_or_file: str | Path, split: str, columns: Sequence[str] | None) -> dict[str, Record]:
    source = locate(name_or_file)
    path = Path(source)
    if not path.is_absolute() or path.is_dir():
        rows = _read_from_hub(source, split, columns)
    elif path.suffix.lower() == ".parquet":
        rows = _read_parquet(path, columns)
    else:
        rows = read_records(path)
    if not rows:
        raise UserError(f"{name_or_file} has no rows. Check that it is the right data set.")
    return _by_id(rows, name_or_file)


def _read_parquet(path: Path, columns: Sequence[str] | None) -> list[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            return list(file.read(columns).to_pylist())
    except (OSError, pyarrow.ArrowException) as error:
        raise UserError(f"Cannot read {path} as Parquet: {_first_line(error)} Download it again.") from error


def _read_from_hub(name: str, split: str, columns: Sequence[str] | None) -> list[Record]:
    import datasets

    try:
        table = datasets.load_dataset(name, split=split)
    except Exception as error:  # The hub, HTTP and Arrow errors that this can raise share no narrower base.
        raise UserError(
            f"Cannot load {name} ({split}): {_first_line(error)} Check the name, --split and network, or give a file."
        ) from error
    wanted = [column for column in table.column_names if columns is None or column in columns]
    return list(table.select_columns(wanted).to_list())


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(". ") + "."


def _by_id(rows: Iterable[Record], source: str | Path) -> dict[str, Record]:
    by_id: dict[str, Record] = {}
    numbers: dict[str, int] = {}
    for number, row in enumerate(rows, 1):
        if row.get("instance_id") in (None, ""):
            raise UserError(f"{source}: row {number} has no instance_id. Add that column.")
        instance_id = row["instance_id"] = check_id(str(row["instance_id"]).strip())
        # Some file systems ignore case, and would give two such ids one folder.
        if (first := numbers.setdefault(instance_id.lower(), number)) != number:
            raise UserError(f"{source}: {instance_id} is in rows {first} and {number}. Remove one of them.")
        by_id[instance_id] = row
    return by_id


def _test_list(text: str, where: str) -> list[str]:
    try:
        tests = json.loads(text or "[]")
    except json.JSONDecodeError:
        tests = None
    if not isinstance(tests, list):
        raise UserError(f"{where} is not a JSON list. Give a list of test names.")
    return tests


def _instance(row: Record, source: str | Path) -> Instance:
    instance_id, issue, image = row["instance_id"], row.get("problem_statement"), row.get("image")
    if not isinstance(issue, str) or not issue.strip():
        raise UserError(f"{source}: {instance_id} has no problem_statement. Put the issue's text in that column.")
    if len(issue) > LONGEST_ISSUE:
        raise UserError(f"{source}: the issue of {instance_id} is over {LONGEST_ISSUE:,} characters. Shorten it.")
    if not isinstance(image, str) or not image.strip():
        raise UserError(
            f"{source}: {instance_id} has no image, like rows from before swebench 5. "
            f"Add that column, or use a current copy: --dataset {'|'.join(NAMED)}."
        )
    return Instance(instance_id, issue, image.strip(), str(row.get("repo") or ""), str(row.get("difficulty") or ""))
