"""A batch from top to bottom: choose, check, open the run folder, work, sum up."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.model.client import price_warnings
from agents.model.litellm_loader import preload
from evaluation.datasets.instance import Instance
from evaluation.datasets.load import load_instances, locate
from evaluation.files import Record
from evaluation.grading.evaluator import Evaluator
from evaluation.grading.export import export, needs_export
from evaluation.grading.request import rows_of
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from harness.batch.backlog import backlog_of, changes, manifest_entries, with_folders_checked
from harness.batch.cluster import work_on_cluster
from harness.batch.dispatcher import Dispatcher
from harness.batch.pulls import image_states, pull_limit_notes
from harness.batch.runner import BatchRunner, check_machine, jobs_for
from harness.batch.selection import Selection
from harness.batch.summary import Summary
from harness.display.progress import progress_display
from harness.grading import grade_with_progress, open_evaluator
from harness.resume import open_run
from harness.run_limits import worst_case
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

    With `evaluate`, the data set's grader also grades each prediction. Bad input raises UserError before anything is
    spent. A run that stops early returns its Summary, except that Ctrl-C is raised again once all is wound up.
    """
    if not settings.batch.ray:
        preload()
    instances = load_instances(dataset, split)
    chosen = with_folders_checked(selection.choose(instances, settings.episode.seed), settings)
    if all(instance.fault for instance in chosen):
        raise UserError(f"{dataset}: {chosen[0].id} cannot run, and no other chosen instance can. {chosen[0].fault}")
    if not settings.batch.ray:
        check_machine(settings)
    manifest = Manifest("batch", settings.record(), manifest_entries(chosen), locate(dataset), split)
    with open_run(output, manifest, partial(changes, settings, instances)) as run:
        backlog = backlog_of(run, chosen)
        rows = rows_of(run) if evaluate else {}
        with (
            _inline_evaluator(rows, run.path, settings) if rows and not needs_export(rows) else nullcontext() as grader,
            progress_display("Batch", len(backlog.instances)) as progress,
        ):
            for note in _opening_notes(chosen, backlog.instances, grader, settings):
                progress.note(note)
            dispatcher = Dispatcher(run, backlog, settings.batch, progress)
            if settings.batch.ray:
                work_on_cluster(dispatcher, run.path, settings, rows)
            else:
                dispatcher.add_machine(_HERE, jobs_for(settings))
                BatchRunner(_HERE, dispatcher, run.path, settings, grader).work()
        usage, stopped = dispatcher.budget.usage, dispatcher.stopped()
        summary = Summary.of(run, chosen, usage, stopped, dispatcher.unwritten, dispatcher.refused)
        return _grade_the_rest(summary, run, rows, settings) if evaluate and summary.statuses else summary


def _opening_notes(
    chosen: Sequence[Instance], left: Sequence[Instance], evaluator: Evaluator | None, settings: Settings
) -> Iterator[str]:
    yield from (f"{instance.id} cannot run: {instance.fault}" for instance in chosen if instance.fault)
    if not left:
        return
    faults = evaluator.faults if evaluator else {}
    yield from (f"{each.id} cannot be graded: {faults[each.id]}" for each in left if each.id in faults)
    yield worst_case(len(left), settings.limits.cost_limit, settings.batch.run_cost_limit)
    yield from price_warnings(settings.models)
    if any(instance.pictures for instance in left):
        yield "Some issues have pictures. A model that does not accept pictures gets their text alone."
    yield from pull_limit_notes(image_states(left, settings), settings)


def _inline_evaluator(rows: Mapping[str, Record], run: Path, settings: Settings) -> Evaluator:
    """Grades each instance while its image is held. Raises UserError for ungradable rows, or without local Docker."""
    docker_client()
    return Evaluator(rows, run, jobs_for(settings), labels=labels_for)


def _grade_the_rest(summary: Summary, run: RunFolder, rows: Mapping[str, Record], settings: Settings) -> Summary:
    """Grade what finished without a grade, as before a kill, and write evaluation.json."""
    predictions = list(run.predictions())
    if needs_export(rows):
        return replace(summary, how_to_grade=export(rows, predictions, run.path))
    with open_evaluator(rows, run.path, settings) as evaluator:
        grade_with_progress(evaluator, predictions)
        return replace(summary, score=evaluator.summarise(predictions))
