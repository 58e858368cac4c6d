"""`--evaluate`. Grades are only written down: no result, retry or resume ever depends on one."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents.task import Result
from evaluation.grading.evaluator import Evaluator
from evaluation.grading.request import rows_of
from evaluation.grading.score import Score
from evaluation.run_folder import RunFolder
from harness.display.progress import progress_display
from harness.grading import open_evaluator
from harness.sandboxes.cleanup import labels_for
from harness.sandboxes.images import docker_client
from harness.settings import Settings


class Grader:
    """Grades a result as it comes in, while its caller still holds the image."""

    def __init__(self, run: RunFolder, evaluator: Evaluator) -> None:
        self._run, self._evaluator = run, evaluator

    def grade(self, instance_id: str, result: Result) -> None:
        self._evaluator.grade(self._run.prediction(instance_id, result))

    def abort(self) -> None:
        self._evaluator.close()


@contextmanager
def open_grader(run: RunFolder, jobs: int) -> Iterator[Grader]:
    """Raises UserError for rows that cannot be graded, and without Docker, even if the episodes run elsewhere."""
    evaluator = Evaluator(rows_of(run), run.path, jobs, labels=labels_for)
    docker_client()
    with evaluator:
        yield Grader(run, evaluator)


def grade_the_rest(run: RunFolder, settings: Settings) -> Score:
    """Grade what finished without a grade, as on a Ray node or before a kill, and write evaluation.json."""
    predictions = list(run.predictions())
    with open_evaluator(rows_of(run), run.path, settings) as evaluator:
        with progress_display("Grading", len(predictions)) as progress:
            evaluator.grade_all(predictions, lambda prediction, grade: progress.advance(grade.outcome))
        return evaluator.summarise(predictions)
