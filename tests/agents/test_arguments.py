import json

import pytest
from pydantic import BaseModel, ValidationError

from agents.loop.arguments import read_arguments


class Step(BaseModel):
    files: list[str] = []


class Steps(BaseModel):
    note: str = ""
    steps: list[Step]


@pytest.mark.parametrize(
    "arguments",
    [
        {"steps": '[{"files": ["a"]}]'},
        {"steps": [{"files": '["a"]'}]},
        {"steps": ['{"files": ["a"]}']},
        {"steps": {"files": "a"}, "note": None},
        '{"steps": [{"files": ["a"]}]}',
    ],
)
def test_a_harmless_slip_is_repaired(arguments):
    assert read_arguments(Steps, json.dumps(arguments)) == Steps(steps=[Step(files=["a"])])


def test_text_stays_text_even_if_it_looks_like_json_or_has_a_raw_line_break():
    assert read_arguments(Steps, '{"note": "[1,\n2]", "steps": "[]"}') == Steps(note="[1,\n2]", steps=[])


@pytest.mark.parametrize("arguments", [{"steps": None}, {"steps": [{"files": "a, b"}]}, {"steps": "[{"}, [], None])
def test_a_doubtful_argument_is_refused(arguments):
    with pytest.raises(ValidationError):
        read_arguments(Steps, json.dumps(arguments))
