"""Runs a testbed with its models and the progress display, and saves the results."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog
from agents.model.client import connect, preflight, price_warnings
from agents.stop import Stopped
from evaluation.files import write_atomically
from evaluation.testbeds.experiment import Trial
from evaluation.testbeds.model_proposer import ModelProposer
from evaluation.testbeds.registry import describe_models, experiments_of
from evaluation.testbeds.results import ExperimentResults
from gating.common.errors import UserError
from gating.common.plugins import load_plugin
from harness.display.console import say
from harness.display.progress import progress_display
from harness.run_episode import checked_prompts
from harness.run_limits import run_budget
from harness.settings import Settings


def run_testbed(
    name: str,
    settings: Settings,
    folder: Path,
    *,
    only: Sequence[str] = (),
    seeds: int = 5,
    gates: Sequence[str] = (),
    verifier: str | None = None,
) -> ExperimentResults:
    """Play every trial, and write NAME.md, NAME.json and NAME.png in `folder`, even if the run is interrupted.

    Raises UserError for bad input, before anything is spent, and if the provider fails.
    """
    experiments, first = experiments_of(name, gates, only), settings.episode.seed
    if verifier:
        load_plugin(verifier, "verifier")
    prompts, total = checked_prompts(settings), run_budget(settings.batch)
    options = settings.models
    proposer, judge = options.worker_model or options.model, options.examiner_model or options.model
    if proposer or judge:
        preflight(options, roles=("worker", "examiner"))
        for warning in price_warnings(options, roles=("worker", "examiner")):
            say(warning)
    models = connect(options, prompts)
    results = ExperimentResults(name, describe_models(name, proposer, judge), experiments, range(first, first + seeds))
    _check_output(folder, name)
    try:
        with progress_display(name, results.size) as progress:
            log = EventLog([progress.sink])

            def new_trial(seed: int) -> Trial:
                model = ModelProposer(models, Budget(settings.limits, total), log, prompts) if proposer else None
                return Trial(seed, model, verifier)

            results.run(new_trial, on_arm_played=lambda: progress.advance("played"))
    except Stopped as stopped:
        raise UserError(f"{stopped} Any finished trials are in {folder}.") from stopped
    finally:
        if results.outcomes:
            _save(
                results, folder, {"settings": settings.record() | {"verifier": verifier}, "usage": asdict(total.usage)}
            )
    return results


def _check_output(folder: Path, name: str) -> None:
    if (folder / f"{name}.json").exists():
        raise UserError(f"{folder} already holds results of {name}: give another --output.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write in {folder} ({error.strerror}): give another --output.") from error


def _save(results: ExperimentResults, folder: Path, more: dict[str, object]) -> None:
    from evaluation.testbeds.plot import plot  # It needs the extra, whose absence `experiments_of` explains.

    write_atomically(folder / f"{results.testbed}.json", json.dumps(results.record() | more) + "\n")
    write_atomically(folder / f"{results.testbed}.md", results.tables() + "\n")
    write_atomically(folder / f"{results.testbed}.png", plot(results))
