"""The input of a ranking: for each instance, its rival patches and its checks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.datasets.instance import Instance
from evaluation.files import Record, read_records
from gating.common.errors import UserError
from gating.suite.types import Check

MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class CandidateSet:
    """One instance's candidates and checks. `patches` maps each source to its diff, in the order given."""

    instance: Instance
    patches: dict[str, str]
    checks: tuple[Check, ...] = ()


def read_candidate_sets(
    instances: Sequence[Instance], candidates: Sequence[Path], checks: Path | None, only: Sequence[str] = ()
) -> list[CandidateSet]:
    """One set for each instance that has candidates, or for the instances in `only`. Raises UserError."""
    patches = _read_candidates(candidates)
    if absent := [instance_id for instance_id in only if instance_id not in patches]:
        raise UserError(f"There is no candidate for --instance {absent[0]}. Check the id.")
    known = {instance.id: instance for instance in instances}
    wanted = list(dict.fromkeys(only or patches))
    if unknown := [instance_id for instance_id in wanted if instance_id not in known]:
        raise UserError(f"The data set has no instance {unknown[0]!r:.100}. Check --dataset, or remove its candidates.")
    tests = read_checks(checks) if checks else {}
    if checks and not tests.keys() & known.keys():
        raise UserError(f"{checks} has no check for any instance of the data set. Check the file, or leave it out.")
    return [CandidateSet(known[id], patches[id], tuple(tests.get(id, ()))) for id in wanted]


def _read_candidates(paths: Sequence[Path]) -> dict[str, dict[str, str]]:
    patches: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        for number, record in enumerate(read_records(path), 1):
            where = f"{path}: candidate {number}"
            instance_id = _text(record, where, "instance_id").strip()
            # Runs of one model share a name, so it is the file that tells their predictions apart.
            source = str(path) if "model_patch" in record and len(paths) > 1 else None
            source = _text({"source": source} | record if source else record, where, "source", "model_name_or_path")
            if source in patches[instance_id]:
                raise UserError(f"{where} repeats the source {source!r:.100} of {instance_id}. Give each its own.")
            patches[instance_id][source] = _text(record, where, "patch", "model_patch")
            if len(patches[instance_id]) > MOST_CANDIDATES:
                raise UserError(f"{instance_id} has over {MOST_CANDIDATES} candidates. Rank them in groups.")
    if not patches:
        raise UserError(f"{paths[0]} has no candidates. Give lines of instance_id, source and patch.")
    return patches


def read_checks(path: Path) -> dict[str, list[Check]]:
    """The checks of each instance, named by their order. Raises UserError."""
    checks: dict[str, list[Check]] = defaultdict(list)
    for number, record in enumerate(read_records(path), 1):
        where = f"{path}: check {number}"
        own, content = checks[_text(record, where, "instance_id").strip()], _text(record, where, "content")
        match record.get("kind"):
            case "patch" | "script" as kind:
                own.append(Check(f"check-{len(own) + 1}", kind, content))
            case other:
                raise UserError(f'{where} has the kind {other!r:.40}. Use "patch" or "script".')
    return checks


def _text(record: Record, where: str, *names: str) -> str:
    """The first of the fields `names` that `record` has. Null is empty, as in the prediction of a run that gave up."""
    for name in names:
        if name in record:
            if isinstance(record[name], list | dict):
                raise UserError(f"{where}: {name} is not text. Give it as one string.")
            return "" if record[name] is None else str(record[name])
    raise UserError(f"{where} has no {names[0]}. Add that field.")
