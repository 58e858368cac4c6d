"""Checks a written submission from its files alone, as a reviewer would, and lists the steps that are left."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from evaluation.formatting import name_some
from evaluation.grading.score import score_in_words
from evaluation.predictions import Prediction, read_predictions
from evaluation.submission.description import BLANK, FIELDS
from evaluation.submission.leaderboard import LeaderboardEntry
from gating.common.errors import UserError

LARGEST_FILE_MB = 100
"""GitHub refuses a push that has a larger file."""


def check_submission(submission: LeaderboardEntry) -> None:
    """Raise UserError unless every prediction has a trace, and the logs agree with every grade."""
    predictions = read_predictions(submission.predictions)
    resolved = set(json.loads(submission.results.read_bytes())["resolved"])
    if untraced := [each.instance_id for each in predictions if not _has_trace(submission, each)]:
        raise UserError(f"There is no trace for {name_some(untraced)}, whose event log is gone. Restore events.jsonl.")
    if disputed := [
        each.instance_id for each in predictions if _shows_resolved(submission, each) != (each.instance_id in resolved)
    ]:
        raise UserError(
            f"The evaluator's logs do not bear out the grade of {name_some(disputed)}. "
            "Delete their folders under logs/run_evaluation, and run `srma evaluate` again."
        )
    files = [*submission.logs.glob("*/*"), *submission.traces.iterdir(), submission.predictions]
    if large := [path for path in files if path.stat().st_size > LARGEST_FILE_MB * 2**20]:
        raise UserError(f"{large[0]} is over GitHub's limit of {LARGEST_FILE_MB} MB. Track it with Git LFS.")


def resolved_in(submission: LeaderboardEntry) -> str:
    """The score, in the words of the README."""
    repositories = json.loads(submission.results.with_stem("resolved_by_repo").read_bytes()).values()
    return score_in_words(*(sum(repository[count] for repository in repositories) for count in ("resolved", "total")))


def steps_left(submission: LeaderboardEntry, benchmark: str | None) -> Iterator[str]:
    """What the authors still have to do. Raises UserError if metadata.yaml is no longer valid."""
    yield f"Push {submission.repository} to a public GitHub repository. Read some traces first: they are unredacted."
    if blanks := _blanks(submission.metadata):
        yield f"Fill in {submission.metadata}: {', '.join(blanks)}."
    readme = submission.readme.read_text("utf-8", "replace")
    if resolved_in(submission) not in readme:
        yield f"Update the score in {submission.readme}, which was kept as it was: {resolved_in(submission)}"
    if BLANK in readme:
        yield f"Settle the {BLANK} in {submission.readme}."
    board = "test" if benchmark == "full" else benchmark or "BENCHMARK"
    yield f"Copy {submission.entry} to evaluation/{board}/YYYYMMDD_NAME in a fork of SWE-bench/experiments."
    yield "Read that repository's rules, which may limit who can enter, and open a pull request."


def _has_trace(submission: LeaderboardEntry, prediction: Prediction) -> bool:
    return (submission.traces / f"{prediction.instance_id}.md").exists()


def _shows_resolved(submission: LeaderboardEntry, prediction: Prediction) -> bool:
    logs = submission.logs / prediction.instance_id
    try:
        return (
            json.loads((logs / "report.json").read_bytes())[prediction.instance_id]["resolved"] is True
            and (logs / "patch.diff").read_bytes() == prediction.model_patch.encode()
            and (logs / "test_output.txt.gz").exists()
        )
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return False


def _blanks(metadata: Path) -> list[str]:
    try:
        given = yaml.safe_load(metadata.read_bytes())
        values = {f"{group}.{name}": given.get(group, {}).get(name) for group in FIELDS for name in FIELDS[group]}
    except (yaml.YAMLError, AttributeError) as error:
        raise UserError(f"{metadata} is not YAML with {', '.join(FIELDS)}. Mend it, or delete it.") from error
    return [name for name, value in values.items() if value in (None, "") or BLANK in str(value)]
