"""`srma testbed`: the paper's small experiments."""

import time
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from agents.model.options import ModelOptions
from harness.commands.options import with_settings
from harness.settings import Settings

_MODEL_SETTINGS = {field.name for field in fields(ModelOptions)} - {"orchestrator_model", "check_model"}


@with_settings(*_MODEL_SETTINGS, "limits", "run_cost_limit", "prompts", "seed")
def testbed(
    name: Annotated[str, typer.Argument(help="theory, resource-contest or overcooked.")],
    settings: Settings,
    only: Annotated[
        list[str] | None, typer.Option(help="Run only this one. Can be repeated.", metavar="EXPERIMENT")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=10_000, help="How many seeds, counting up from --seed.")] = 5,
    gate: Annotated[list[str] | None, typer.Option(help="Add an arm. Can be repeated.", metavar="FILE.py:NAME")] = None,
    verifier: Annotated[
        str | None, typer.Option(help="FILE.py:NAME, which is given the testbed's verifier and returns yours.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for the table, the JSON and the plot.")] = None,
) -> None:
    """Compare gates on one of the paper's testbeds.

    Without --model, a scripted, fallible proposer stands in, and no key is needed. With one, the limits for one issue
    apply to each trial, which is one arm of one experiment on one seed.
    """
    from harness.display.console import say, show
    from harness.testbed import run_testbed

    folder = output or Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
    results = run_testbed(name, settings, folder, only=only or (), seeds=seeds, gates=gate or (), verifier=verifier)
    show(results.tables())
    say(f"\nThe table, the JSON and the plot are in {folder}")
