"""The review of the winning patch, and the episodes that start with one worker."""

import pytest

from agents.events import Planned, Replied, Reviewed
from agents.task import Revision, Summary, Task
from benchmarks.support.model_server import Response, bash, call, fail, say
from benchmarks.support.players import ALSO_RIGHT, CHECK, ISSUE, OVERFITTED, RIGHT, WRONG, works, write
from tests.support.episodes import play

pytestmark = pytest.mark.slow

NEGATIVE = "from calc import add\n\n\ndef test_negative():\n    assert add(-2, 3) == 1\n"
FINDS_THE_FAULT = [
    write("tests/test_negative.py", NEGATIVE),
    call("rule", reason="Signs are lost.", check="tests/test_negative.py"),
]


def agents_of(played):
    return {event.agent for event in played.of(Replied)}


def test_a_reviewers_failing_check_sends_a_passing_patch_back_to_work(tmp_path):
    first_round = {f"Worker {number}, round 1": works(OVERFITTED) for number in (1, 2)}
    played = play(tmp_path, {**first_round, "Reviewer, round 1": FINDS_THE_FAULT})

    assert (played.result.status, played.result.rounds, len(played.result.evidence.fixed)) == ("verified", 2, 2)
    assert [bool(event.check) for event in played.of(Reviewed)] == [True, False]
    assert "Signs are lost." in played.told("Reviewer, round 2")


def test_a_patch_that_fails_the_reviewers_check_in_the_last_round_is_not_verified(tmp_path):
    result = play(tmp_path, {"Worker": works(OVERFITTED), "Reviewer": FINDS_THE_FAULT}, rounds=1).result

    assert (result.status, len(result.evidence.failing)) == ("unverified", 1)


def test_the_result_and_the_reviewer_are_told_what_no_test_showed(tmp_path):
    requirements = [
        {"text": "adds", "tests": ["test_add"]},
        {"text": "is documented"},
        {"text": "is fast", "tests": ["test_that_was_never_written"]},
    ]
    scripts = {
        "Check writer": [write("tests/test_add.py", CHECK), call("submit_checks", requirements=requirements)],
        "Worker": [
            bash(r"sed -i '2s/.*/    if a is None:\n        return b\n    return a + b/' calc/__init__.py"),
            call("submit"),
        ],
        "Reviewer": [call("rule", reason="", concerns=["None was not asked for."], summary={"title": "Fix add"})],
    }
    played = play(tmp_path, scripts)

    result = played.result
    assert (result.status, result.summary) == ("verified", Summary("Fix add"))
    assert result.uncovered == ("is documented", "is fast")
    assert result.unexecuted == ("calc/__init__.py:3",)
    assert result.concerns == ("None was not asked for.",)
    assert all(text in played.told("Reviewer") for text in ("is documented; is fast", "calc/__init__.py:3"))
    assert "r1-w" not in played.told("Reviewer")


def test_a_review_that_does_not_finish_is_not_taken_for_a_clean_one(tmp_path):
    assert play(tmp_path, {"Reviewer": [say("Hmm.")]}).result.concerns == ("The review did not finish (no_action).",)


def test_an_outage_during_the_review_hands_in_the_patch_that_passes(tmp_path):
    result = play(
        tmp_path, {"Worker 1": works(WRONG), "Worker 2": [bash("sleep .3"), *works(RIGHT)], "Reviewer": [fail(503)]}
    ).result

    assert (result.status, result.stop, result.proposal) == ("unverified", "provider_error", "r1-w2")


def test_a_frugal_episode_keeps_its_patch_verified_if_the_second_worker_is_refused(tmp_path):
    refusal = Response({"role": "assistant", "content": ""}, "content_filter")
    scripts = {"Worker 2": [refusal], "Reviewer": [call("rule", reason="", concerns=["It is obscure."])]}
    result = play(tmp_path, scripts, frugal=True).result

    assert (result.status, result.concerns) == ("verified", ("It is obscure.",))


def test_a_frugal_episode_needs_no_second_worker_for_a_clean_patch(tmp_path):
    played = play(tmp_path, frugal=True)

    assert played.result.status == "verified"
    assert agents_of(played) == {"check-writer", "r1-w1", "r1-reviewer-1"}
    assert [(len(each.plans[0].subtasks), each.findings) for each in played.of(Planned)] == [(1, "")]


def test_a_frugal_episode_starts_the_second_worker_if_the_first_fails(tmp_path):
    played = play(tmp_path, {"Worker 1": works(WRONG)}, frugal=True)

    assert (played.result.status, played.result.proposal) == ("verified", "r2-w2")


def test_a_frugal_episode_starts_the_second_worker_if_the_reviewer_has_a_concern(tmp_path):
    scripts = {"Worker 2": works(ALSO_RIGHT), "Reviewer": [call("rule", reason="", concerns=["It is obscure."])]}
    played = play(tmp_path, scripts, frugal=True)

    assert "It is obscure." in played.told("Worker 2, round 1")
    assert "r1-examiner-1" in agents_of(played)


def test_a_revision_has_one_worker_and_every_role_sees_the_feedback_and_the_hint(tmp_path):
    task = Task(
        ISSUE, hint="PRIVATE", conventions="NO TABS", issue_number=77, revision=Revision("THE DIFF", "ADD THEM")
    )
    played = play(tmp_path, {"Worker": works(RIGHT)}, task=task)

    assert agents_of(played) == {"check-writer", "r1-w1", "r1-reviewer-1"}
    for request in played.requests:
        opening = request["messages"][1]["content"]
        assert all(text in opening for text in ("PRIVATE", "NO TABS", "number 77", "THE DIFF", "ADD THEM"))
