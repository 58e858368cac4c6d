import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.model.text_actions import read_actions, without_reasoning


def commands(text):
    return [json.loads(arguments)["command"] for _, arguments in read_actions(text, {"bash"})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I will look.\n```bash\nls\n```", ["ls"]),
        ("```sh\r\nls\r\npwd\r\n```\r\n", ["ls\npwd"]),
        ("1. Look:\n   ```bash\n   ls\n   ```", ["ls"]),
        ("```bash\nls\n```\n```python\nprint()\n```\n```bash\npwd\n```", ["ls", "pwd"]),
        ("````bash\ncat <<E\n```\nE\n````", ["cat <<E\n```\nE"]),
        ("````text\n```bash\nls\n```\n````", []),
        ("```bash\nrm -r build/te", []),
        ("Use ```bash blocks```.", []),
    ],
)
def test_only_closed_blocks_with_a_tools_name_are_actions(text, expected):
    assert commands(text) == expected


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")).filter(lambda text: "````" not in text))
def test_any_command_survives_its_block(command):
    assert commands(f"Next:\n````bash\n{command}\n````") == [command]


@pytest.mark.parametrize(
    "reasoning",
    ["<think>\n{}\n</think>", "{}\n</think>", "[THINK]\n{}\n[/THINK]", "<seed:think>\n{}\n```\n</seed:think>"],
)
def test_a_command_that_is_drafted_in_reasoning_is_not_an_action(reasoning):
    text = reasoning.format("```bash\nrm -r src\n```") + "```bash\nls\n```"
    assert list(read_actions(without_reasoning(text), {"bash"})) == [("bash", '{"command": "ls"}')]


def test_reasoning_that_never_ends_holds_no_action():
    assert without_reasoning("<think>\n```bash\nrm -r src\n```") == ""


def test_a_command_may_quote_a_reasoning_tag():
    assert without_reasoning(text := "```bash\ngrep -r '</think>' .\n```") == text
