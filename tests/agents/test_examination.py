import re

import pytest

from agents.events import Gated, Ruled, Voted
from agents.task import Task
from benchmarks.support.model_server import bash, call, say
from benchmarks.support.players import ALSO_RIGHT, CHECK, ISSUE, OVERFITTED, RIGHT, WRONG, checks, edit, works, write
from tests.support.episodes import play

pytestmark = pytest.mark.slow

NEGATIVE = "from calc import add\n\n\ndef test_negative():\n    assert add(-2, 3) == 1\n"
TIE = {"Worker 1": works(OVERFITTED), "Worker 2": works(RIGHT)}


def retire_all(request):
    listed = request["messages"][1]["content"].split("These tests are in question:\n")[1].split("\n\n")[0]
    return call("rule", reason="The issue asks otherwise.", retire=[line[2:] for line in listed.splitlines()])


def test_a_ruling_adds_a_check_and_the_strict_rule_then_breaks_the_tie(tmp_path):
    examiner = [
        call("compare", command="seq 1000 1100; python -c 'import calc; print(calc.add(-2, 3) * 111)'"),
        write("tests/test_negative.py", NEGATIVE),
        call("rule", reason="A sum keeps signs.", check="tests/test_negative.py"),
    ]
    played = play(tmp_path, {**TIE, "Examiner": examiner})

    assert (played.result.proposal, played.result.status) == ("r1-w2", "verified")
    assert [event.reason for event in played.of(Ruled)] == ["A sum keeps signs."]
    told = played.told("Examiner")
    [shown] = {m["content"] for r in played.requests for m in r["messages"] if "===" in (m["content"] or "")}
    assert shown.count("1050") == 1  # Long outputs are compared by the lines that differ.
    assert all(output in shown for output in ("-555", "555", "111"))
    assert "r1-w" not in told
    assert "add subtracted its arguments" not in told


def test_a_ruling_can_be_a_script_and_retires_only_tests_in_question(tmp_path):
    examiner = [
        call("rule", reason="Begone.", retire=["tests/test_calc.py::test_double"]),
        write(str(tmp_path / "signs.py"), "from calc import add\nassert add(-2, 3) == 1\n"),
        call("rule", reason="A sum keeps signs.", check=str(tmp_path / "signs.py")),
    ]
    played = play(tmp_path, {**TIE, "Examiner": examiner})

    assert (played.result.proposal, played.of(Ruled)[0].retired, played.of(Gated)[0].evidence.kept) == ("r1-w2", (), 1)


def test_an_abstention_closes_the_tie(tmp_path):
    idle = [write("tests/test_more.py", NEGATIVE), call("rule", reason="", check="tests/test_more.py::test_negative")]
    played = play(tmp_path, {"Worker 2": works(ALSO_RIGHT), "Examiner": [*idle, call("rule", reason="Alike.")]})

    assert "Every patch passes that check" in played.told("Examiner")
    assert [(event.check, event.retired) for event in played.of(Ruled)] == [(None, ())]
    assert (played.result.status, played.result.rounds, played.result.evidence.held) == ("verified", 1, ())
    assert len(played.result.evidence.fixed) == 1  # The check that was refused is not in the suite.


def prefers(expression):
    def vote(request):
        patches = re.findall(r'<patch label="(\w)">(.*?)</patch>', request["messages"][1]["content"], re.DOTALL)
        return call("rule", reason="Plainer.", prefer=next(label for label, text in patches if expression in text))

    return [vote]


@pytest.mark.parametrize(("expression", "winner"), [(RIGHT, "r1-w1"), (ALSO_RIGHT, "r1-w2")])
def test_a_tie_goes_to_the_patch_that_wins_the_vote_in_both_orders(tmp_path, expression, winner):
    voters = {"Examiner": prefers(expression), "Vote": prefers(expression)}
    played = play(tmp_path, {"Worker 2": works(ALSO_RIGHT), **voters})

    assert (played.result.proposal, played.of(Voted)[0].votes) == (winner, (winner, winner))
    assert played.told("Reviewer") == "[]"


def test_no_vote_is_held_on_a_tie_that_a_later_round_has_overtaken(tmp_path):
    first_round = {"Worker 1, round 1": works(WRONG), "Worker 2, round 1": works("b * a")}
    played = play(tmp_path, {**first_round, "Examiner": prefers(WRONG)})

    assert (played.result.status, played.result.rounds, played.of(Voted)) == ("verified", 2, [])


def test_a_voter_that_always_names_the_first_patch_decides_nothing(tmp_path):
    first = [call("rule", reason="It came first.", prefer="A")]
    [vote] = play(tmp_path, {"Worker 2": works(ALSO_RIGHT), "Examiner": first, "Vote": first}).of(Voted)

    assert (set(vote.votes), vote.winner) == ({"r1-w1", "r1-w2"}, None)


@pytest.mark.parametrize("writer", [1, 2])
def test_a_tie_goes_to_the_patch_with_the_documents_that_the_issue_asks_for(tmp_path, writer):
    workers = {f"Worker {writer}": [write("README.md", "It adds.\n"), *works(RIGHT)]}
    played = play(tmp_path, workers, task=Task(f"{ISSUE} Say so in README.md.", keep_tests=True))

    assert played.result.proposal == f"r1-w{writer}"


def test_a_workers_objection_puts_an_upheld_check_in_question_again(tmp_path):
    wrong = CHECK + "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"
    scripts = {
        "Check writer": checks(wrong),
        "Examiner, round 1": [call("rule", reason="It looks right.")],
        "Worker 1, round 2": [call("submit", objection="test_wrong should expect 2.")],
        "Examiner, round 2": [retire_all],
    }
    played = play(tmp_path, scripts)

    assert (played.result.status, played.result.rounds) == ("verified", 2)
    assert all(text in played.told("Examiner, round 2") for text in ("should expect 2", "It looks right."))


def test_a_tie_that_is_not_examined_goes_to_the_worker_that_finished(tmp_path):
    played = play(tmp_path, {"Worker 1": [edit(OVERFITTED), say("Hmm.")]}, examinations=0)

    assert (played.of(Ruled), played.result.proposal) == ([], "r1-w2")


def test_a_wrong_check_that_every_patch_fails_can_be_retired_and_is_not_shipped(tmp_path):
    wrong = CHECK + "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"
    played = play(
        tmp_path, {"Check writer": checks(wrong), "Examiner": [retire_all]}, task=Task(ISSUE, keep_tests=True)
    )

    [ruling] = played.of(Ruled)
    assert ["test_wrong" in test for test in ruling.retired] == [True]
    assert (played.result.status, played.result.rounds) == ("verified", 1)
    assert "test_wrong" not in played.result.patch.text
    assert played.result.retired == {ruling.retired[0]: "The issue asks otherwise."}


def test_the_next_round_is_told_which_tests_were_retired(tmp_path):
    def retire_the_wrong_one(request):
        return call("rule", reason="One and one are two.", retire=["checks::tests/test_add.py::test_wrong"])

    wrong = CHECK + "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"
    first_round = {f"Worker {number}, round 1": works(WRONG) for number in (1, 2)}
    played = play(tmp_path, {**first_round, "Check writer": checks(wrong), "Examiner": [retire_the_wrong_one]})

    assert "test_wrong: One and one are two." in played.told("Worker 2, round 2")
    assert played.result.status == "verified"


def test_an_existing_test_that_the_issue_changes_can_be_retired(tmp_path):
    also_changes_double = [bash("sed -i 's/2 \\* a/3 * a/' calc/__init__.py"), *works(RIGHT)]
    played = play(tmp_path, {"Worker": also_changes_double, "Examiner": [retire_all]})

    assert "test_double" in played.of(Ruled)[0].retired[0]
    assert played.result.status == "verified"


TRIPLES = bash("sed -i 's/2 \\* a/3 * a/' calc/__init__.py")
EXPECTS_SIX = bash("sed -i 's/== 4/== 6/' tests/test_calc.py")


def test_in_a_solve_the_rival_that_updated_a_retired_test_wins(tmp_path):
    workers = {"Worker 1": [TRIPLES, *works(RIGHT)], "Worker 2": [TRIPLES, EXPECTS_SIX, *works(RIGHT)]}
    result = play(tmp_path, {**workers, "Examiner": [retire_all]}, task=Task(ISSUE, keep_tests=True)).result

    assert (result.proposal, result.status) == ("r1-w2", "verified")


def test_in_a_solve_a_retired_test_that_no_rival_updated_is_updated_in_the_same_round(tmp_path):
    workers = {"Worker": [TRIPLES, *works(RIGHT)], "Worker 1, round 1: update": [EXPECTS_SIX, call("submit")]}
    result = play(tmp_path, {**workers, "Examiner": [retire_all]}, task=Task(ISSUE, keep_tests=True), rounds=1).result

    assert (result.proposal, result.status) == ("r1-updated", "verified")
    assert "+    assert double(2) == 6" in result.patch.text


def test_a_guard_that_alone_decides_between_two_fixes_is_examined(tmp_path):
    guard = CHECK + "\n\ndef test_guard():\n    assert add(0, -1) == 1\n"
    played = play(tmp_path, {**TIE, "Check writer": checks(guard)})

    assert "test_guard" in played.told("Examiner")
    assert [event.retired for event in played.of(Ruled)] == [()]
    assert played.result.proposal == "r1-w1"
