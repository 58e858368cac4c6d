"""The paper's theorems, each on a simulated process that meets its assumptions and runs through the real gates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from random import Random
from statistics import fmean
from typing import Any

from evaluation.testbeds.experiment import FOUR_GATES, Arm, Experiment, Trial, TrialOutcome
from gating.ascent import Ascent, Gate, State
from gating.confidence import MAX_PROBES, lower_adaptively, lower_at_fixed
from gating.drift import GatedDrift, UngatedDrift
from gating.gates import grounded
from gating.plan import Coupling
from gating.verifier import Probe, Verdict, Verifier

CHAINS = 100
UNGATED = UngatedDrift(gamma=0.2, nu=0.05)
C1, C2 = 0.8, 0.25
PULL = 0.2
WORKERS, CHOICES = 6, 30
COMPARISONS, FLAKY_CHECKS = 1000, 4


@dataclass(frozen=True)
class Notes:
    """A memory. A judge can read only its `text`, and acting on the memory has the risk `error`."""

    error: float
    text: str = ""

    def __str__(self) -> str:
        return self.text


class ExactVerifier(Verifier[float]):
    def verify(self, output: float) -> Verdict:
        return Verdict(output)


class FlakyVerifier(Verifier[float]):
    """Reports the share of FLAKY_CHECKS checks that failed. Each fails with the output's true risk as its chance."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self.runs = 0

    def verify(self, output: float) -> Verdict:
        self.runs += 1
        return Verdict(sum(self._rng.random() < output for _ in range(FLAKY_CHECKS)) / FLAKY_CHECKS)

    def probe(self, committed: float, candidate: float) -> Probe:
        return lambda: (self.verify(committed).risk, self.verify(candidate).risk)


def experiments(more_gates: Sequence[str]) -> list[Experiment]:
    return [
        _stall(["grounded", "free-form", *more_gates]),
        *(_decay(beta, steps, ["grounded", *more_gates]) for beta, steps in [(0, 30), (0.5, 300), (1, 300)]),
        _two_worlds([*FOUR_GATES, *more_gates]),
        _slack(),
        _confidence(more_gates),
    ]


def _stall(gates: Sequence[str], steps: int = 40) -> Experiment:
    def reflect(rng: Random, error: float) -> float:
        return (1 - UNGATED.gamma) * error + rng.uniform(0, 2 * UNGATED.nu)

    def outcome(curve: Sequence[float]) -> TrialOutcome:
        return TrialOutcome({"final risk": curve[-1]}, curve)

    arms = {gate: _chains(gate, reflect, steps, outcome) for gate in gates}
    arms["ν/γ"] = lambda _: outcome([UNGATED.floor or 0] * steps)
    description = f"{steps} reflections with e' = (1 − γ)e + ν on average, γ = {UNGATED.gamma}, ν = {UNGATED.nu}"
    return Experiment("stall", description, arms, ("step", "mean risk"))


def _decay(beta: float, steps: int, gates: Sequence[str]) -> Experiment:
    law = GatedDrift(beta, C1, C2)

    def reflect(rng: Random, error: float) -> float:
        helps, size = rng.random() < law.acceptance(error), rng.uniform(0, 2 * law.c2)
        return error * (1 - size) if helps else min(1, error * (1 + size))

    def outcome(curve: Sequence[float]) -> TrialOutcome:
        half = steps // 2
        fall = curve[-1] / curve[half - 1]
        rate = {"log-log slope": math.log2(fall)} if beta else {"factor per step": fall ** (1 / half)}
        return TrialOutcome({"final risk": curve[-1], **rate}, curve)

    arms = {gate: _chains(gate, reflect, steps, outcome) for gate in gates}
    arms["bound"] = lambda _: outcome([law.bound(1, step + 1) for step in range(steps)])
    description = f"{steps} reflections with c₁ = {C1}, c₂ = {C2}, and the rate over their second half"
    return Experiment(
        f"decay-{beta}", f"β = {beta}, {description}", arms, ("step", "mean risk"), "log-log" if beta else "log"
    )


def _chains(
    gate: str, reflect: Callable[[Random, float], float], steps: int, outcome: Callable[[Sequence[float]], TrialOutcome]
) -> Arm:
    """An arm that follows the mean risk of many ascents, each from risk 1."""

    def arm(trial: Trial) -> TrialOutcome:
        rng, verifier, gated = trial.rng("chains"), trial.verifier(ExactVerifier()), _gate(trial, gate)
        ascents = [_ascent(1, verifier, gated) for _ in range(CHAINS)]
        curve = []
        for _ in range(steps):
            for ascent in ascents:
                ascent.step(lambda state: Notes(reflect(rng, state.output)))
            curve.append(fmean(ascent.committed.output for ascent in ascents))
        return outcome(curve)

    return arm


def _two_worlds(gates: Sequence[str], steps: int = 12) -> Experiment:
    def follow(rule: str, right: str, state: State[Notes, float]) -> Notes:
        error = (1 - PULL) * state.output + (0 if rule == right else PULL)
        return Notes(error, f"{state.memory}Prefer approach {rule}.\n")

    def world(gate: str, trial: Trial, right: str) -> list[float]:
        ascent, curve = _ascent(0.5, trial.verifier(ExactVerifier()), _gate(trial, gate)), []
        for rule in trial.rng("texts").choices("AB", k=steps):
            ascent.step(partial(follow, rule, right))
            curve.append(ascent.committed.output)
        return curve

    def arm(gate: str, trial: Trial) -> TrialOutcome:
        one, other = world(gate, trial, "A"), world(gate, trial, "B")
        worse = list(map(max, one, other))
        return TrialOutcome(
            {"risk where A helps": one[-1], "risk where B helps": other[-1], "the worse": worse[-1]}, worse
        )

    description = f"the same {steps} texts, from risk 0.5. Each helps in one world and harms in the other, k = {PULL}"
    arms = {gate: partial(arm, gate) for gate in gates}
    return Experiment("two-worlds", description, arms, ("step", "risk in the worse world"))


class _Team:
    """Workers on a ring, each tied to its `degree` nearest. The team's cost is their own costs plus the ties'."""

    def __init__(self, coupling: Coupling, rng: Random) -> None:
        self.own = [[rng.random() for _ in range(CHOICES)] for _ in range(WORKERS)]
        self._ties = {
            (i, j): [[rng.uniform(-1, 1) * coupling.strength for _ in range(CHOICES)] for _ in range(CHOICES)]
            for i, j in combinations(range(WORKERS), 2)
            if min(j - i, WORKERS - (j - i)) <= coupling.degree // 2
        }

    def cost(self, choices: Sequence[int]) -> float:
        tied = sum(tie[choices[i]][choices[j]] for (i, j), tie in self._ties.items())
        return tied + sum(costs[choice] for costs, choice in zip(self.own, choices, strict=True))

    def gain_left(self, choices: Sequence[int]) -> float:
        """The most that the team could still gain by one worker changing its choice."""
        changes = ([*choices[:i], other, *choices[i + 1 :]] for i in range(WORKERS) for other in range(CHOICES))
        return self.cost(choices) - min(map(self.cost, changes))


def _slack() -> Experiment:
    def arm(coupling: Coupling, trial: Trial) -> TrialOutcome:
        team = _Team(coupling, trial.rng("team"))
        workers = [Ascent(0, costs.__getitem__, trial.verifier(ExactVerifier()), grounded) for costs in team.own]
        for choice in range(1, CHOICES):
            for worker in workers:
                worker.step(_proposing(choice))
        left = team.gain_left([worker.committed.memory for worker in workers])
        return TrialOutcome({"gain left": left, "η = 2dκ": coupling.slack})

    couplings = [Coupling(2, 0), Coupling(2, 0.05), Coupling(2, 0.2), Coupling(4, 0.2)]
    arms = {f"d = {each.degree}, κ = {each.strength}": partial(arm, each) for each in couplings}
    return Experiment(
        "slack", f"{WORKERS} coupled workers take better responses on their own costs until none is left", arms
    )


def _confidence(more_gates: Sequence[str]) -> Experiment:
    def arm(make_gate: Callable[[Trial], Gate], trial: Trial) -> TrialOutcome:
        rng, flaky, gate = trial.rng("candidates"), FlakyVerifier(trial.rng("flakes")), make_gate(trial)
        verifier = trial.verifier(flaky)

        def accepted(least_change: float, most_change: float) -> bool:
            ascent = _ascent(0.6, verifier, gate)
            return ascent.step(_proposing(Notes(0.6 + rng.uniform(least_change, most_change)))).committed

        false = fmean(accepted(0, 0.1) for _ in range(COMPARISONS))
        true = fmean(accepted(-0.6, -0.1) for _ in range(COMPARISONS))
        runs = flaky.runs / (2 * COMPARISONS)
        return TrialOutcome({"false accepts %": 100 * false, "true accepts %": 100 * true, "runs per decision": runs})

    def confident(test: Callable[[Probe], bool]) -> Arm:
        return partial(arm, lambda _: partial(grounded, confident=test))

    arms = {"one-shot": confident(lambda _: True)}
    for probes in (MAX_PROBES, 4 * MAX_PROBES):
        arms[f"fixed, K = {probes}"] = confident(partial(lower_at_fixed, probes=probes))
        arms[f"adaptive, cap {probes}"] = confident(partial(lower_adaptively, cap=probes))
    arms |= {name: partial(arm, partial(_gate, name=name)) for name in more_gates}
    description = (
        f"{FLAKY_CHECKS} flaky checks at risk 0.6. Half the candidates are 0 to 0.1 worse, half 0.1 to 0.6 better"
    )
    return Experiment("confidence", description, arms)


def _ascent(error: float, verifier: Verifier[float], gate: Gate) -> Ascent[Notes, float]:
    return Ascent(Notes(error), lambda notes: notes.error, verifier, gate)


def _proposing(memory: Any) -> Callable[[object], Any]:
    return lambda _: memory


def _gate(trial: Trial, name: str) -> Gate:
    """The scripted judge takes a note unless it contradicts the ones before it."""
    return trial.gate(name, "theory_goal", lambda _, candidate: len(set(candidate.splitlines())) == 1)
