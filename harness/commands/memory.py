"""`srma memory`."""

from pathlib import Path
from typing import Annotated

import typer

from gating.common.errors import UserError
from harness.display import console

memory = typer.Typer(
    help="Show or clear the lessons kept about a repository.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Repository = Annotated[str | None, typer.Argument(help="A checkout's path, a clone URL, or OWNER/REPO.")]


@memory.command()
def show(repository: _Repository = None) -> None:
    """Print the lessons about one repository, or about every one."""
    from harness.solve.memory import recall, remembered_repositories
    from harness.solve.paths import memory_file

    names = [_name(repository)] if repository else remembered_repositories()
    lessons = {name: found for name in names if (found := recall(name).lessons)}
    for name, found in lessons.items():
        console.show("\n".join([f"{name} ({memory_file(name)})", *(f"  - {lesson}" for lesson in found)]))
    if not lessons:
        console.show(f"Nothing is remembered about {names[0] if names else 'any repository'}.")


@memory.command()
def clear(
    repository: _Repository = None,
    everything: Annotated[bool, typer.Option("--all", help="Clear every repository's memory.")] = False,
) -> None:
    """Forget the lessons about one repository, or with --all about every one."""
    from harness.solve.memory import forget, forget_all

    if bool(repository) == everything:
        raise UserError("Name one repository, or give --all.")
    count = forget(_name(repository)) if repository else forget_all()
    console.show(f"Cleared the memory of {count} {'repository' if count == 1 else 'repositories'}.")


def _name(repository: str) -> str:
    """The name that `solve` keeps this repository's memory under."""
    from harness.github.addresses import parse_remote
    from harness.github.server import Server
    from harness.solve.checkout import Checkout

    if Path(repository).is_dir():
        return Checkout.at(Path(repository)).name
    if repository.count("/") == 1 and ":" not in repository and not repository.startswith("/"):
        repository = f"{Server.from_environment().web_url}/{repository}"
    return str(parse_remote(repository) or repository)
