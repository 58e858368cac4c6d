"""How often an examiner tells the right patch from the wrong one, on pairs that the suite leaves tied.

TIES comes from `benchmarks.pair_score --ties`. The model is chosen by SRMA_* variables or --config. Since the suite is
known to tie on these pairs, it is not run again: the examiner's check is the only test that can separate them.
"""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, zip_longest
from pathlib import Path

import typer

from agents.budget import Budget
from agents.event_log import EventLog
from agents.events import AnyEvent, Ruled
from agents.model.client import connect
from evaluation.datasets.load import load_instances
from evaluation.files import Record, read_records
from evaluation.report.statistics import Rate
from gating.suite.types import Check
from harness.rank.candidates import CandidateSet, read_candidate_sets
from harness.rank.scoring import CandidateScorer
from harness.settings import Settings

NEUTRAL = Check("neutral", "script", "pass")
"""With no check at all, a model would be asked to write some."""


def spread_over_issues(ties: list[Record], count: int) -> list[Record]:
    """A seeded sample that takes a second pair from an issue only once every issue has given one."""
    by_issue = defaultdict(list)
    for tie in random.Random(0).sample(ties, len(ties)):
        by_issue[tie["instance_id"]].append(tie)
    return list(filter(None, chain.from_iterable(zip_longest(*by_issue.values()))))[:count]


def examine(candidate_set: CandidateSet, tie: Record, settings: Settings) -> str:
    pair = CandidateSet(
        candidate_set.instance, {s: candidate_set.patches[s] for s in sorted((tie["right"], tie["wrong"]))}, (NEUTRAL,)
    )
    events: list[AnyEvent] = []
    log = EventLog([events.append])
    rivals = CandidateScorer(pair, settings, Budget(settings.limits), log, connect(settings.models)).score().rivals
    right, wrong = rivals[tie["right"]].evidence.risk, rivals[tie["wrong"]].evidence.risk
    outcome = "right" if right < wrong else "wrong" if wrong < right else "tied"
    print(tie, outcome, *(event.reason for event in events if isinstance(event, Ruled)), flush=True)
    return outcome


def main(
    dataset: Path, candidates: Path, ties: Path, pairs: int = 12, jobs: int = 2, config: Path | None = None
) -> None:
    settings = Settings.load(config, test_files=0, examinations=1)
    candidate_sets = {
        candidate_set.instance.id: candidate_set
        for candidate_set in read_candidate_sets(load_instances(dataset), [candidates], None)
    }
    chosen = spread_over_issues(list(read_records(ties)), pairs)
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = list(pool.map(lambda tie: examine(candidate_sets[tie["instance_id"]], tie, settings), chosen))
    print(f"Ruled right: {Rate.of(outcome == 'right' for outcome in outcomes)}. {dict(Counter(outcomes))}")


if __name__ == "__main__":
    typer.run(main)
