"""The real official evaluator, on the small image."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from uuid import uuid4

import psutil
import pytest

from evaluation.grading.evaluator import Evaluator
from evaluation.grading.grades import log_folder, read_grades
from evaluation.predictions import Prediction
from gating.common.errors import UserError
from harness.sandboxes.images import docker_client
from tests.support.graded import RIGHT, WRONG, returning, row

pytestmark = pytest.mark.slow

LABEL = f"srma.test.{uuid4().hex}"
UNPULLABLE = "unpullable"
# Reports the hidden tests as passing, but first waits for as long as the patch asks it to.
PASSES_UNLESS_ASKED_TO_WAIT = (
    "grep -q wait calc/__init__.py && sleep 600; "
    "echo PASSED tests/test_hidden.py::test_hidden; echo PASSED tests/test_calc.py::test_double"
)


@contextmanager
def holding(image):
    if image == UNPULLABLE:
        raise UserError("There is no image unpullable.")
    yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("grading")


@pytest.fixture(scope="module")
def rows(image):
    quick = [row(name, image, PASSES_UNLESS_ASKED_TO_WAIT) for name in ("quick", "unapplied", "empty", "ungraded")]
    return {each["instance_id"]: each for each in [row("real", image), row("imageless", UNPULLABLE), *quick]}


@pytest.fixture(scope="module")
def evaluator(rows, folder):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("OPENAI_API_KEY", "not-for-swebench")
        with Evaluator(rows, folder, 2, labels=lambda name: {LABEL: name}, holding=holding) as evaluator:
            yield evaluator


def containers():
    return docker_client().api.containers(all=True, filters={"label": LABEL})


def container_under_test(folder, prediction):
    while not (log_folder(folder, prediction) / "eval.sh").exists():
        time.sleep(0.05)
    (container,) = containers()
    return container["Id"]


def official_process(folder):
    (process,) = [child for child in psutil.Process().children() if child.cwd() == str(folder)]
    return process


def log_of(folder, prediction):
    return (log_folder(folder, prediction) / "run_instance.log").read_text()


def test_the_log_has_output_and_errors_in_the_order_in_which_they_were_written(image, tmp_path):
    alternating = """bash -c 'for n in {1..500}; do echo "line $n" >&$((n % 2 + 1)); done'"""
    prediction = Prediction("noisy", "maker", RIGHT)

    with Evaluator({"noisy": row("noisy", image, alternating)}, tmp_path, 1) as evaluator:
        evaluator.grade_all([prediction], lambda *_: None)

    log = (log_folder(tmp_path, prediction) / "test_output.txt").read_text()
    assert "".join(f"line {n}\n" for n in range(1, 501)) in log


def test_two_patches_for_one_instance_are_graded_at_once_each_with_its_own_logs(evaluator, folder):
    right, wrong = Prediction("real", "maker/right", RIGHT), Prediction("real", "maker/wrong", WRONG)
    grades = {}

    evaluator.grade_all([right, wrong], grades.__setitem__)

    assert (grades[right].outcome, grades[wrong].outcome) == ("resolved", "unresolved")
    assert "still fail: 1, newly broken: 0" in grades[wrong].detail
    assert "resolved: True" in log_of(folder, right) and "resolved: True" not in log_of(folder, wrong)
    official = folder / "logs/run_evaluation/srma/maker__right/real"
    assert {"eval.sh", "patch.diff", "report.json", "test_output.txt"} < {path.name for path in official.iterdir()}
    assert containers() == []


def test_a_changed_patch_is_graded_again_and_an_unchanged_one_is_not(evaluator, folder):
    first, second = Prediction("quick", "changing", RIGHT), Prediction("quick", "changing", "no diff\n")
    assert evaluator.grade(first).resolved
    log = log_of(folder, first)

    assert evaluator.grade(first).resolved
    assert log_of(folder, first) == log
    assert read_grades(folder, [second]) == {}

    assert evaluator.grade(second).detail == "The patch does not apply."
    assert read_grades(folder, [first]) == {}


def test_a_patch_with_crlf_and_line_separators_arrives_unchanged(evaluator, folder):
    new_file = (
        "diff --git a/é.txt b/é.txt\nnew file mode 100644\n--- /dev/null\n+++ b/é.txt\n@@ -0,0 +1 @@\n+\u2028😀\r\n"
    )
    prediction = Prediction("quick", "odd", new_file)

    assert evaluator.grade(prediction).resolved
    assert (log_folder(folder, prediction) / "patch.diff").read_bytes() == new_file.encode()


def test_the_summary_adds_up_and_keeps_infrastructure_failures_in_the_denominator(evaluator):
    patches = {"quick": RIGHT, "unapplied": "no diff\n", "empty": "", "imageless": RIGHT}
    graded = [Prediction(instance_id, "summed", patch) for instance_id, patch in patches.items()]
    evaluator.grade_all(graded, lambda prediction, grade: None)

    summary = evaluator.summarise([*graded, Prediction("ungraded", "summed", RIGHT), Prediction("stray", "summed", "")])

    official = json.loads(evaluator.summary_file.read_text())
    assert official["total_instances"] == 6
    assert official["resolved_ids"] == ["quick"]
    assert official["error_ids"] == ["imageless", "unapplied"]
    assert official["empty_patch_ids"] == ["empty"]
    assert official["incomplete_ids"] == ["real", "ungraded"]
    assert official["infra_failure_ids"] == ["imageless"]
    assert str(summary) == "Resolved 1 of 6 (16.7%). Unresolved: 0, empty: 1, errors: 2, not graded: 2."


def test_a_grade_that_was_lost_is_an_error(evaluator, folder):
    prediction = Prediction("quick", "lost", RIGHT)
    assert evaluator.grade(prediction).resolved
    (log_folder(folder, prediction) / "report.json").unlink()

    score = evaluator.summarise([prediction])

    assert (score.grades["quick"].outcome, score.infrastructure_failures) == ("error", ["quick"])


def test_a_swebench_that_keeps_its_logs_elsewhere_grades_the_same_and_a_bad_row_is_one_error(
    rows, tmp_path, monkeypatch
):
    changed = shutil.copytree(find_spec("swebench").submodule_search_locations[0], tmp_path / "site" / "swebench")
    constants = changed / "harness/constants/__init__.py"
    assert "logs/run_evaluation" in constants.read_text()
    constants.write_text(constants.read_text().replace("logs/run_evaluation", "logs/evaluation"))
    monkeypatch.setenv("PYTHONPATH", str(changed.parent))
    predictions = [Prediction(name, "maker", RIGHT) for name in ("quick", "bad")]

    with Evaluator(rows | {"bad": row("bad", FAIL_TO_PASS="x, y")}, tmp_path, 1) as evaluator:
        evaluator.grade_all(predictions, lambda *_: None)
        score = evaluator.summarise(predictions)

    assert (score.resolved, score.infrastructure_failures) == (["quick"], ["bad"])
    assert "FAIL_TO_PASS as a JSON list" in score.grades["bad"].detail


def test_a_summary_of_no_predictions_is_written_too(evaluator):
    evaluator.summarise([])

    official = json.loads(evaluator.summary_file.read_text())
    assert (official["submitted_instances"], len(official["incomplete_ids"])) == (0, 6)


def test_api_keys_do_not_reach_the_evaluator(evaluator, folder):
    assert "not-for-swebench" not in str(official_process(folder).environ())


def test_a_second_grading_of_the_same_folder_is_refused(evaluator, rows, folder):
    with pytest.raises(UserError, match="Another srma is grading"), Evaluator(rows, folder, 1):
        pass


def test_a_killed_container_or_evaluator_is_a_failure_of_infrastructure_and_is_tried_again(evaluator, folder):
    prediction = Prediction("quick", "killed", returning("wait"))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(evaluator.grade, prediction)
        docker_client().api.kill(container_under_test(folder, prediction))
        assert first.result().infrastructure

        (log_folder(folder, prediction) / "eval.sh").unlink()
        second = pool.submit(evaluator.grade, prediction)
        container_under_test(folder, prediction)
        official_process(folder).kill()
        assert second.result().infrastructure

    assert containers() == []
    assert evaluator.grade(Prediction("quick", "killed", RIGHT)).resolved


def test_tests_that_time_out_run_again_only_with_more_time_and_closing_ends_them_without_a_grade(rows, tmp_path):
    prediction = Prediction("quick", "slow", returning("wait"))
    with Evaluator(rows, tmp_path, 1, timeout=1) as impatient:
        grade = impatient.grade(prediction)
        log = log_of(tmp_path, prediction)
        assert (grade.outcome, grade.infrastructure) == ("error", False)
        assert (impatient.grade(prediction), log_of(tmp_path, prediction)) == (grade, log)

    (log_folder(tmp_path, prediction) / "eval.sh").unlink()
    with ThreadPoolExecutor() as pool, Evaluator(rows, tmp_path, 1, labels=lambda name: {LABEL: name}) as patient:
        again = pool.submit(patient.grade, prediction)
        container_under_test(tmp_path, prediction)

    assert again.result().infrastructure
    assert containers() == []
    assert read_grades(tmp_path, [prediction]) == {}


@pytest.mark.parametrize("column", ["image", "eval_script", "log_parser", "eval_type", "FAIL_TO_PASS"])
def test_rows_that_swebench_cannot_grade_are_refused_in_plain_words(column, tmp_path):
    old = {name: value for name, value in row("old").items() if name != column}

    with pytest.raises(UserError, match=f"old cannot be graded. It has no {column}"):
        Evaluator({"old": old}, tmp_path, 1)
