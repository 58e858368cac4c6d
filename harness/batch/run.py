"""A batch from top to bottom: choose, check, open the run folder, work, sum up."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.model.client import price_warnings
from agents.model.litellm_loader import preload
from evaluation.datasets.load import Instance, load_instances, locate
from evaluation.grading.evaluator import Evaluator
from evaluation.grading.request import rows_of
from evaluation.grading.score import Score
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from harness.batch.backlog import backlog_of, changes, manifest_entries
from harness.batch.cluster import work_on_cluster
from harness.batch.dispatcher import Dispatcher
from harness.batch.runner import BatchRunner, check_machine, jobs_for
from harness.batch.selection import Selection
from harness.batch.summary import Summary
from harness.display.progress import progress_display
from harness.grading import grade_with_progress, open_evaluator
from harness.resume import open_run
from harness.run_limits import worst_case
from harness.sandboxes.backend import backend_for
from harness.sandboxes.cleanup import labels_for
from harness.sandboxes.images import docker_client
from harness.settings import Settings

EVERYTHING = Selection()
_HERE = "this machine"


def run_batch(
    dataset: str | Path,
    output: Path,
    settings: Settings,
    selection: Selection = EVERYTHING,
    *,
    split: str = "test",
    evaluate: bool = False,
) -> Summary:
    """Run the chosen instances of `dataset` into the run folder `output`, or go on with the run that is there.

    With `evaluate`, the official evaluator also grades each prediction. Bad input raises UserError before anything is
    spent. A run that stops early returns its Summary, except that Ctrl-C is raised again once all is wound up.
    """
    if not settings.batch.ray:
        preload()
    instances = load_instances(dataset, split)
    chosen = selection.choose(instances, settings.episode.seed)
    if not settings.batch.ray:
        if not backend_for(settings.sandboxes).uses_images:
            _check_folders(chosen)
        check_machine(settings)
    manifest = Manifest("batch", settings.record(), manifest_entries(chosen), locate(dataset), split)
    with open_run(output, manifest, partial(changes, settings, instances)) as run:
        backlog = backlog_of(run, chosen)
        with (
            _inline_evaluator(run, jobs_for(settings)) if evaluate else nullcontext() as evaluator,
            progress_display("Batch", len(backlog.instances)) as progress,
        ):
            if left := len(backlog.instances):
                progress.note(worst_case(left, settings.limits.cost_limit, settings.batch.run_cost_limit))
                for warning in price_warnings(settings.models):
                    progress.note(warning)
            dispatcher = Dispatcher(run, backlog, settings.batch, progress)
            _work(dispatcher, run.path, settings, evaluator)
        summary = Summary.of(run, chosen, dispatcher.budget.usage, dispatcher.stopped(), dispatcher.unwritten)
        return replace(summary, score=_grade_the_rest(run, settings)) if evaluate and summary.statuses else summary


def _work(dispatcher: Dispatcher, run: Path, settings: Settings, evaluator: Evaluator | None) -> None:
    if settings.batch.ray:
        work_on_cluster(dispatcher, run, settings)
    else:
        dispatcher.add_machine(_HERE, jobs_for(settings))
        BatchRunner(_HERE, dispatcher, run, settings, evaluator).work()


def _inline_evaluator(run: RunFolder, jobs: int) -> Evaluator:
    """Grades each instance while its image is held. Raises UserError for ungradable rows, or without local Docker."""
    evaluator = Evaluator(rows_of(run), run.path, jobs, labels=labels_for)
    docker_client()
    return evaluator


def _grade_the_rest(run: RunFolder, settings: Settings) -> Score:
    """Grade what finished without a grade, as on a Ray node or before a kill, and write evaluation.json."""
    predictions = list(run.predictions())
    with open_evaluator(rows_of(run), run.path, settings) as evaluator:
        grade_with_progress(evaluator, predictions)
        return evaluator.summarise(predictions)


def _check_folders(chosen: Sequence[Instance]) -> None:
    for instance in chosen:
        if not Path(instance.image).is_dir():
            raise UserError(
                f"With --sandbox local, a row's image names a repository's folder, and {instance.image} is none. "
                "Use --sandbox docker for benchmark images."
            )
