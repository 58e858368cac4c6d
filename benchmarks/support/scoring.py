"""What the verifier's benchmarks share: scoring with no model, cached on disk, and intervals over issues."""

import pickle
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, quantiles

from agents.budget import Budget
from agents.event_log import EventLog
from agents.model.options import NO_LIMITS
from evaluation.files import write_atomically
from harness.rank.candidates import CandidateSet
from harness.rank.scoring import CandidateRuns, CandidateScorer
from harness.settings import Settings

RESAMPLES = 10_000


def score_all(
    candidate_sets: Sequence[CandidateSet], cache: Path | None, jobs: int
) -> list[tuple[CandidateSet, CandidateRuns]]:
    with ThreadPoolExecutor(jobs) as threads:
        return list(zip(candidate_sets, threads.map(partial(_score, cache=cache), candidate_sets), strict=True))


def _score(candidates: CandidateSet, cache: Path | None) -> CandidateRuns:
    """Run the candidates' tests, unless the `cache` folder has their outcomes from an earlier run."""
    file = cache and cache / f"{candidates.instance.id}.pickle"
    if file and file.exists():
        return pickle.loads(file.read_bytes())
    runs = CandidateScorer(candidates, Settings.of(), Budget(NO_LIMITS), EventLog()).score()
    if file:
        write_atomically(file, pickle.dumps(runs))
    return runs


def with_interval(scores: Sequence[float]) -> str:
    """The mean of one score for each issue, with its 95% bootstrap interval."""
    draws = random.Random(0)
    cuts = quantiles((fmean(draws.choices(scores, k=len(scores))) for _ in range(RESAMPLES)), n=40)
    return f"{fmean(scores):.1%} ({cuts[0]:.1%} to {cuts[-1]:.1%}, {len(scores)} issues)"
