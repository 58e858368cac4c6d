from agents.events import Closed, Finished, Ruled
from agents.stop import Stop
from evaluation.runs.history import EpisodeHistory
from evaluation.view.grid import grid_of
from tests.support.runs import CHECK, OLD_TEST, episode, gated, proposed, replied, result


def test_a_log_reads_as_rounds_and_conversations():
    history = EpisodeHistory.of(episode("text"))

    assert [list(round.proposals) for round in history.rounds.values()] == [["r1-w1"], ["r2-w1"]]
    assert [event.decision.committed for event in history.gated] == [False, True]
    assert history.findings == "text"
    assert [message.role for message in history.conversations["r1-w1"].turns] == ["assistant", "tool"]


def test_a_conversation_goes_on_after_an_interruption():
    interrupted = Finished(result=result(stop=Stop.INTERRUPTED))
    events = [replied("scout"), Closed(agent="scout", stop=Stop.INTERRUPTED), interrupted, replied("scout")]

    conversation = EpisodeHistory.of(events).conversations["scout"]

    assert (conversation.stop, conversation.usage.calls) == (None, 2)


def test_what_a_resume_decides_anew_replaces_the_old_and_sets_the_order():
    first = [proposed("r1-w1", "old"), proposed("r1-w2"), gated("r1-w1", 0.4, 0.1), gated("r1-w2", 0.1, 0.2)]
    again = [proposed("r1-w1", "new"), gated("r1-w2", 0.4, 0.2), gated("r1-w1", 0.2, 0.3)]

    history = EpisodeHistory.of(first + again)

    assert history.proposals["r1-w1"].patch.text == "new"
    assert [(e.proposal, e.decision.committed) for e in history.gated] == [("r1-w2", True), ("r1-w1", False)]


def test_the_same_decision_on_other_evidence_keeps_its_place():
    events = [gated("r1-w1", 0.4, 0.1), gated("r1-w2", 0.1, 0.2), gated("r1-w1", 0.4, 0.1, kept=7)]

    assert [(e.proposal, e.evidence.kept) for e in EpisodeHistory.of(events).gated] == [("r1-w1", 7), ("r1-w2", 0)]


def test_the_grid_claims_a_pass_only_for_a_test_known_to_have_run():
    third = [Ruled(round=3, proposals=(), reason="", retired=(OLD_TEST,)), gated("r3-w1", 0, 0.2, broken=("late",))]

    cells = {row.test: row.cells for row in grid_of(EpisodeHistory.of(episode() + third)).rows}

    assert cells[CHECK][:2] == ["fail", "pass"]
    assert cells[OLD_TEST] == ["fail", "pass", "retired"]
    assert cells["late"] == ["unknown", "unknown", "fail"]
