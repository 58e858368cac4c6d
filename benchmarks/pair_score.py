"""How often `srma rank`, with no model, puts a right patch above a wrong one. A tie counts half, so chance is 50%.

Candidates need a `resolved` label, which is read only after they have been ranked.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import typer

from benchmarks.support.scoring import score_all, with_interval
from evaluation.datasets.load import load_instances
from evaluation.files import read_records, write_atomically
from gating.suite.risk import risk_of
from gating.suite.run_suite import SuiteRun
from harness.rank.candidates import read_candidate_sets
from harness.rank.scoring import CandidateRuns, rank_patches

ROLES = ("reproduces", "guards", "existing")


def failures(run: SuiteRun) -> float:
    return sum(not outcome.passed for outcome in run.outcomes.values())


def risk_from(roles: tuple[str, ...], run: SuiteRun) -> float:
    return risk_of({test: outcome.passed for test, outcome in run.outcomes.items() if test.role in roles})


RULES: dict[str, Callable[[SuiteRun], float]] = {
    "existing tests alone": partial(risk_from, ("existing",)),
    "checks alone": partial(risk_from, ("reproduces", "guards")),
    "a plain count of failing tests": failures,
    "the suite's risk": partial(risk_from, ROLES),
}


def risks_by(rule: Callable[[SuiteRun], float], runs: CandidateRuns) -> dict[str, float]:
    return dict.fromkeys(runs.refused, float("inf")) | {s: rule(rival) for s, rival in runs.rivals.items()}


def pair_score(risks: Mapping[str, float], pairs: list[tuple[str, str]]) -> float:
    return fmean((risks[right] < risks[wrong]) + (risks[right] == risks[wrong]) / 2 for right, wrong in pairs)


def main(
    dataset: Path, candidates: Path, checks: Path, cache: Path | None = None, ties: Path | None = None, jobs: int = 2
) -> None:
    """With --cache, test outcomes are kept and replayed. --ties gets the pairs that the suite's risk leaves equal."""
    sources = defaultdict(list)
    for record in read_records(candidates):
        sources[record["instance_id"], record["resolved"]].append(record["source"])
    scores, tied, total = defaultdict(list), [], 0
    for candidate_set, runs in score_all(
        read_candidate_sets(load_instances(dataset), [candidates], checks), cache, jobs
    ):
        issue = candidate_set.instance.id
        if not (pairs := list(product(sources[issue, True], sources[issue, False]))):
            continue
        risks = {name: risks_by(rule, runs) for name, rule in RULES.items()}
        risks["srma rank"] = {ranked.source: ranked.risk for ranked in rank_patches(candidate_set, runs)}
        for name, risk in risks.items():
            scores[name].append(pair_score(risk, pairs))
        suite = risks["the suite's risk"]
        tied += [{"instance_id": issue, "right": a, "wrong": b} for a, b in pairs if suite[a] == suite[b]]
        total += len(pairs)
    for name, values in scores.items():
        print(f"{name:32}{with_interval(values)}")
    print(f"The suite's risk ties on {len(tied)} of {total} pairs.")
    if ties:
        write_atomically(ties, "".join(json.dumps(pair) + "\n" for pair in tied))


if __name__ == "__main__":
    typer.run(main)
