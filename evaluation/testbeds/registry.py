"""The testbeds by name, and the checks that come before any of their trials."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

from evaluation.testbeds import resource_contest, theory
from evaluation.testbeds.experiment import FOUR_GATES, Experiment
from evaluation.testbeds.overcooked import game
from gating.common.errors import UserError
from gating.gates import gate_named

TESTBEDS: dict[str, Callable[[Sequence[str]], list[Experiment]]] = {
    "theory": theory.experiments,
    "resource-contest": resource_contest.experiments,
    "overcooked": game.experiments,
}


def experiments_of(testbed: str, gates: Sequence[str] = (), only: Sequence[str] = ()) -> list[Experiment]:
    """A testbed's experiments, or `only` those named, with an arm for each of `gates` beside the usual four.

    Raises UserError for an unknown name, a gate that does not load, or a missing extra.
    """
    if testbed not in TESTBEDS:
        raise UserError(f"There is no testbed {testbed!r}: choose from {', '.join(TESTBEDS)}.")
    for module in ["matplotlib", *(["overcooked_ai_py"] if testbed == "overcooked" else [])]:
        if not find_spec(module):
            raise UserError(f"This testbed needs {module}. Install srma with its extra, as srma[testbeds].")
    for gate in gates:
        gate_named(gate, judge=lambda kept, candidate: False)
    experiments = {each.name: each for each in TESTBEDS[testbed]([gate for gate in gates if gate not in FOUR_GATES])}
    for name in only:
        if name not in experiments:
            raise UserError(f"{testbed} has no experiment {name!r}: choose from {', '.join(experiments)}.")
    return [each for name, each in experiments.items() if name in only or not only]


def describe_models(testbed: str, proposer: str | None, judge: str | None) -> str:
    """A line that says which models proposed and judged. The theory testbed always uses its scripted proposer."""
    if proposer is None:
        return "Proposer and judge: scripted and fallible, not a model"
    return f"Proposer: {'scripted' if testbed == 'theory' else proposer}. Judge: {judge}"
