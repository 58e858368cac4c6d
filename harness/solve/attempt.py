"""Runs an episode in a run folder, or finds that it has run. `solve` and `revise` share this."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from agents.event_log import EventLog, Sink
from agents.events import Finished
from agents.model.client import price_warnings
from agents.model.litellm_loader import load_litellm
from agents.task import Revision
from evaluation.run_folder import Manifest
from gating.memory import StrategyMemory
from harness.environment.progress import Tell
from harness.github.client import GitHub
from harness.latest_run import note_latest
from harness.resume import open_run
from harness.settings import Settings
from harness.solve.briefing import task_for
from harness.solve.episode import Confirm, may_go_on, run_episode
from harness.solve.manifest import changes
from harness.solve.memory import recall
from harness.solve.record import Record
from harness.solve.solution import Solution
from harness.solve.source import Source


@dataclass(frozen=True)
class Attempt:
    """`tree` holds the files that the episode starts from. `sinks` get its events, and `tell` lines of progress."""

    record: Record
    source: Source
    tree: Path
    settings: Settings
    github: GitHub
    sinks: Sequence[Sink]
    tell: Tell
    confirm: Confirm | None
    uses_memory: bool
    revision: Revision | None = None

    def run(self, output: Path, manifest: Manifest) -> Solution:
        """Raises UserError, before the episode, if `output` holds other work."""
        for note in (*self.record.issue.notes, *self.source.notes):
            self.tell(note)
        strategy = recall(self.source.repository) if self.uses_memory else StrategyMemory()
        [name] = manifest.instances

        def changes_from(stored: Manifest) -> list[str]:
            return changes(self.settings, manifest, stored) + self.record.changes_from(Record.load(output))

        with open_run(output, manifest, changes_from) as run:
            note_latest(run)
            self.record.save(output)
            self.tell(f"Run folder: {run.path}")
            if (result := run.final_result(name)) and not may_go_on(result, self.settings, self.confirm):
                self.tell("This run has finished already, so nothing is spent. Give a new --output for another try.")
            else:
                task = task_for(self.record, self.github, self.settings, self.tell)
                task = replace(task, strategy=strategy, revision=self.revision)
                log = run.log(name, *self.sinks)
                _replay_events(self.sinks, log)
                with ThreadPoolExecutor(1, "prices") as background:
                    background.submit(self._warn_of_prices)
                    result = run_episode(task, self.tree, self.source, self.settings, log, self.tell, self.confirm)
                result = run.finish(name, self.record.without_hint(result))
        return Solution(result, run.path, run.folder(name) / "patch.diff", self.source.base)

    def _warn_of_prices(self) -> None:
        """This loads litellm, so it runs while sandboxes start. Any earlier, it would slow the reading of the files."""
        load_litellm()
        for warning in price_warnings(self.settings.models):
            self.tell(warning)


def _replay_events(sinks: Sequence[Sink], log: EventLog) -> None:
    """Send `sinks` the earlier attempts' events, except `Finished`, so that the display and the cost are complete."""
    unstored = EventLog(sinks)
    for event in log.earlier:
        if not isinstance(event, Finished):
            unstored.emit(event)
