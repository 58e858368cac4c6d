"""srma doctor"""

from typing import Annotated

import typer

from harness.commands.options import with_settings
from harness.settings import Settings


@with_settings("models", "mode", "workers", "jobs", "disk_budget", "registry")
def doctor(
    settings: Settings,
    call: Annotated[bool, typer.Option(help="Try two short turns with a tool call on each model.")] = True,
) -> None:
    """Check Docker, this machine, the model and its key. Exits with 1 if a run could not work."""
    from harness.display.console import show
    from harness.doctor import run_checks

    verdicts = set()
    for finding in run_checks(settings, call):
        show(str(finding))
        verdicts.add(finding.verdict)
    if "fail" in verdicts:
        raise typer.Exit(1)
