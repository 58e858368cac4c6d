"""`srma submit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from harness.display.console import say, show

if TYPE_CHECKING:
    from evaluation.predictions import Prediction
    from evaluation.run_folder import RunFolder


def submit(
    run: Annotated[Path, typer.Argument(help="The folder of a batch.")],
    to: Annotated[Literal["hosted", "leaderboard"], typer.Option(help="Upload for grading, or write an entry.")],
    benchmark: Annotated[
        Literal["verified", "lite", "full", "multilingual"] | None,
        typer.Option(help="Which one the run is on, if its data set's name does not say."),
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="The run's data set, if it has moved.")] = None,
    partial: Annotated[bool, typer.Option("--partial", help="Submit a run that is not finished.")] = False,
) -> None:
    """Send a run to SWE-bench's grader, or write a leaderboard entry.

    `hosted` needs SWEBENCH_API_KEY, and exits 1 if the service did not grade every prediction. `leaderboard` needs
    `srma evaluate` first, writes RUN/submission, and publishes nothing.
    """
    from evaluation.run_folder import RunFolder
    from evaluation.submission.eligibility import benchmark_of, predictions_of

    folder = RunFolder.open(run)
    predictions = predictions_of(folder, partial)
    dataset = dataset or folder.manifest.dataset or ""
    split = folder.manifest.split or "test"
    if to == "hosted":
        _to_hosted(folder, predictions, benchmark or benchmark_of(dataset), split)
    else:
        _to_leaderboard(folder, predictions, benchmark or benchmark_of(dataset), dataset, split)


def _to_hosted(run: "RunFolder", predictions: "list[Prediction]", benchmark: str | None, split: str) -> None:
    from evaluation.submission.hosted import grade_hosted

    report = grade_hosted(predictions, benchmark, split, run.path / "hosted", say)
    show(f"{report}\nReport: {report.path}")
    if report.problem:
        say(report.problem)
        raise typer.Exit(1)


def _to_leaderboard(
    run: "RunFolder", predictions: "list[Prediction]", benchmark: str | None, dataset: str, split: str
) -> None:
    from evaluation.datasets.load import load_rows
    from evaluation.formatting import name_some
    from evaluation.grading.grades import read_grades
    from evaluation.submission.eligibility import check_checklist
    from evaluation.submission.leaderboard import write_submission
    from evaluation.submission.review import check_submission, resolved_in, steps_left

    check_checklist(run, predictions)
    rows = load_rows(dataset, split)
    with run.lock():
        submission = write_submission(run, predictions, rows)
        check_submission(submission)
    steps = [f"{number}. {step}" for number, step in enumerate(steps_left(submission, benchmark), 1)]
    if not benchmark or split != "test":
        say(f"Warning: {dataset} ({split}) is not known as the test split of a benchmark with a leaderboard.")
    if len(predictions) < len(rows):
        say(f"Warning: {len(rows) - len(predictions)} of the data set's instances were not run, and count as failed.")
    if failures := [name for name, grade in read_grades(run.path, predictions).items() if grade.infrastructure]:
        say(f"Warning: infrastructure failed the grading of {name_some(failures)}. `srma evaluate` retries them.")
    show("\n".join([f"The entry is written and checked. {resolved_in(submission)}", "Left to do:", *steps]))
