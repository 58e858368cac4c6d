"""`srma apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.display.console import show


def apply(
    run: Annotated[Path, Argument(help="A finished run's folder.", metavar="RUN")],
    proposal: Annotated[str | None, Option(help="A name from `srma proposals`, if not the submitted patch.")] = None,
    repo: Annotated[Path | None, Option(help="Your checkout, if not the working folder.")] = None,
    instance: Annotated[str | None, Option(help="Which instance of a batch.")] = None,
) -> None:
    """Apply a run's patch, or another proposal, to your checkout.

    It applies all of the patch or none, makes no commit, and refuses a patch that is known to break a test.
    """
    from harness.choosing import Proposals, evidence_of

    found = Proposals.of(run, instance)
    choice, checkout = found.named(proposal), found.checkout(repo)
    changed = found.apply(choice, checkout)
    show(evidence_of(choice))
    show("\nAny evidence is about the files that the run began with. No test was run in your checkout.")
    show(f"Applied {choice.name} to {checkout.root}" if changed else f"{choice.name} is already in {checkout.root}")
