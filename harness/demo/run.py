"""Running the recorded episode."""

from functools import partial
from pathlib import Path

from agents.budget import Budget
from agents.event_log import Sink
from agents.model.protocol import Role
from agents.task import Task
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from harness.demo.recording import Recording
from harness.latest_run import note_latest
from harness.run_episode import run_task
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings
from harness.solve.solution import Base, Solution
from harness.solve.timing import PhaseTimer

INSTANCE = "demo"


def run_demo(output: Path, *sinks: Sink) -> Solution:
    """Write a run folder at `output`, with the demo's repository inside it, and solve that repository's issue."""
    timer = PhaseTimer()
    recording, settings = Recording.bundled(), Settings.of(model="recorded-replies", sandbox="local")
    run = RunFolder.create(output, Manifest("demo", settings.record(), {INSTANCE: ManifestEntry("clock", "")}))
    note_latest(run)
    recording.unpack(repository := run.path / "repository")

    def models(role: Role, number: int = 1) -> Recording:
        return recording

    with run.lock():
        task, budget = Task(recording.issue, keep_tests=True), Budget(settings.limits)
        log = run.log(INSTANCE, timer.sink, *sinks)
        result = run_task(task, partial(LocalSandbox, repository), settings, log, budget, models)
        run.finish(INSTANCE, result)
    patch_file = run.folder(INSTANCE).resolve() / "patch.diff"
    return Solution(result, run.path, patch_file, Base(checkout=repository), seconds=timer.seconds())
