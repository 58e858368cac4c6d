"""`srma solve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gating.common.errors import UserError
from harness.commands.options import with_settings
from harness.commands.outcome import SETTINGS, AllowCiChanges, Apply, AsJson, Hint, Output, Remember, run_and_exit
from harness.settings import Settings


@with_settings(*SETTINGS)
def solve(
    settings: Settings,
    address: Annotated[str | None, Argument(metavar="ISSUE", help="An issue's URL, or OWNER/REPO#N.")] = None,
    issue: Annotated[str | None, Option(help="The issue as text or a file. - reads standard input.")] = None,
    hint: Hint = "",
    repo: Annotated[Path | None, Option(help="Your checkout, with its uncommitted changes, and no clone.")] = None,
    ref: Annotated[str | None, Option(help="The branch, tag or commit to clone, if not the default branch.")] = None,
    output: Output = None,
    apply: Apply = False,
    open_pr: Annotated[bool, Option("--open-pr", help="Push a branch and open a draft pull request.")] = False,
    allow_ci_changes: AllowCiChanges = False,
    remember: Remember = True,
    as_json: AsJson = False,
) -> None:
    """Turn one issue into a patch with evidence.

    Exits with 0 for a verified patch, 1 for an unverified one, 2 for an error, 3 for no patch, 4 for a patch that no
    test can show, and 130 if interrupted.
    """
    from harness.solve.run import solve_issue
    from harness.solve.solution import Request

    flags = (repo, ref, output, apply, open_pr, allow_ci_changes, remember, hint)
    run_and_exit(lambda *display: solve_issue(Request(_one_of(address, issue), *flags), settings, *display), as_json)


def _one_of(address: str | None, issue: str | None) -> str:
    given = [source for source in (address, issue) if source is not None]
    if len(given) != 1:
        raise UserError("Give exactly one issue: its URL, or --issue TEXT_OR_FILE with --repo PATH.")
    return given[0]
