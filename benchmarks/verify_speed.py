"""Seconds to verify one more proposal, beside a fresh container that runs the same suite on the same patch.

The two are timed in turn, so that other load on the machine falls on both alike.
"""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

import typer

from benchmarks.hearings import RESAMPLES
from evaluation.datasets.load import load_instances
from gating.suite.bench import Bench
from gating.suite.options import SuiteOptions
from gating.suite.runners.detection import detect_runner
from gating.suite.tie_break import SuiteRun
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.rank.candidates import CandidateSet, read_candidate_sets
from harness.sandboxes.docker import DockerSandbox


def timings(contest: CandidateSet) -> Iterator[tuple[float, float]]:
    """As in an episode, the suite has one check. The first proposal warms the sandbox, and the second is timed."""
    image = contest.instance.image
    with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
        workspace = Workspace(sandbox)
        verifier = SuiteVerifier(workspace, SuiteOptions(), issue=contest.instance.issue)
        any(verifier.admit(check).reproduces for check in contest.checks if check.kind == "patch")
        first, *others = map(workspace.adopt, contest.patches.values())
        verifier.cover([first])
        verifier.verify(first)
        for patch in others:
            started = time.monotonic()
            conduct = verifier.observe(patch)
            seconds = time.monotonic() - started
            if conduct.change.fingerprint != verifier.fingerprint(first):  # A twin would come from the cache.
                yield seconds, in_a_fresh_container(image, conduct)
                return


def in_a_fresh_container(image: str, conduct: SuiteRun) -> float:
    started = time.monotonic()
    with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
        workspace = Workspace(sandbox)
        bench = Bench(workspace, detect_runner(sandbox, workspace.files(), None), SuiteOptions().test_timeout)
        bench.outcomes(conduct.change, list(conduct.outcomes))
    return time.monotonic() - started


def median_with_interval(values: list[float]) -> str:
    draws = random.Random(0)
    cuts = quantiles((median(draws.choices(values, k=len(values))) for _ in range(RESAMPLES)), n=40)
    return f"{median(values):.1f} ({cuts[0]:.1f} to {cuts[-1]:.1f}, {len(values)} issues)"


def main(dataset: Path, candidates: Path, checks: Path, issues: int = 8) -> None:
    contests = read_candidate_sets(load_instances(dataset), [candidates], checks)
    pairs = [pair for contest in random.Random(0).sample(contests, issues) for pair in timings(contest)]
    print(f"One more proposal, median seconds: {median_with_interval([warm for warm, _ in pairs])}")
    print(f"A fresh container, median seconds: {median_with_interval([fresh for _, fresh in pairs])}")
    print(f"Median ratio: {median_with_interval([fresh / warm for warm, fresh in pairs])}")


if __name__ == "__main__":
    typer.run(main)
