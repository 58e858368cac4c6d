"""Drawing on a terminal. Only this module imports rich, and it hands rich `Text`, which is never read as markup."""

from collections.abc import Callable, Sequence
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from agents.events import AnyEvent, Finished, Waiting
from evaluation.formatting import one_line
from harness.display.activity import Activity
from harness.display.decisions import LABEL_WIDTH, DecisionFormatter, Line, Tone
from harness.display.tally import Tally

_STYLES: dict[Tone, tuple[str, str]] = {
    "heading": ("bold cyan", "bold"),
    "plain": ("bold", ""),
    "good": ("bold green", "green"),
    "bad": ("bold red", "red"),
    "warning": ("bold yellow", "yellow"),
    "quote": ("", "italic"),
    "aside": ("", "dim"),
}


class LiveEpisode:
    """Prints an episode's decisions, above a footer that shows each agent's step and each run of tests.

    A timer redraws the footer, so an event costs no drawing. The footer is shown from the first event to the last.
    """

    def __init__(self, activity: Activity) -> None:
        self._formatter, self._activity = DecisionFormatter(), activity
        self._spinner = Spinner("line", style="cyan")
        self._live = _live(self._footer, transient=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def sink(self, event: AnyEvent) -> None:
        self._activity.note(event)
        if isinstance(event, Finished):
            self._live.stop()
            self._live.console.line()
            return
        self._live.start()
        if lines := self._formatter.lines_for(event):
            self._live.console.print(draw_lines(lines))

    def _footer(self) -> RenderableType:
        steps = self._activity.steps
        table = Table.grid(Column(width=1), Column(no_wrap=True), Column(no_wrap=True, ratio=1), padding=(0, 1))
        table.expand = True
        for agent, step in steps.items():
            style = "yellow" if isinstance(step.latest, Waiting) else "dim"
            table.add_row(self._spinner, Text(one_line(agent), "bold"), Text(str(step), style))
        for job in self._activity.jobs or ([] if steps else ["preparing sandboxes and patches"]):
            table.add_row(self._spinner, Text("harness", "bold"), Text(job, "dim"))
        return Group(Text(), table, Text(f"  {self._activity}", "dim"))


def draw_lines(lines: Sequence[Line]) -> Table:
    table = Table.grid(Column(width=LABEL_WIDTH), Column(overflow="fold"), padding=(0, 1))
    for line in lines:
        label_style, text_style = _STYLES[line.tone]
        table.add_row(Text(line.label, label_style), Text(one_line(line.text), text_style))
    return table


def live_tally(title: str, tally: Tally) -> Live:
    """A bar with the tally under it, for a `with` block. Its last state stays on the screen."""

    def draw() -> RenderableType:
        bar = Table.grid(padding=(0, 1))
        filled = ProgressBar(tally.total or 1, tally.done, width=30, complete_style="cyan", finished_style="green")
        bar.add_row(Text(title, "bold"), filled, Text(f"{tally.done}/{tally.total}"), Text(tally.timing, "dim"))
        return Group(
            bar, *filter(None, [Text(tally.totals), Text(tally.longest_job, "dim"), Text(tally.wait, "yellow")])
        )

    return _live(draw, transient=False)


def _live(draw: Callable[[], RenderableType], transient: bool) -> Live:
    # stdout is left alone, because it may be a pipe that waits for the result.
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    return Live(console=console, get_renderable=draw, refresh_per_second=6, transient=transient, redirect_stdout=False)
