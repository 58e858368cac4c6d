"""`srma proposals`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.display import console


def proposals(
    run: Annotated[Path | None, Argument(help="A run folder.  [default: the latest run]", metavar="RUN")] = None,
    show: Annotated[str | None, Option(help="Print this proposal's diff and evidence.", metavar="NAME")] = None,
    instance: Annotated[str | None, Option(help="Which instance of a batch.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list, with each exact patch.")] = False,
) -> None:
    """List the patches that a run considered, with their evidence."""
    from harness import choosing
    from harness.latest_run import latest_run

    found = choosing.Proposals.of(run or latest_run(), instance)
    if as_json:
        console.show(choosing.as_json([found.named(show)] if show else list(found.choices.values())))
    else:
        console.show(found.in_full(found.named(show)) if show else found.listing())
