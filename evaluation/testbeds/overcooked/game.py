"""One game of 200 steps. Before each short rollout, the cooks reflect once on their playbook."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from random import Random

from pydantic import BaseModel

from evaluation.testbeds.experiment import FOUR_GATES, Arm, Experiment, Trial, TrialOutcome
from evaluation.testbeds.overcooked.kitchen import Kitchen, Scene, kitchen_named
from evaluation.testbeds.overcooked.playbook import (
    COOKS,
    ERRANDS,
    Errand,
    Playbook,
    Situation,
    greedy_errand,
    joint_action,
)
from evaluation.testbeds.overcooked.search import delivery_table
from gating.ascent import Ascent, State
from gating.verifier import Verdict, Verifier

LAYOUTS = ("cramped_room", "asymmetric_advantages", "centre_pots")
HORIZON = 200
ROLLOUT_STEPS = 5
SLIP = 0.3

_NEEDS = {"fill pot": "onion", "plate soup": "dish", "serve": "soup"} | dict.fromkeys(
    ["fetch onion", "fetch dish", "light pot"], "nothing"
)


@dataclass(frozen=True)
class Rollout:
    """The output under a playbook: the points of each of the next steps, and the scene after them."""

    points: tuple[int, ...]
    scene: Scene


class DeliveryVerifier(Verifier[Rollout]):
    """Counts the joint steps from a rollout's start to the next delivery, assuming perfect play after the rollout."""

    def __init__(self, kitchen: Kitchen) -> None:
        self._table = delivery_table(kitchen)

    def verify(self, output: Rollout) -> Verdict:
        steps = _first_delivery(output.points) or len(output.points) + self._table.steps(output.scene)
        return Verdict(
            steps / (ROLLOUT_STEPS + self._table.longest), f"The next delivery is at best {steps} steps away."
        )


class Rules(BaseModel):
    """Set the errand that each cook runs whenever it is in its present situation."""

    cook_1: Errand
    cook_2: Errand


class _Game:
    def __init__(self, layout: str, trial: Trial) -> None:
        self.kitchen, self._trial = kitchen_named(layout), trial
        self.scene = self.kitchen.start()
        self._points: list[int] = []

    def simulate(self, choose: Callable[[Situation], Errand]) -> Rollout:
        """Play the next rollout without keeping it.

        Randomness is seeded by the game's time, so a repeat is identical.
        """
        scene, points = self.scene, []
        for _ in range(ROLLOUT_STEPS):
            errands = [choose(Situation.of(self.kitchen, scene, cook)) for cook in COOKS]
            actions = joint_action(self.kitchen, scene, errands, self._trial.rng("wander", scene.timestep))
            scene, scored = self.kitchen.step(scene, actions)
            points.append(scored)
        return Rollout(tuple(points), scene)

    def follow(self, playbook: Playbook) -> Rollout:
        """Simulate a rollout under `playbook`. Where it has no rule, a cook acts greedily, with random slips."""

        def habit(situation: Situation) -> Errand:
            return _fallible_errand(situation, self._trial.rng("habit", self.scene.timestep, situation))

        return self.simulate(lambda situation: playbook.rules.get(situation) or habit(situation))

    def reflect(self, state: State[Playbook, Rollout]) -> Playbook:
        """Write a rule for each cook's present situation."""
        situations = [Situation.of(self.kitchen, self.scene, cook) for cook in COOKS]
        if self._trial.model is None:
            rng = self._trial.rng("reflect", self.scene.timestep)
            return state.memory.with_rules({each: _fallible_errand(each, rng) for each in situations})
        values = {"grid": self.kitchen.world.terrain_mtx, "cooks": self.scene.players, "situations": situations}
        rules = self._trial.model.ask("overcooked", Rules, state=state, stint=ROLLOUT_STEPS, **values)
        errands = [rules.cook_1, rules.cook_2] if rules else []
        return state.memory.with_rules(dict(zip(situations, errands, strict=False)))

    def keep(self, rollout: Rollout) -> None:
        self.scene = rollout.scene
        self._points += rollout.points

    def outcome(self, **more: float) -> TrialOutcome:
        measures = {"score": sum(self._points), "first delivery": _first_delivery(self._points), **more}
        return TrialOutcome(measures, list(accumulate(self._points)))


def experiments(more_gates: Sequence[str]) -> list[Experiment]:
    def experiment(layout: str) -> Experiment:
        arms: dict[str, Arm] = {"greedy": partial(_greedy, layout)}
        arms |= {gate: partial(_reflective, layout, gate) for gate in [*FOUR_GATES, *more_gates]}
        return Experiment(layout, f"{HORIZON} steps, {HORIZON // ROLLOUT_STEPS} reflections", arms, ("step", "score"))

    return [experiment(layout) for layout in LAYOUTS]


def _greedy(layout: str, trial: Trial) -> TrialOutcome:
    game = _Game(layout, trial)
    for _ in range(HORIZON // ROLLOUT_STEPS):
        game.keep(game.simulate(greedy_errand))
    return game.outcome()


def _reflective(layout: str, gate: str, trial: Trial) -> TrialOutcome:
    game = _Game(layout, trial)
    exact, gated = DeliveryVerifier(game.kitchen), trial.gate(gate, "overcooked_goal", _scripted_judge)
    ascent = Ascent(Playbook(), game.follow, trial.verifier(exact), gated)
    harmful = helpful = 0
    for _ in range(HORIZON // ROLLOUT_STEPS):
        before = exact.verify(ascent.committed.output).risk
        ascent.step(game.reflect)
        after = exact.verify(ascent.committed.output).risk
        harmful += after > before
        helpful += after < before
        game.keep(ascent.committed.output)
        ascent.reanchor()
    return game.outcome(**{"harmful accepted": harmful, "helpful accepted": helpful})


def _fallible_errand(situation: Situation, rng: Random) -> Errand:
    return rng.choice(ERRANDS) if rng.random() < SLIP else greedy_errand(situation)


def _scripted_judge(kept: str, candidate: str) -> bool:
    """Accepts a playbook unless a rule sends a cook on an errand with the wrong thing in hand."""
    return all(_NEEDS.get(errand, held) == held for held, errand in re.findall(r"holds (\w+).*: (.+)", candidate))


def _first_delivery(points: Sequence[int]) -> int | None:
    return next((step for step, scored in enumerate(points, 1) if scored), None)
