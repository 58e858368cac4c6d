"""Ranks many contests at once, and keeps what is finished on every way out."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog
from agents.model.options import NO_LIMITS
from agents.model.protocol import Models
from agents.stop import Stop, Stopped
from evaluation.files import write_atomically
from evaluation.predictions import Prediction, write_predictions
from gating.common.errors import UserError
from harness.display.progress import Progress
from harness.rank.candidates import CandidateSet
from harness.rank.scoring import CandidateScorer, RankedPatch, rank_patches
from harness.settings import Settings

MOST_DEFAULT_JOBS = 8


@dataclass(frozen=True)
class Destination:
    """Where the ranking goes, and the winners as predictions if they are wanted."""

    ranking: Path
    winners: Path | None = None

    def check(self, inputs: Sequence[Path]) -> None:
        """Raise UserError now for a file that could not be written later, or that would replace another."""
        taken = {path.resolve() for path in inputs}
        for path in filter(None, (self.ranking, self.winners)):
            if path.resolve() in taken:
                raise UserError(f"{path} is named twice, and would be overwritten. Choose another file to write.")
            taken.add(path.resolve())
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if (path.exists() and not path.is_file()) or not folder.is_dir() or not os.access(folder, os.W_OK):
                raise UserError(f"Cannot write {path}. Name a file in a folder that you can write to.")

    def write(self, ranked: Sequence[tuple[CandidateSet, list[RankedPatch]]]) -> None:
        lines = (
            json.dumps(asdict(ranked_patch)) + "\n" for _, ranked_patches in ranked for ranked_patch in ranked_patches
        )
        write_atomically(self.ranking, "".join(lines))
        if self.winners:
            best = ((candidate_set, ranked_patches[0]) for candidate_set, ranked_patches in ranked)
            write_predictions(
                self.winners, (Prediction(c.instance.id, "srma-rank", c.patches[p.source]) for c, p in best)
            )


def rank_all(
    candidate_sets: Sequence[CandidateSet],
    settings: Settings,
    models: Models | None,
    destination: Destination,
    progress: Progress,
) -> list[str]:
    """Write the placings as they come, and return the ids of the instances whose sandbox failed.

    Raises Stopped, or KeyboardInterrupt, for what would end every contest alike, such as a refused key.
    """
    budget = Budget(NO_LIMITS)
    done: dict[str, list[RankedPatch]] = {}

    def judge(candidate_set: CandidateSet) -> list[RankedPatch]:
        budget.check()
        runs = CandidateScorer(
            candidate_set, settings, Budget(settings.limits, budget), EventLog([progress.sink]), models
        ).score()
        for source, reason in runs.refused.items():
            progress.note(f"{candidate_set.instance.id}: the patch of {source} does not apply and comes last: {reason}")
        return rank_patches(candidate_set, runs)

    with ThreadPoolExecutor(settings.batch.jobs or min(os.cpu_count() or 1, MOST_DEFAULT_JOBS)) as threads:
        try:
            jobs = {threads.submit(judge, candidate_set): candidate_set.instance.id for candidate_set in candidate_sets}
            for job in as_completed(jobs):
                try:
                    done[jobs[job]] = job.result()
                except (Stopped, UserError) as error:
                    if isinstance(error, Stopped) and error.reason != Stop.SANDBOX_ERROR:
                        raise
                    progress.note(f"{jobs[job]} was not ranked: {error}")
                else:
                    destination.write([(c, done[c.instance.id]) for c in candidate_sets if c.instance.id in done])
                progress.advance("ranked" if jobs[job] in done else "failed")
        finally:
            budget.cancel(Stopped(Stop.INTERRUPTED))
    return [candidate_set.instance.id for candidate_set in candidate_sets if candidate_set.instance.id not in done]
