"""Streams in the dialects of OpenAI's chat format. test_conformance.py has the regular stream of each format."""

import pytest

from agents.model.streams import assemble_chat


def message_of(*deltas):
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return assemble_chat([*events, {"done": True}])["choices"][0]["message"]


def test_a_repeated_label_is_kept_once_and_repeated_text_is_not_lost():
    delta = {"role": "assistant", "channel": "final", "content": "ha"}
    assert message_of(delta, delta) == delta | {"content": "haha"}


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_whole_calls_without_an_index_of_their_own_stay_apart(index):
    made = [{"id": id, "function": {"name": "bash", "arguments": "{}"}} for id in "ab"]
    assert message_of(*({"tool_calls": [call | index]} for call in made))["tool_calls"] == made


def test_openrouters_reasoning_details_are_joined_with_their_signature():
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    encrypted = {"type": "reasoning.encrypted", "index": 0, "data": "abc"}
    pieces = [text | {"text": "Let me "}, text | {"text": "look."}, text | {"signature": "sig"}, encrypted]
    details = message_of(*({"reasoning_details": [piece]} for piece in pieces))["reasoning_details"]
    assert details == [text | {"text": "Let me look.", "signature": "sig"}, encrypted]


def test_moonshots_usage_is_found_in_its_last_choice():
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop", "usage": {"prompt_tokens": 9}}]}
    assert assemble_chat([last])["usage"] == {"prompt_tokens": 9}
