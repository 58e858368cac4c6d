"""`srma evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evaluation.formatting import name_some
from gating.common.errors import UserError
from harness.commands.options import with_settings
from harness.display.console import say, show
from harness.settings import Settings

if TYPE_CHECKING:
    from evaluation.grading.request import GradingRequest
    from evaluation.grading.score import Score


@with_settings("jobs", "registry", "disk_budget")
def evaluate(
    settings: Settings,
    run: Annotated[Path | None, typer.Argument(help="The folder of a batch.")] = None,
    dataset: Annotated[str | None, typer.Option(help="A data set, as for `srma batch`.")] = None,
    split: Annotated[str | None, typer.Option(help="The data set's split.  [default: test]")] = None,
    predictions: Annotated[Path | None, typer.Option(help="Anyone's predictions, in place of a RUN.")] = None,
    gold: Annotated[bool, typer.Option("--gold", help="Grade the reference fixes, to check this machine.")] = False,
    output: Annotated[Path | None, typer.Option(help="Where the logs and the summary go, without a RUN.")] = None,
    instance: Annotated[list[str] | None, typer.Option(help="Grade only this instance. Repeat it for more.")] = None,
    test_timeout: Annotated[int, typer.Option(min=1, help="Seconds that swebench gives an instance's tests.")] = 1800,
) -> None:
    """Grade predictions with their data set's own grader.

    If srma cannot run that grader, it prints the command.

    Only patches that changed since the last time are run. Exits 1 if an instance got no verdict through no fault of its
    patch, or if --gold left one unresolved.
    """
    from evaluation.grading.export import export, needs_export
    from evaluation.grading.request import of_dataset, of_run

    if run and not (predictions or gold or output):
        grading = of_run(run, instance or (), dataset, split)
    elif not run and dataset and output and gold != bool(predictions):
        grading = of_dataset(dataset, split or "test", predictions, output, instance or ())
    else:
        raise UserError(
            "Say what to grade: either RUN, or --dataset and --output with one of --predictions and --gold."
        )
    if grading.unknown_ids:
        say(f"Left out, because the data set or the run lacks them: {name_some(grading.unknown_ids)}.")
    if needs_export(grading.rows):
        show(export(grading.rows, grading.chosen, grading.folder))
        return
    score = _grade(grading, settings, test_timeout)
    if gold and (failed := grading.rows.keys() - set(score.resolved)):
        show(f"The reference fix is missing or does not resolve: {name_some(failed)}.")
    if score.infrastructure_failures or (gold and len(score.resolved) < score.total):
        raise typer.Exit(1)


def _grade(grading: "GradingRequest", settings: Settings, timeout: int) -> "Score":
    from harness.grading import grade_with_progress, open_evaluator

    with open_evaluator(grading.rows, grading.folder, settings, timeout) as evaluator:
        grade_with_progress(evaluator, grading.chosen)
        score = evaluator.summarise(grading.predictions)
    for instance_id, grade in sorted(score.grades.items()):
        if grade.outcome == "error" or grade.infrastructure:
            show(f"{instance_id}: {grade.detail}")
    if failures := score.infrastructure_failures:
        show(f"Infrastructure failed {name_some(failures)}. They count as not resolved. Run this again to retry them.")
    show(f"{score}\nSummary: {evaluator.summary_file}")
    return score
