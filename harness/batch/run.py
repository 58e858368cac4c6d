"""A batch from top to bottom: choose, check, open the run folder, work, sum up."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from agents.model.library import preload
from evaluation.datasets.load import Instance, load_instances, locate
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from harness.batch import resume
from harness.batch.cluster import work_on_cluster
from harness.batch.dispatcher import Dispatcher
from harness.batch.grader import Grader, grade_the_rest, open_grader
from harness.batch.runner import BatchRunner, check_machine, jobs_for
from harness.batch.selection import Selection
from harness.batch.summary import Summary
from harness.display.progress import progress_display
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
        _check_folders(chosen, settings)
        check_machine(settings)
    manifest = Manifest("batch", settings.record(), resume.listings(chosen), locate(dataset), split)
    run = RunFolder.open(output) if RunFolder.exists(output) else RunFolder.create(output, manifest)
    with run.lock():
        backlog = resume.backlog_of(run, chosen)
        resume.take_up(run, manifest, backlog, resume.changes(run, settings, instances))
        with (
            open_grader(run, jobs_for(settings)) if evaluate else nullcontext() as grader,
            progress_display("Batch", len(backlog.instances)) as progress,
        ):
            dispatcher = Dispatcher(run, backlog, settings.batch, progress)
            _work(dispatcher, run.path, settings, grader)
        summary = Summary.of(run, chosen, dispatcher.budget.usage, dispatcher.stopped(), dispatcher.unwritten)
        return replace(summary, score=grade_the_rest(run, settings)) if evaluate and summary.statuses else summary


def _work(dispatcher: Dispatcher, run: Path, settings: Settings, grader: Grader | None) -> None:
    if settings.batch.ray:
        work_on_cluster(dispatcher, run, settings)
    else:
        dispatcher.add_machine(_HERE, jobs_for(settings))
        BatchRunner(_HERE, dispatcher, run, settings, grader).work()


def _check_folders(chosen: Sequence[Instance], settings: Settings) -> None:
    for instance in chosen if settings.sandboxes.sandbox == "local" else ():
        if not Path(instance.image).is_dir():
            raise UserError(
                f"With --sandbox local, a row's image names a repository's folder, and {instance.image} is none. "
                "Use --sandbox docker for benchmark images."
            )
