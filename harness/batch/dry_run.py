"""What a batch would do. Nothing is written, pulled or spent, and neither a model nor Docker is needed."""

from collections.abc import Iterator
from pathlib import Path

from evaluation.datasets.load import load_instances
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from harness.batch.backlog import backlog_of, changes, with_folders_checked
from harness.batch.pulls import image_states, pull_limit_notes
from harness.batch.runner import jobs_for
from harness.batch.selection import Selection
from harness.resume import check_resume
from harness.run_limits import worst_case
from harness.settings import Settings


def describe(dataset: str, output: Path | None, settings: Settings, selection: Selection, split: str) -> Iterator[str]:
    """A line for each instance that is left, in the order of work, then the totals. Raises UserError as a run would."""
    instances = load_instances(dataset, split)
    chosen = with_folders_checked(selection.choose(instances, settings.episode.seed), settings)
    run = RunFolder.open(output) if output and RunFolder.exists(output) else None
    if run:
        check_resume(run, "batch", changes(settings, instances, run.manifest))
    left = backlog_of(run, chosen).instances
    states = image_states(left, settings)
    for instance in left:
        yield f"{instance.id}\t{instance.image}\t{states[instance.image]}"
    yield from (f"{instance.id} cannot run: {instance.fault}" for instance in chosen if instance.fault)
    unknown = list(states.values()).count("unknown")
    to_pull = f"up to {unknown}" if unknown else list(states.values()).count("pull")
    yield f"To run: {len(left)} of {len(chosen)} chosen, {_jobs(settings)}. Images to pull: {to_pull} of {len(states)}."
    yield from pull_limit_notes(states, settings)
    yield worst_case(len(left), settings.limits.cost_limit, settings.batch.run_cost_limit)


def _jobs(settings: Settings) -> str:
    try:
        return "on the cluster" if settings.batch.ray else f"{jobs_for(settings)} at a time"
    except UserError:
        return "as many at a time as fit Docker's machine"
