from hypothesis import given, settings
from hypothesis import strategies as st

from agents.loop.history import History, Turn
from agents.model.messages import Message, ToolCall

OPENING = [Message("system", "rules"), Message("user", "issue")]


def turn(number, sizes, thought=10):
    made = tuple(ToolCall(f"{number}.{index}", "bash", "{}") for index in range(len(sizes)))
    answers = tuple(Message("tool", "x" * size, call_id=call.id) for call, size in zip(made, sizes, strict=True))
    return Turn(Message("assistant", "", made, extra={"reasoning_content": "t" * thought}), answers)


def test_a_long_history_is_shortened_in_a_few_batches():
    history, breaks, before = History(OPENING, "[gap]"), 0, []
    for number in range(250):
        history.add(turn(number, [4000]))
        breaks += history.messages[: len(before)] != before
        before = history.messages
    assert 1 <= breaks <= 4
    assert sum(message.role == "assistant" for message in before) == 250
    assert (before[3].content, len(before[-1].content)) == ("[gap]", 4000)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(st.integers(0, 3000), min_size=1, max_size=3), st.integers(0, 2000)), max_size=20))
def test_shortening_ends_and_keeps_the_opening_whole_turns_and_the_newest(shapes):
    turns = [turn(number, *shape) for number, shape in enumerate(shapes)]
    history = History(OPENING, "[gap]", capacity=10_000)
    for each in turns:
        history.add(each)
    while True:
        opening, rest = history.messages[:2], history.messages[2:]
        said = [message for message in rest if message.role == "assistant"]
        assert opening == OPENING
        assert said == [each.said for each in turns[-max(1, len(said)) :]]
        assert [message.call_id for message in rest if message.call_id] == [c.id for m in said for c in m.calls]
        if not history.shorten():
            break
