import pytest

from agents.events import Gated
from benchmarks.support.model_server import call
from benchmarks.support.players import ALSO_RIGHT, WRONG, works
from tests.support.episodes import play

pytestmark = pytest.mark.slow

SECOND_IS_WRONG = {"Worker 2": works(WRONG)}


def committed(played):
    return [event.decision.committed for event in played.of(Gated)]


def test_the_free_form_gate_commits_harm_and_submits_it(tmp_path):
    played = play(tmp_path, SECOND_IS_WRONG, gate="free-form", rounds=1)

    assert committed(played) == [True, True]
    assert (played.result.proposal, played.result.status) == ("r1-w2", "unverified")


def test_the_self_gate_follows_a_judge_that_sees_no_test_result(tmp_path):
    def prefer_products(request):
        return call("decide", better="a * b" in request["messages"][0]["content"].split("<candidate>")[1])

    played = play(tmp_path, {**SECOND_IS_WRONG, "Judge": [prefer_products]}, gate="self", rounds=1)

    assert committed(played) == [False, True]
    assert "test_add" not in played.told("Judge")


def test_with_no_memory_every_round_starts_from_nothing(tmp_path):
    played = play(tmp_path, {"Worker": works(WRONG)}, gate="none", rounds=2)

    assert committed(played) == [False] * 4
    assert "<diagnostic>" not in played.told("Worker")


def test_an_ablation_neither_stops_at_zero_risk_nor_holds_an_examination(tmp_path):
    played = play(tmp_path, {"Worker 2": works(ALSO_RIGHT)}, gate="none", rounds=2)

    assert (played.result.stop, played.result.rounds, played.result.status) == ("round_limit", 2, "unverified")
    assert played.told("Examiner") == "[]"


def test_users_can_bring_their_own_gate_and_verifier(tmp_path):
    (own := tmp_path / "own.py").write_text(
        "from dataclasses import replace\n"
        "from gating.suite.verifier import SuiteVerifier\n"
        "def lenient(committed, candidate, verifier):\n"
        "    return candidate.verdict.risk <= committed.verdict.risk\n"
        "class Wary(SuiteVerifier):\n"
        "    def verify(self, patch):\n"
        "        return replace(super().verify(patch), risk=0.25)\n"
    )
    played = play(tmp_path, gate=f"{own}:lenient", verifier=f"{own}:Wary", rounds=1)

    assert [(event.decision.after, event.decision.committed) for event in played.of(Gated)] == [(0.25, True)] * 2


def test_a_gate_that_crashes_loses_no_patch(tmp_path):
    (own := tmp_path / "own.py").write_text("def gate(committed, candidate, verifier):\n    return 1 / 0\n")
    result = play(tmp_path, gate=f"{own}:gate").result

    assert (result.stop, result.status) == ("internal_error", "unverified")
    assert "own.py:2" in result.detail
