"""srma batch"""

from pathlib import Path
from typing import Annotated

import typer

from gating.common.errors import UserError
from harness.commands.options import with_settings
from harness.settings import Settings

UNFINISHED = 1


@with_settings("models", "limits", "episode", "suite", "sandboxes", "batch")
def batch(
    settings: Settings,
    dataset: Annotated[
        str, typer.Option(help="A name such as verified, a Hugging Face id, a file, or a folder of Harbor tasks.")
    ],
    output: Annotated[Path | None, typer.Option(help="The run folder. Give it again to resume.")] = None,
    split: Annotated[str, typer.Option(help="The split of a Hugging Face data set.")] = "test",
    instance: Annotated[list[str] | None, typer.Option(help="Only this id. Repeat it for more.")] = None,
    match: Annotated[str | None, typer.Option(help="Only ids in which this regular expression is found.")] = None,
    part: Annotated[str | None, typer.Option("--slice", help="Only START:STOP[:STEP] of those, as in Python.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Only this many of those, drawn with --seed.")] = None,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Grade each prediction once it is final.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the work and the images to pull.")] = False,
) -> None:
    """Run a benchmark's instances unattended. The same command again resumes the run.

    Exits with 0 when every chosen instance has a prediction, and with 1 when some cannot run or are left for a resume.
    """
    from harness.batch.dry_run import describe
    from harness.batch.run import run_batch
    from harness.batch.selection import Selection
    from harness.display.console import say, show

    selection = Selection(instance or (), match, part, sample)
    if dry_run:
        show("\n".join(describe(dataset, output, settings, selection, split)))
        return
    if output is None:
        raise UserError("A batch needs a run folder. Give one as --output.")
    try:
        summary = run_batch(dataset, output, settings, selection, split=split, evaluate=evaluate)
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to go on.")
        raise
    show(str(summary))
    if summary.unfinished or (summary.score and summary.score.infrastructure_failures):
        raise typer.Exit(UNFINISHED)
