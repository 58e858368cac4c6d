"""`srma solve`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gating.common.errors import UserError
from gating.workspace.sandbox import SandboxError
from harness.commands.options import with_settings
from harness.display.console import say, show
from harness.settings import Settings


@with_settings("models", "limits", "episode", "suite", "sandboxes", "environment")
def solve(
    settings: Settings,
    address: Annotated[str | None, Argument(metavar="[ISSUE]", help="An issue's URL, or OWNER/REPO#N.")] = None,
    issue: Annotated[str | None, Option(help="The issue as text or a file. - reads standard input.")] = None,
    repo: Annotated[Path | None, Option(help="Your checkout, with its uncommitted changes, and no clone.")] = None,
    ref: Annotated[str | None, Option(help="The branch, tag or commit to clone, if not the default branch.")] = None,
    output: Annotated[Path | None, Option(help="The run folder. The same one again resumes.")] = None,
    apply: Annotated[bool, Option("--apply", help="Change the files in --repo.")] = False,
    open_pr: Annotated[bool, Option("--open-pr", help="Push a branch and open a draft pull request.")] = False,
    allow_ci_changes: Annotated[bool, Option("--allow-ci-changes", help="Push even a change to CI files.")] = False,
    remember: Annotated[bool, Option(help="Use and add to this repository's strategy memory.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on stdout.")] = False,
) -> None:
    """Turn one issue into a patch with evidence.

    Exits with 0 for a verified patch, 1 for an unverified one, 2 for an error, 3 for no patch and 130 if interrupted.
    """
    from harness.display.episode import episode_display
    from harness.solve import presentation
    from harness.solve.run import solve_issue
    from harness.solve.solution import Request

    with _failures_as_json() if as_json else nullcontext(), episode_display() as sink:
        request = Request(_one_of(address, issue), repo, ref, output, apply, open_pr, allow_ci_changes, remember)
        solution = solve_issue(request, settings, [sink], say)
    show(presentation.as_json(solution) if as_json else presentation.present(solution))
    for problem in solution.problems:
        say(f"Error: {problem}")
    raise typer.Exit(solution.exit_code)


def _one_of(address: str | None, issue: str | None) -> str:
    given = [source for source in (address, issue) if source is not None]
    if len(given) != 1:
        raise UserError("Give exactly one issue: its URL, or --issue TEXT_OR_FILE with --repo PATH.")
    return given[0]


@contextmanager
def _failures_as_json() -> Iterator[None]:
    """Print a JSON object also when an error or Ctrl-C leaves no solution to print."""
    try:
        yield
    except (UserError, SandboxError, OSError) as error:
        show(json.dumps({"status": "error", "problems": [str(error)]}))
        raise
    except KeyboardInterrupt:
        show(json.dumps({"status": "interrupted", "problems": []}))
        raise
