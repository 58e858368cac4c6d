"""`srma view`."""

import os
import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.display.console import is_watched, say, show

if TYPE_CHECKING:
    from evaluation.view.site import Site


def view(
    run: Annotated[
        Path | None, typer.Argument(help="A run folder, finished or not.  [default: the latest run]", metavar="RUN")
    ] = None,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the pages, if run from a terminal.")] = True,
) -> None:
    """Write a run as web pages, in RUN/view.

    They need no server and no network. Run this again to bring them up to date: only what has changed is written.
    """
    from evaluation.run_folder import RunFolder
    from evaluation.view.site import Site
    from harness.latest_run import latest_run

    site = Site(RunFolder.open(run or latest_run()))
    site.write_index()
    opens_on_list = site.front_page == site.index  # The list need not wait for the pages.
    if not opens_on_list:
        _write_pages(site)
    show(str(site.front_page))
    if browse and sys.stdout.isatty():
        _open_in_browser(site.front_page)
    if opens_on_list:
        _write_pages(site)


def _write_pages(site: "Site") -> None:
    from harness.display.progress import progress_display

    is_slow = is_watched() and len(site.stale) > 1
    with progress_display("Pages", len(site.stale)) if is_slow else nullcontext() as progress:
        for entry in site.stale:
            if problem := site.write_page(entry):
                say(problem)
            if progress:
                progress.advance("written")


def _open_in_browser(page: Path) -> None:
    import webbrowser

    # With no desktop, `webbrowser` would fall back to a text browser, which takes over the terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        # `webbrowser.open` can block until the browser exits, and the pages must be written meanwhile.
        threading.Thread(target=webbrowser.open, args=[page.resolve().as_uri()]).start()
