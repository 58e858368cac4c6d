import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.files import LARGEST_FILE, read_records, write_atomically
from gating.common.errors import UserError

RECORDS = [{"instance_id": "a", "text": "café \u2028 \r\n"}, {"instance_id": "b", "text": ""}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode(),
        ("\r\n".join(LINES) + "\r\n").encode("utf-8-sig"),
        ("\n \n" + "\n\n".join(LINES) + "\n\n").encode(),
        "\r\n".join(LINES).encode("utf-16"),
        b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
        json.dumps(RECORDS, indent=2).encode(),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
        json.dumps({record["instance_id"]: {"text": record["text"]} for record in RECORDS}).encode(),
    ],
    ids=["plain", "bom-crlf", "blank-lines", "powershell", "joined-with-cat", "list", "jq", "by-id"],
)
def test_records_are_read_as_people_save_them(tmp_path, data):
    (path := tmp_path / "file").write_bytes(data)
    assert read_records(path) == RECORDS


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b'{"a": 1}\n\n{"a": }\n', "line 3: not valid JSON"),
        (b'{"a": 1}\n"text"\n', "line 2: expected JSON objects"),
        (b'{"a": 1}\n{"a": "caf\xe9"}\n', "line 2: not UTF-8"),
        (b"[" * 200_000, "too deep"),
    ],
    ids=["broken", "no-object", "latin-1", "deep"],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, data, complaint):
    (path := tmp_path / "file").write_bytes(data)
    with pytest.raises(UserError, match=complaint):
        read_records(path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (path := tmp_path / "sparse").touch()
    os.truncate(path, LARGEST_FILE + 1)
    with pytest.raises(UserError, match="larger than 2 GB"):
        read_records(path)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.binary(max_size=30) | st.text('{}[]",:1a\n ', max_size=20).map(str.encode))
def test_any_bytes_give_records_or_a_user_error(tmp_path_factory, data):
    (path := tmp_path_factory.getbasetemp() / "any").write_bytes(data)
    try:
        assert all(isinstance(record, dict) for record in read_records(path))
    except UserError as error:
        assert "\n" not in str(error)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    write_atomically(path := tmp_path / "new" / "file", "old\r\n")
    with pytest.raises(UnicodeError):
        write_atomically(path, "\ud83d")
    assert [(each.name, each.read_bytes()) for each in path.parent.iterdir()] == [("file", b"old\r\n")]
