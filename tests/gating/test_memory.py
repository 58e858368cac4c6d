from functools import reduce

from hypothesis import given, settings
from hypothesis import strategies as st

from gating.ascent import Ascent
from gating.gates import grounded
from gating.memory import MAX_LESSON_LENGTH, MAX_LESSONS, Proposal, StrategyMemory, Workboard
from gating.verifier import Verdict, Verifier
from gating.workspace.patch import Patch


class Scores(Verifier):
    def __init__(self, risks):
        self.risks = risks

    def verify(self, output):
        return Verdict(self.risks.get(output, 1))


def proposal(number):
    return Proposal(f"r{number}-w1", number, Patch(f"<diff {number}>"), f"<reflection {number}>")


def offer(ascent, proposed):
    return ascent.step(lambda state: state.memory.with_proposal(proposed)).committed


@settings(derandomize=True)
@given(st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), max_size=12))
def test_a_rejected_reflection_or_diff_reaches_no_later_workboard(risks):
    scores = Scores({proposal(number).patch: risk for number, risk in enumerate(risks)})
    ascent = Ascent(Workboard(), lambda board: board.patch, scores, grounded)
    committed, rejected = [], []
    for proposed in map(proposal, range(len(risks))):
        (committed if offer(ascent, proposed) else rejected).append(proposed)
        board = ascent.committed.memory
        assert board.reflections == tuple(each.reflection for each in committed)
        assert board.patch == (committed[-1].patch if committed else Patch())
        assert not any(each.reflection in str(board) or each.patch.text in str(board) for each in rejected)


def test_a_workboards_text_holds_its_reflections_and_its_latest_diff():
    board = Workboard().with_proposal(proposal(1)).with_proposal(proposal(2))
    assert str(board) == "<reflection 1>\n\n<reflection 2>\n\n<diff 2>"


def test_a_lesson_learnt_again_becomes_the_newest_and_is_kept_once():
    memory = reduce(StrategyMemory.with_lesson, ["use tox", "read docs", " use\ntox "], StrategyMemory())
    assert memory.lessons == ("read docs", "use tox")


@settings(derandomize=True)
@given(st.integers(1, 3 * MAX_LESSONS), st.integers(0, 2 * MAX_LESSON_LENGTH))
def test_strategy_memory_stays_bounded_and_keeps_the_newest(count, length):
    memory = reduce(StrategyMemory.with_lesson, (f"{n}:{'x' * length}" for n in range(count)), StrategyMemory())
    assert [int(lesson.split(":")[0]) for lesson in memory.lessons] == list(range(count))[-MAX_LESSONS:]
    assert max(map(len, memory.lessons)) <= MAX_LESSON_LENGTH
