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
    """One arm's conditions for one seed. Without an `advisor`, the proposer and the judge are scripted."""

    seed: int
    model: ModelProposer | None = None
    own_verifier: str | None = None

    def rng(self, *purpose: object) -> Random:
        """A stream that depends only on the seed and the purpose, so that all arms meet the same luck."""
        return Random(repr((self.seed, *purpose)))

    def gate(self, name: str, goal: str, scripted_judge: Judge) -> Gate:
        """The gate of that name. For `self`, a model judges towards `goal` if there is one."""
        return gate_named(name, self.model.judge(goal) if self.model else scripted_judge)

    def verifier(self, built_in: Verifier[Output]) -> Verifier[Output]:
        """What the gate is grounded in: `built_in`, or what the user's plugin makes of it. Measures never use that."""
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
    """A trial's figures by name, where None means that the thing never happened, and its course step by step."""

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
