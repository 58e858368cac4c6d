"""`srma report`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from gating.common.errors import UserError
from harness.commands.options import with_settings
from harness.display.console import show
from harness.settings import Settings

if TYPE_CHECKING:
    from evaluation.run_folder import RunFolder


@with_settings("jobs", "registry", "disk_budget")
def report(
    settings: Settings,
    run: Annotated[
        Path | None, Argument(help="A run folder, finished or not.  [default: the latest run]", metavar="RUN")
    ] = None,
    other: Annotated[Path | None, Argument(help="A second run, to compare with the first.", metavar="RUN2")] = None,
    format: Annotated[Literal["terminal", "markdown", "json"], Option(help="How to write it.")] = "terminal",
    grade_proposals: Annotated[
        bool, Option("--grade-proposals", help="First grade every proposal, to judge the gate. Needs Docker.")
    ] = False,
) -> None:
    """Say what a run resolved and cost, or compare two.

    The verdicts are those that `srma evaluate` stored. Two runs are compared on the instances that both have graded.
    """
    from evaluation.report.comparison import RunComparison
    from evaluation.report.document import as_markdown, as_text
    from evaluation.report.run_report import RunReport
    from evaluation.run_folder import RunFolder
    from harness.latest_run import latest_run

    if grade_proposals and other:
        raise UserError("--grade-proposals is for the report on one run. Give it each run in turn.")
    folder = RunFolder.open(run or latest_run())
    if grade_proposals:
        _grade_proposals(folder, settings)
    findings = RunComparison.of(folder, RunFolder.open(other)) if other else RunReport.of(folder)
    if format == "json":
        show(json.dumps(asdict(findings), indent=2))
    else:
        show((as_markdown if format == "markdown" else as_text)(findings.sections()))


def _grade_proposals(run: "RunFolder", settings: Settings) -> None:
    from evaluation.grading.request import rows_of
    from evaluation.report.gate_accuracy import grades_folder, to_grade
    from evaluation.runs.status import read_statuses
    from harness.grading import grade_with_progress, open_evaluator

    rows, predictions = rows_of(run), list(to_grade(run, read_statuses(run)))
    grades_folder(run).mkdir(exist_ok=True)  # Reports measure the gate only if this folder exists.
    if predictions:
        with open_evaluator(rows, grades_folder(run), settings) as evaluator:
            grade_with_progress(evaluator, predictions)
