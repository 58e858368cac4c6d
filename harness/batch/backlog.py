"""What a batch has left to do, and whether its data set has changed since it began."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agents.events import Replied
from agents.model.messages import Usage
from agents.stop import Stop
from evaluation.datasets.instance import Instance
from evaluation.digest import digest_texts
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from harness.sandboxes.backend import backend_for
from harness.settings import Settings

_FAILURES = (Stop.SANDBOX_ERROR, Stop.PROVIDER_ERROR, Stop.INTERNAL_ERROR)


@dataclass(frozen=True)
class Backlog:
    """The `instances` left to run, in order. `spent` lists all the usage that the run has paid for so far."""

    instances: Sequence[Instance]
    spent: Sequence[Usage] = ()
    finished: Sequence[Usage] = ()
    """The usage of each instance that has a final result."""


def manifest_entries(instances: Sequence[Instance]) -> dict[str, ManifestEntry]:
    return {instance.id: _entry(instance, instance.issue) for instance in instances}


def with_folders_checked(chosen: Sequence[Instance], settings: Settings) -> list[Instance]:
    """Give a fault to each instance whose folder is missing, if it is to run in a local sandbox on this machine."""
    needs_folders = not settings.batch.ray and not backend_for(settings.sandboxes).uses_images
    return [_with_folder_checked(instance) if needs_folders else instance for instance in chosen]


def _with_folder_checked(instance: Instance) -> Instance:
    if instance.fault or Path(instance.image).is_dir():
        return instance
    fault = (
        f"With --sandbox local, a row's image names a repository's folder, and {instance.image} is none. "
        "Use --sandbox docker for benchmark images."
    )
    return replace(instance, fault=fault)


def backlog_of(run: RunFolder | None, chosen: Sequence[Instance]) -> Backlog:
    """The `chosen` instances that can run and have no final result. Grades play no part in this.

    Instances that share an image are adjacent, so that the image is pulled once. Instances that failed last time go
    last. Otherwise a few that always fail could stop every resume before it reached the rest.
    """
    spent: list[Usage] = []
    finished: dict[str, Usage] = {}
    failed: set[str] = set()
    for instance_id in run.manifest.instances if run else ():
        assert run
        result = run.result(instance_id)
        if result and result.stop.is_final:
            finished[instance_id] = result.usage
        if instance_id in finished and finished[instance_id].cost is not None:
            spent.append(finished[instance_id])
            continue
        # A total has no cost if any call had no price. The calls that did have one must still count at that price.
        spent += [event.reply.usage for event in run.events(instance_id) if isinstance(event, Replied)]
        if result and result.stop in _FAILURES:
            failed.add(instance_id)
    left = [instance for instance in chosen if instance.id not in finished and not instance.fault]
    turn = {image: place for place, image in enumerate(dict.fromkeys(instance.image for instance in left))}
    left.sort(key=lambda instance: (instance.id in failed, turn[instance.image]))
    return Backlog(left, spent, list(finished.values()))


def changes(settings: Settings, dataset: Sequence[Instance], stored: Manifest) -> list[str]:
    """How `settings` and `dataset` differ from the `stored` run's. A data set may move, grow or be mended."""
    instances = {instance.id: instance for instance in dataset}
    found = settings.changes_from(stored.settings)
    known = {name: entry for name, entry in stored.instances.items() if entry.digest}
    if odd := next((name for name, was in known.items() if not _is_unchanged(instances.get(name), was)), None):
        how = "another issue, image or commit for" if odd in instances else "no"
        found.append(f"--dataset was {stored.dataset} and now has {how} {odd}")
    return found


def _entry(instance: Instance, issue: str) -> ManifestEntry:
    digest = "" if instance.fault else digest_texts(issue, instance.image)[:16]
    return ManifestEntry(instance.repo, instance.difficulty, digest, instance.checkout.commit)


def _is_unchanged(instance: Instance | None, stored: ManifestEntry) -> bool:
    """The digests of srma 0.1 leave out the sections that follow the problem statement."""
    if instance is None:
        return False
    return any(stored.is_same_task(_entry(instance, text)) for text in (instance.issue, instance.problem_statement))
