"""Finding out what is left to do in a run folder, and refusing to mix two experiments in one."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.events import Replied
from agents.model.messages import Usage
from agents.stop import Stop
from evaluation.datasets.load import Instance
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from gating.common.errors import UserError
from harness.settings import Settings

_FAILURES = (Stop.SANDBOX_ERROR, Stop.PROVIDER_ERROR, Stop.INTERNAL_ERROR)


@dataclass(frozen=True)
class Backlog:
    """`instances` are in the order to run them. `spent` is all that the run has paid for, in separate sums."""

    instances: Sequence[Instance]
    spent: Sequence[Usage] = ()
    finished: Sequence[Usage] = ()
    """One for each instance that has its final result."""


def listings(instances: Sequence[Instance]) -> dict[str, ManifestEntry]:
    return {instance.id: ManifestEntry(instance.repo, instance.difficulty, _digest(instance)) for instance in instances}


def backlog_of(run: RunFolder | None, chosen: Sequence[Instance]) -> Backlog:
    """Those of `chosen` without a final result. Grades play no part in this.

    Instances that share an image are adjacent, so that it is pulled once. Those that failed last time go last, or a
    few that always fail could stop every resume before it reached the rest.
    """
    spent: list[Usage] = []
    finished: dict[str, Usage] = {}
    failed: set[str] = set()
    for instance_id in run.manifest.instances if run else ():
        assert run
        result = run.result(instance_id)
        if result and result.stop.is_final:
            finished[instance_id] = result.usage
            continue
        spent += [event.reply.usage for event in run.events(instance_id) if isinstance(event, Replied)]
        if result and result.stop in _FAILURES:
            failed.add(instance_id)
    left = [instance for instance in chosen if instance.id not in finished]
    turn = {image: place for place, image in enumerate(dict.fromkeys(instance.image for instance in left))}
    left.sort(key=lambda instance: (instance.id in failed, turn[instance.image]))
    return Backlog(left, [*finished.values(), *spent], list(finished.values()))


def changes(run: RunFolder, settings: Settings, dataset: Sequence[Instance]) -> list[str]:
    """How these settings and this data set would make `run` another experiment. A data set may move, or grow."""
    digests = {instance.id: _digest(instance) for instance in dataset}
    found = settings.changes_from(run.manifest.settings)
    if odd := next((name for name, was in run.manifest.instances.items() if digests.get(name) != was.digest), None):
        how = "another issue or image for" if odd in digests else "no"
        found.append(f"--dataset was {run.manifest.dataset} and now has {how} {odd}")
    return found


def check(run: RunFolder, backlog: Backlog, changed: Sequence[str]) -> None:
    """Raise UserError unless `run` can go on. One that never got a reply, as with a mistyped model, may change."""
    if run.manifest.command != "batch":
        raise UserError(f"{run.path} was written by `srma {run.manifest.command}`. Give a new --output.")
    if changed and backlog.spent:
        raise UserError(f"Cannot resume {run.path}: {'; '.join(changed)}. Change that back, or give a new --output.")


def take_up(run: RunFolder, manifest: Manifest, backlog: Backlog, changed: Sequence[str]) -> None:
    """After `check`, add the newly chosen instances to `run`, record today's limits, and mend what a kill left."""
    check(run, backlog, changed)
    if changed:
        shutil.rmtree(run.path / "instances", ignore_errors=True)  # Nothing there was paid for.
    else:
        manifest = replace(manifest, instances=run.manifest.instances | manifest.instances)
    run.amend(manifest)
    run.rebuild_predictions()


def _digest(instance: Instance) -> str:
    return hashlib.sha256(ascii((instance.issue, instance.image)).encode()).hexdigest()[:16]
