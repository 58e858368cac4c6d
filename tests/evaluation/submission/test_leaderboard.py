"""Entries from runs whose grades are made up here. tests/harness/test_evaluate.py makes one from real grades."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from evaluation.grading.grades import Grade, log_folder, store_grade
from evaluation.predictions import Prediction, read_predictions, write_predictions
from gating.common.errors import UserError
from harness.cli import build_app
from tests.support.graded import RIGHT, WRONG, make_run, row, write_rows

PATCHES = {"right": RIGHT, "wrong": WRONG, "unapplied": "no diff\n", "empty": ""}


def graded_run(tmp_path, patches=PATCHES, **settings):
    other = row("not-run", repo="example/other", created_at="2021-01-01T00:00:00Z")
    run = make_run(
        tmp_path / "run", write_rows(tmp_path / "lite.jsonl", *map(row, patches), other), patches, **settings
    )
    for prediction in run.predictions():
        outcome = {RIGHT: "resolved", WRONG: "unresolved"}.get(prediction.model_patch, "error")
        store_grade(run.path, prediction, "tests", Grade(outcome))
        logs = log_folder(run.path, prediction)
        (logs / "patch.diff").write_text(prediction.model_patch)
        if outcome != "error":
            (logs / "report.json").write_text(json.dumps({prediction.instance_id: {"resolved": outcome == "resolved"}}))
            (logs / "test_output.txt").write_text("output")
    return run


def submit(run, *flags):
    arguments = ["submit", str(run.path), "--to", "leaderboard", *flags]
    return CliRunner().invoke(build_app(["submit"]), arguments, catch_exceptions=False)


def entry(run, name):
    return yaml.safe_load((run.path / "submission/entry" / name).read_text())


def test_the_entry_is_complete_and_scored_out_of_the_whole_data_set(tmp_path):
    run = graded_run(tmp_path)

    result = submit(run)

    repository = run.path / "submission/submission-repo"
    assert set(read_predictions(repository / "all_preds.jsonl")) == set(run.predictions())
    assert {path.name for path in (repository / "trajs").iterdir()} == {f"{name}.md" for name in PATCHES}
    logs = {path.name for path in (repository / "logs/right").iterdir()}
    assert logs == {"patch.diff", "report.json", "test_output.txt.gz"}
    assert entry(run, "results/results.json") == {
        "no_generation": ["empty", "not-run"],
        "no_logs": ["unapplied"],
        "resolved": ["right"],
    }
    some, none = {"resolved": 1, "total": 4}, {"resolved": 0, "total": 1}
    assert entry(run, "results/resolved_by_repo.json") == {"example/calc": some, "example/other": none}
    assert entry(run, "results/resolved_by_time.json") == {"2020": some, "2021": none}
    assert "Resolved 1 of 5 " in result.stdout and "evaluation/lite/" in result.stdout
    assert "info.authors" in result.stdout and "assets.repo" in result.stdout
    assert "1 of the data set's instances were not run" in result.stderr


@pytest.mark.parametrize(
    ("settings", "attempts"),
    [({}, "2+"), ({"workers": 1}, "2+"), ({"mode": "single"}, 1), ({"workers": 1, "rounds": 1}, 1)],
)
def test_choosing_among_attempts_is_declared(tmp_path, settings, attempts):
    run = graded_run(tmp_path, examiner_model="maker/model-2", **settings)

    submit(run)

    tags = entry(run, "metadata.yaml")["tags"]
    assert (tags["system"]["attempts"], tags["checked"]) == (attempts, False)
    assert tags["model"] == ["maker/model-1", "maker/model-2"]


@pytest.mark.parametrize(
    "settings", [{"sandbox": "local"}, {"model": "openrouter/a/b:online"}, {"worker_model": "perplexity/sonar"}]
)
def test_a_run_whose_agents_could_look_up_solutions_is_refused(tmp_path, settings):
    run = graded_run(tmp_path, **settings)

    with pytest.raises(UserError, match="breaks the leaderboard's checklist"):
        submit(run)
    assert not (run.path / "submission").exists()


def test_the_checklist_is_left_open_for_the_users_own_code_and_no_private_setting_is_published(tmp_path):
    run = graded_run(tmp_path, gate="/private/gate.py:mine", api_base="http://private.invalid")

    result = submit(run)

    assert "- [ ] No use of the hidden tests" in (run.path / "submission/entry/README.md").read_text()
    assert "Settle the TODO" in result.stdout
    assert not any(b"private" in path.read_bytes() for path in run.path.glob("submission/**/*.*"))


def test_a_prediction_that_was_edited_by_hand_is_refused(tmp_path):
    run = graded_run(tmp_path, {"wrong": WRONG})
    write_predictions(run.predictions_file, [Prediction("wrong", "srma/maker/model-1", RIGHT)])

    with pytest.raises(UserError, match="not the one that the run made"):
        submit(run)


def test_a_grade_for_an_earlier_patch_does_not_count(tmp_path):
    run = graded_run(tmp_path)
    store_grade(run.path, Prediction("wrong", "srma/maker/model-1", RIGHT), "tests", Grade("resolved"))

    with pytest.raises(UserError, match=r"no grade for wrong\. Run `srma evaluate"):
        submit(run)


@pytest.mark.parametrize(
    ("lost", "complaint"),
    [("instances/wrong/events.jsonl", "no trace for wrong"), ("logs/*/*/*/right/test_output.txt", "grade of right")],
)
def test_the_check_finds_missing_evidence(tmp_path, lost, complaint):
    run = graded_run(tmp_path)
    next(run.path.glob(lost)).unlink()

    with pytest.raises(UserError, match=complaint):
        submit(run)


def test_an_unfinished_run_needs_partial(tmp_path):
    run = graded_run(tmp_path, {"right": RIGHT, "unfinished": None})

    with pytest.raises(UserError, match="--partial"):
        submit(run)
    assert "Resolved 1 of 3 " in submit(run, "--partial").stdout


def test_writing_again_keeps_what_the_authors_added(tmp_path):
    run = graded_run(tmp_path)
    submit(run)
    metadata, readme = run.path / "submission/entry/metadata.yaml", run.path / "submission/entry/README.md"
    metadata.write_text(metadata.read_text().replace("TODO", "filled"))
    readme.write_text("Our own words.")
    (run.path / "submission/submission-repo/.git").mkdir()

    result = submit(run)

    assert "Fill in" not in result.stdout and "Update the score" in result.stdout
    assert readme.read_text() == "Our own words."
    assert (run.path / "submission/submission-repo/.git").exists()
