import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.events import Observed, Started
from agents.model.messages import Message, Usage
from agents.stop import Stop
from agents.task import Result
from evaluation.predictions import read_predictions
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from gating.common.errors import UserError
from gating.workspace.patch import Patch

MANIFEST = Manifest("batch", {"model": "m"}, {"a": ManifestEntry("o/r"), "b": ManifestEntry()}, "verified", "test")


@pytest.fixture
def run(tmp_path):
    return RunFolder.create(tmp_path / "run", MANIFEST)


def result(text, stop=Stop.SUBMITTED):
    return Result("unverified", stop, patch=Patch(text))


def predicted(run):
    return [(each.instance_id, each.model_patch) for each in read_predictions(run.predictions_file)]


def test_what_was_stored_is_read_back_exactly(run):
    event = Observed(agent="w", message=Message("tool", "\0 \ud83d \u2028 \r\n 🙂"))
    run.log("a").emit(event)
    run.finish("a", result("+é\r\n"))
    again = RunFolder.open(run.path)
    assert (again.manifest, again.log("a").earlier, again.result("a")) == (MANIFEST, [event], result("+é\r\n"))
    assert (run.folder("a") / "patch.diff").read_bytes() == "+é\r\n".encode()
    assert (again.events("b"), again.result("b")) == ([], None)


def test_a_log_that_was_cut_at_any_byte_loses_only_its_last_event(run):
    first, second, third = (Started(issue=text) for text in "123")
    run.store("a", first)
    run.store("a", second)
    path = run.folder("a") / "events.jsonl"
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        kept = [first] if size > whole.index(b"\n") else []
        log = run.log("a")
        log.emit(third)
        assert (log.earlier, run.events("a")) == (kept, [*kept, third])


def test_damage_inside_a_log_is_reported_rather_than_skipped(run):
    run.folder("a").mkdir(parents=True)
    (run.folder("a") / "events.jsonl").write_text("{}\n")
    with pytest.raises(UserError, match=r"events\.jsonl is damaged"):
        run.events("a")


def test_only_the_last_final_result_is_a_prediction(run):
    run.finish("a", result("cut short", Stop.SANDBOX_ERROR))
    assert predicted(run) == []
    run.finish("a", result("first"))
    run.finish("a", result("second"))
    run.finish("b", result(""))
    assert predicted(run) == [("a", "second"), ("b", "")]


def test_threads_that_finish_at_once_lose_no_prediction(run):
    with run.lock(), ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: run.finish(f"i{number}", result("x" * 9000)), range(40)))
    assert sorted(predicted(run)) == sorted((f"i{number}", "x" * 9000) for number in range(40))


def test_there_is_one_writer_at_a_time(run):
    with run.lock(), pytest.raises(UserError, match="Another srma is writing"), RunFolder.open(run.path).lock():
        pass


def test_an_id_cannot_lead_out_of_the_folder(run):
    with pytest.raises(UserError, match="cannot name a folder"):
        run.finish("../../elsewhere", result(""))


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="is not empty"):
        RunFolder.create(tmp_path, MANIFEST)
    with pytest.raises(UserError, match="is not a run folder"):
        RunFolder.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_future_format_asks_for_an_upgrade(run):
    (run.path / "run.json").write_text(json.dumps({"format": 2, "all": "new"}))
    with pytest.raises(UserError, match=r"format 2.*Upgrade srma"):
        RunFolder.open(run.path)


def test_a_run_with_a_model_for_each_role_is_not_labelled_a_replay(tmp_path):
    run = RunFolder.create(
        tmp_path, Manifest("batch", {"model": None, "worker_model": "maker/w"}, {"a": ManifestEntry()})
    )
    assert run.prediction("a", result("")).model_name_or_path == "srma/maker/w"


@pytest.mark.parametrize(
    ("text", "stop", "calls", "kept"),
    [
        ("", Stop.INTERRUPTED, 3, "saved"),
        ("", Stop.SANDBOX_ERROR, 0, "saved"),
        ("", Stop.PROVIDER_ERROR, 4, "saved"),
        ("half replayed", Stop.INTERRUPTED, 3, "saved"),
        ("", Stop.TIME_LIMIT, 3, "saved"),
        ("further", Stop.INTERRUPTED, 4, "further"),
        ("submitted", Stop.SUBMITTED, 3, "submitted"),
    ],
)
def test_a_resume_replaces_the_saved_patch_only_if_it_got_further(run, text, stop, calls, kept):
    run.finish("a", Result("unverified", Stop.OUT_OF_CREDIT, patch=Patch("saved"), usage=Usage(calls=3)))
    stored = run.finish(
        "a", Result("unverified" if text else "no_patch", stop, patch=Patch(text), usage=Usage(calls=calls))
    )
    assert (stored.patch.text, stored.stop, stored.usage.calls) == (kept, stop, max(calls, 3))
    assert (run.result("a"), (run.folder("a") / "patch.diff").read_text()) == (stored, kept)
    assert predicted(run) == ([("a", kept)] if stop.is_final else [])
