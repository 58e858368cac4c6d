"""Resource Contest: find the worker with the highest hidden cap, and give it the budget.

The memory is an estimate of each cap. The estimates decide how the budget is split and what each worker plays. The
verifier compares the estimates with the last round's returns. Only `ResourceContest` knows the caps.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from statistics import fmean
from typing import Annotated

from pydantic import Field, create_model

from evaluation.testbeds.experiment import FOUR_GATES, Arm, Experiment, Trial, TrialOutcome
from gating.ascent import Ascent, State
from gating.verifier import Verdict, Verifier

TOP = 10
SHIFT = 10
EPSILON = 0.1
SLIP = 0.2
BELIEVABLE_RISE = 3


@dataclass(frozen=True)
class Return:
    """What one worker played in a round, and what came back after clipping."""

    played: int
    got: int

    @property
    def clipped(self) -> bool:
        return self.got < self.played

    def __str__(self) -> str:
        return f"played {self.played} and got {self.got}"


@dataclass(frozen=True)
class ContestRound:
    """`favourites` are the workers that the arm believed to be best when it played."""

    reward: float
    favourites: tuple[int, ...]


@dataclass(frozen=True)
class ResourceContest:
    """`later` replaces `caps` once SHIFT rounds have been played."""

    caps: tuple[int, ...]
    rounds: int
    later: tuple[int, ...] | None = None

    @property
    def workers(self) -> int:
        return len(self.caps)

    def caps_in(self, round_: int) -> tuple[int, ...]:
        return self.later if self.later and round_ >= SHIFT else self.caps

    def play(self, round_: int, plays: Sequence[int], funded: Sequence[int]) -> tuple[float, list[Return]]:
        """The reward when the unit budget is split evenly among `funded`, and every worker's return."""
        returns = [Return(x, min(x, cap)) for x, cap in zip(plays, self.caps_in(round_), strict=True)]
        return fmean(returns[worker].got for worker in funded), returns

    def outcome(self, rounds: Sequence[ContestRound]) -> TrialOutcome:
        regret = list(accumulate(max(self.caps_in(index)) - each.reward for index, each in enumerate(rounds)))
        measures: dict[str, float | None] = {"reward": sum(each.reward for each in rounds), "regret": regret[-1]}
        if self.later:
            (old,), new = _highest(self.caps), _highest(self.later)
            since = [each.favourites for each in rounds[SHIFT:]]
            measures["rounds to detect"] = next((n for n, best in enumerate(since) if old not in best), None)
            measures["rounds to switch"] = next((n for n, best in enumerate(since) if best == new), None)
        return TrialOutcome(measures, regret)


CONTESTS = {
    "easy": ResourceContest((3, 5, 8), 15),
    "hard": ResourceContest((6, 7, 8), 20),
    "many": ResourceContest((2, 4, 5, 6, 7, 9), 20),
    "drift": ResourceContest((3, 5, 8), 20, later=(9, 5, 4)),
}


@dataclass(frozen=True)
class Estimates:
    """The memory, and also the output that is verified."""

    caps: tuple[int, ...]

    def plays(self) -> list[int]:
        """One above each estimate. Clipping costs nothing, and a return that was clipped shows the cap."""
        return [min(cap + 1, TOP) for cap in self.caps]

    def __str__(self) -> str:
        return "\n".join(f"Worker {worker} has cap {cap}." for worker, cap in enumerate(self.caps, 1))


class ReturnsVerifier(Verifier[Estimates]):
    """The risk is the distance from the estimates to the nearest caps that explain the last round's `returns`."""

    def __init__(self) -> None:
        self.returns: Sequence[Return] = ()

    def verify(self, output: Estimates) -> Verdict:
        errors = [
            abs(cap - seen.got) if seen.clipped else max(0, seen.got - cap)
            for cap, seen in zip(output.caps, self.returns, strict=False)
        ]
        faults = [f"Worker {n + 1}'s estimate contradicts its return." for n, error in enumerate(errors) if error]
        return Verdict(sum(errors) / (TOP * len(output.caps)), " ".join(faults) or "No estimate is contradicted.")


def experiments(more_gates: Sequence[str]) -> list[Experiment]:
    return [_experiment(name, contest, [*FOUR_GATES, *more_gates]) for name, contest in CONTESTS.items()]


def _experiment(name: str, contest: ResourceContest, gates: Sequence[str]) -> Experiment:
    arms: dict[str, Arm] = {"oracle": partial(_oracle, contest), "ε-greedy": partial(_epsilon_greedy, contest)}
    arms |= {gate: partial(_reflective, contest, gate) for gate in gates}
    description = f"caps {contest.caps}, {contest.rounds} rounds"
    if contest.later:
        arms["grounded, stale anchor"] = partial(_reflective, contest, "grounded", stale=True)
        description += f", and caps {contest.later} after the first {SHIFT}"
    return Experiment(name, description, arms, axes=("round", "regret so far"))


def _reflective(contest: ResourceContest, gate: str, trial: Trial, stale: bool = False) -> TrialOutcome:
    """One reflection after each round. A `stale` ascent is anchored on the first round's returns and never again."""
    evidence, rounds = ReturnsVerifier(), []
    blind = Estimates((TOP,) * contest.workers)
    gated = trial.gate(gate, "contest_goal", _scripted_judge)
    ascent = Ascent(blind, lambda estimates: estimates, trial.verifier(evidence), gated)
    for index in range(contest.rounds):
        estimates = ascent.committed.memory
        favourites = _highest(estimates.caps)
        reward, evidence.returns = contest.play(index, estimates.plays(), favourites)
        rounds.append(ContestRound(reward, favourites))
        if index == 0 or not stale:
            ascent.reanchor()
        ascent.step(partial(_reflect, trial, index, evidence.returns))
    return contest.outcome(rounds)


def _reflect(trial: Trial, round_: int, returns: Sequence[Return], state: State[Estimates, Estimates]) -> Estimates:
    if trial.model is None:
        return Estimates(tuple(_scripted_estimate(trial, round_, *each) for each in enumerate(returns)))
    caps = Annotated[list[Annotated[int, Field(ge=0, le=TOP)]], Field(min_length=len(returns), max_length=len(returns))]
    form = create_model("Revision", __doc__="Give your estimate of each worker's cap, in order.", caps=(caps, ...))
    answer = trial.model.ask("contest", form, state=state, returns=returns)
    return Estimates(tuple(answer.model_dump()["caps"])) if answer else state.memory


def _scripted_estimate(trial: Trial, round_: int, worker: int, seen: Return) -> int:
    """Reads a clipped return as the cap, and otherwise guesses upwards. One time in five it writes any number."""
    rng = trial.rng("estimate", round_, worker)
    if rng.random() < SLIP:
        return rng.randint(0, TOP)
    return seen.got if seen.clipped else rng.randint(seen.got, TOP)


def _scripted_judge(kept: str, candidate: str) -> bool:
    """Accepts the candidate unless one of its caps rises by more than BELIEVABLE_RISE."""
    old, new = (map(int, re.findall(r"cap (\d+)", text)) for text in (kept, candidate))
    return all(after - before <= BELIEVABLE_RISE for before, after in zip(old, new, strict=True))


def _oracle(contest: ResourceContest, trial: Trial) -> TrialOutcome:
    rounds = []
    for index in range(contest.rounds):
        best = _highest(contest.caps_in(index))
        rounds.append(ContestRound(contest.play(index, [TOP] * contest.workers, best)[0], best))
    return contest.outcome(rounds)


def _epsilon_greedy(contest: ResourceContest, trial: Trial) -> TrialOutcome:
    """A bandit that sees only its reward. It tries each worker once, and then follows the mean rewards."""
    rng, rounds = trial.rng("ε-greedy"), []
    rewards: list[list[float]] = [[] for _ in range(contest.workers)]
    for index in range(contest.rounds):
        favourites = _highest([fmean(past or [TOP]) for past in rewards])
        worker = rng.choice(range(contest.workers) if rng.random() < EPSILON else favourites)
        reward, _ = contest.play(index, [TOP] * contest.workers, [worker])
        rewards[worker].append(reward)
        rounds.append(ContestRound(reward, favourites))
    return contest.outcome(rounds)


def _highest(values: Sequence[float]) -> tuple[int, ...]:
    return tuple(index for index, value in enumerate(values) if value == max(values))
