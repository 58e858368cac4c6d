"""What a testbed is made of: experiments, whose arms each play one trial for each seed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from evaluation.testbeds.model_proposer import ModelProposer
from gating.ascent import Gate
from gating.common.errors import UserError
from gating.common.plugins import load_plugin
from gating.gates import Judge, gate_named
from gating.verifier import Output, Verifier

FOUR_GATES = ("grounded", "free-form", "self", "none")


@dataclass(frozen=True)
class Trial:
    """One arm's conditions for one seed. Without a `model`, the proposer and the judge are scripted."""

    seed: int
    model: ModelProposer | None = None
    own_verifier: str | None = None

    def rng(self, *purpose: object) -> Random:
        """Random numbers that depend only on the seed and `purpose`, so that all arms draw the same numbers."""
        return Random(repr((self.seed, *purpose)))

    def gate(self, name: str, goal: str, scripted_judge: Judge) -> Gate:
        """The gate called `name`.

        The `self` gate asks the model about `goal`, or `scripted_judge` if there is no model.
        """
        return gate_named(name, self.model.judge(goal) if self.model else scripted_judge)

    def verifier(self, built_in: Verifier[Output]) -> Verifier[Output]:
        """The gate's verifier: `built_in`, or the user's plug-in around it. Measures never use the plug-in."""
        if self.own_verifier is None:
            return built_in
        remedy = "it must take the testbed's verifier and return a gating.verifier.Verifier"
        try:
            verifier = load_plugin(self.own_verifier, "verifier")(built_in)
        except TypeError as error:
            raise UserError(f"Cannot call {self.own_verifier} ({error}): {remedy}.") from error
        if not isinstance(verifier, Verifier):
            raise UserError(f"{self.own_verifier} gave a {type(verifier).__name__}: {remedy}.")
        return verifier


@dataclass(frozen=True)
class TrialOutcome:
    """A trial's `measures` by name, and its `curve` over the steps. A measure is None if its event never happened."""

    measures: Mapping[str, float | None]
    curve: Sequence[float] = ()


Arm = Callable[[Trial], TrialOutcome]


@dataclass(frozen=True)
class Experiment:
    """One table and one panel of the plot. `axes` label the curves. Without any, the panel plots the measures."""

    name: str
    description: str
    arms: Mapping[str, Arm]
    axes: tuple[str, str] | None = None
    scale: Literal["linear", "log", "log-log"] = "linear"
