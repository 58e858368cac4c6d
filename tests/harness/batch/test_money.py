import threading
from dataclasses import replace

import pytest

from agents.events import Waiting
from agents.stop import Stop
from benchmarks.support.model_server import ModelServer, bash, fail, hang
from benchmarks.support.players import RIGHT, edit, players
from harness.run_limits import worst_case
from harness.settings import Settings
from tests.support.batches import Batch, case, step, wait_until

play = players()


def for_a_dollar(respond):
    usage = {"prompt_tokens": 10**6, "completion_tokens": 0, "total_tokens": 10**6}
    return lambda request: replace(respond(request), usage=usage)


def never_submit(request):
    return bash(f"echo {step(request)}") if step(request) else edit(RIGHT)


@pytest.mark.parametrize("limit", [{"run_cost_limit": 5}, {"run_token_limit": 5 * 10**6}])
def test_the_runs_limit_holds_across_jobs_and_resumes(tmp_path, limit):
    batch = Batch.of(tmp_path, 4)
    with ModelServer(for_a_dollar(play)) as server:
        assert batch.run(server, jobs=2, **limit).stopped.reason is Stop.RUN_LIMIT
        paid = len(server.requests)
        assert 5 <= paid <= 5 + 1

        assert batch.run(server, **limit).stopped.reason is Stop.RUN_LIMIT
        assert len(server.requests) == paid

        summary = batch.run(server, run_cost_limit=0)
        assert (summary.unfinished, summary.usage.cost, len(server.requests)) == ((), 8, 8)


def test_an_instance_at_its_limit_is_final_with_its_patch_and_the_total_is_projected(tmp_path, capsys):
    batch = Batch.of(tmp_path, 2)
    with ModelServer(for_a_dollar(never_submit)) as server:
        assert batch.run(server, cost_limit=3).unfinished == ()
    assert len(server.requests) == 6
    assert batch.folder.result("id-1").stop is Stop.COST_LIMIT
    assert RIGHT in batch.predictions()["id-1"]
    assert "about $6.00 for the whole run" in capsys.readouterr().err


def test_a_model_without_a_price_is_capped_and_the_user_is_told_first(tmp_path, capsys):
    told = []
    with ModelServer(for_a_dollar(lambda request: told.append(capsys.readouterr().err) or play(request))) as server:
        summary = Batch.of(tmp_path, 2).run(server, price=None, run_cost_limit=5)
    assert (len(server.requests), summary.stopped.reason) == (1, Stop.RUN_LIMIT)
    assert "allow $5.00" in told[0]
    assert "No price is known" in told[0]
    assert "cost unknown" in str(summary)


def test_by_default_a_large_batch_cannot_cost_thousands():
    defaults = Settings.of()
    assert "allow $200.00" in worst_case(500, defaults.limits.cost_limit, defaults.batch.run_cost_limit)
    assert "allow $18.00" in worst_case(3, defaults.limits.cost_limit, defaults.batch.run_cost_limit)


def test_an_empty_balance_stops_the_batch_and_marks_nothing_done(tmp_path):
    batch = Batch.of(tmp_path, 3)
    with ModelServer(lambda request: fail(402, "Insufficient Balance") if step(request) else play(request)) as server:
        summary = batch.run(server)
    assert (summary.stopped.reason, len(server.requests), batch.predictions()) == (Stop.OUT_OF_CREDIT, 2, {})


def test_repeated_failures_stop_the_batch_before_it_burns_through_the_instances(tmp_path):
    with ModelServer(lambda request: fail(503)) as server:
        summary = Batch.of(tmp_path, 20).run(server, failure_limit=2)
    assert "2 instances in a row failed" in summary.stopped.detail
    assert len(summary.unfinished) == 20
    assert max(map(case, server.requests)) < 6


def test_a_silent_provider_does_not_hold_a_slot(tmp_path):
    batch = Batch.of(tmp_path, 2)
    with ModelServer(lambda request: play(request) if case(request) else hang()) as server:
        batch.run(server, "id-1")
        assert batch.run(server, request_timeout=0.3).unfinished == ("id-0",)
    assert batch.folder.result("id-0").stop is Stop.PROVIDER_ERROR


def test_pushback_on_one_instance_holds_back_the_others(tmp_path):
    batch, all_have_asked = Batch.of(tmp_path, 3), threading.Barrier(3, timeout=200)

    def waits(instance_id):
        return [event for event in batch.folder.events(instance_id) if isinstance(event, Waiting)]

    def respond(request):
        """The first is pushed back, the second is then answered, and the third ends the run once the second waits."""
        all_have_asked.wait()
        if case(request) == 0:
            return fail(429, "slow down", {"Retry-After": "500"})
        wait_until(lambda: waits(f"id-{case(request) - 1}"))
        return play(request) if case(request) == 1 else fail(402, "Insufficient Balance")

    with ModelServer(respond) as server:
        batch.run(server, jobs=3, retry_time=9000)
    assert (len(server.requests), len(waits("id-1"))) == (3, 1)
