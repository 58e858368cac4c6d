import os
import signal
import threading
from dataclasses import replace

import pytest

from agents.events import Waiting
from agents.stop import Stop
from agents.task import Result
from benchmarks.support.model_server import ModelServer, call, fail, hang
from benchmarks.support.players import RIGHT, edit, heading, players
from evaluation.datasets.load import load_instances
from evaluation.digest import digest_texts
from evaluation.run_folder import ManifestEntry
from gating.common.errors import UserError
from harness.batch.backlog import backlog_of
from tests.support.batches import Batch, case, step, wait_until

pytestmark = pytest.mark.slow

play = players()


@pytest.fixture
def server():
    with ModelServer(play) as server:
        yield server


def test_a_finished_run_is_not_paid_for_again_and_can_be_widened(tmp_path, server):
    batch = Batch.of(tmp_path, 2)
    batch.run(server, "id-1")
    summary = batch.run(server, jobs=2, cost_limit=9)
    assert [case(request) for request in server.requests] == [1, 1, 0, 0]
    assert (summary.statuses, summary.unfinished, summary.usage.calls) == ({"unverified": 2}, (), 4)
    assert [RIGHT in patch for patch in batch.predictions().values()] == [True, True]


def test_a_resume_redoes_infrastructure_failures_but_not_poor_results(tmp_path, server):
    batch = Batch.of(tmp_path, 3)
    server.respond = lambda request: [call("submit"), fail(503) if step(request) else play(request)][case(request) % 2]
    assert batch.run(server, "id-0", "id-1").unfinished == ("id-1",)
    assert batch.predictions() == {"id-0": ""}
    assert RIGHT in (batch.folder.folder("id-1") / "patch.diff").read_text()

    server.respond, server.requests[:] = play, []
    batch.run(server)
    assert [(case(request), step(request)) for request in server.requests] == [(2, 0), (2, 1), (1, 1)]
    assert RIGHT in batch.predictions()["id-1"]


def test_changed_settings_and_issues_are_refused_by_name(tmp_path, server):
    batch = Batch.of(tmp_path, 1)
    batch.run(server)
    with pytest.raises(UserError, match="--model was 'scripted' and is now 'other'"):
        batch.run(server, model="other")
    batch.dataset.write_text(batch.dataset.read_text().replace("case-0", "case-7"))
    with pytest.raises(UserError, match="another issue, image or commit for id-0"):
        batch.run(server)
    batch.dataset.write_text(
        batch.dataset.read_text().replace("case-7", "case-0").replace("}\n", ', "base_commit": "a"}\n')
    )
    with pytest.raises(UserError, match="another issue, image or commit for id-0"):
        batch.run(server)
    assert len(server.requests) == 2


def test_a_run_that_did_not_read_a_rows_interface_still_resumes(tmp_path, server):
    batch = Batch.of(tmp_path, 1)
    batch.run(server)
    [row], manifest = load_instances(batch.dataset), batch.folder.manifest
    as_in_0_1 = ManifestEntry(digest=digest_texts(row.issue, row.image)[:16])
    batch.folder.amend(replace(manifest, instances={row.id: as_in_0_1}))
    batch.dataset.write_text(batch.dataset.read_text().replace("{", '{"interface": "add(a, b)", ', 1))

    assert not batch.run(server).unfinished


def test_a_wrong_model_fails_once_and_can_be_corrected_in_the_same_folder(tmp_path, server):
    batch = Batch.of(tmp_path, 2)
    server.respond = lambda request: fail(404, "no such model") if request["model"] == "typo" else play(request)
    assert batch.run(server, model="typo").stopped.reason is Stop.MODEL_REJECTED
    assert len(server.requests) == 1
    assert batch.run(server).unfinished == ()
    assert batch.folder.manifest.settings["model"] == "scripted"


def test_files_that_a_kill_left_behind_the_log_are_made_up_at_no_cost(tmp_path, server):
    batch = Batch.of(tmp_path, 2)
    batch.run(server)
    before = batch.predictions()
    (batch.folder.folder("id-1") / "result.json").unlink()
    batch.folder.predictions_file.write_text("")
    batch.run(server)
    assert (batch.predictions(), len(server.requests)) == (before, 4)


def test_a_write_that_fails_stops_the_batch_resumably(tmp_path, server):
    batch = Batch.of(tmp_path, 2)
    log, aside = batch.output / "instances/id-0/events.jsonl", tmp_path / "aside"

    def block_the_log(request):
        if step(request) == 1:
            log.rename(aside)
            log.mkdir()
        return play(request)

    server.respond = block_the_log
    summary = batch.run(server)
    assert "Cannot write to" in summary.stopped.detail
    assert (summary.unfinished, batch.predictions()) == (("id-0", "id-1"), {})

    log.rmdir()
    aside.rename(log)
    server.respond = play
    assert batch.run(server).unfinished == ()
    assert len(server.requests) == 4 + 1


def test_a_last_prediction_that_cannot_be_written_does_not_pass_for_a_finished_run(tmp_path, server):
    batch = Batch.of(tmp_path, 1)

    def lose_the_file(request):
        batch.folder.predictions_file.unlink(missing_ok=True)
        return play(request)

    server.respond = lose_the_file
    summary = batch.run(server)
    assert summary.unfinished == ("id-0",)
    assert "Cannot write to" in str(summary)

    assert batch.run(server).unfinished == ()
    assert (list(batch.predictions()), len(server.requests)) == (["id-0"], 2)


def test_an_instance_that_met_a_bug_goes_last_in_a_resume(tmp_path, server):
    batch = Batch.of(tmp_path, 2)
    batch.run(server, "id-0")
    batch.folder.finish("id-0", Result("no_patch", Stop.INTERNAL_ERROR))
    backlog = backlog_of(batch.folder, load_instances(batch.dataset))
    assert [instance.id for instance in backlog.instances] == ["id-1", "id-0"]


def test_after_sigkill_only_the_call_in_flight_is_paid_for_twice(tmp_path, server):
    batch, in_flight = Batch.of(tmp_path, 1), threading.Event()

    def hang_a_worker(request):
        if heading(request).startswith("Worker 2") and step(request) == 1:
            in_flight.set()
            return hang()
        return play(request)

    server.respond = hang_a_worker
    with batch.start(server, mode="bilevel", env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        try:
            wait_until(lambda: in_flight.is_set() and batch.stored_replies() == 6)
            with pytest.raises(UserError, match="Another srma is writing"):
                batch.run(server, mode="bilevel")
        finally:
            process.kill()
    server.respond = play
    assert batch.run(server, mode="bilevel").statuses == {"verified": 1}
    assert (batch.stored_replies(), len(server.requests)) == (8, 8 + 1)


def test_ctrl_c_ends_an_unattended_run_in_a_back_off_and_beside_a_silent_provider(tmp_path, server):
    batch = Batch.of(tmp_path, 3)
    batch.dataset.write_text(batch.dataset.read_text().replace("(case", "\\ud83d\\ude42 (case"))

    def respond(request):
        if case(request) == 0:
            return play(request)
        if case(request) == 1:
            return hang() if step(request) else edit(RIGHT)
        wait_until(lambda: batch.stored_replies() == 3)
        return fail(429, "slow down 🙂", {"Retry-After": "500"})

    server.respond = respond
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with batch.start(server, ascii_only, jobs=2, retry_time=9000) as process:
        try:
            wait_until(lambda: server.requests and any(isinstance(e, Waiting) for e in batch.folder.events("id-2")))
            process.send_signal(signal.SIGINT)
            output, _ = process.communicate()
        finally:
            process.kill()
    assert (process.returncode, list(batch.predictions())) == (130, ["id-0"])
    assert "Run the same command again" in output
    assert "Traceback" not in output
    assert batch.folder.result("id-1").stop is Stop.INTERRUPTED
