"""Fits the paper's drift laws to a run's gate events, and tests the fit on trajectories that it has not seen."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from gating.ascent import Decision
from gating.drift import GatedDrift, UngatedDrift

MIN_TRAJECTORIES = 5
MIN_EVENTS = 30
MIN_OF_EACH_OUTCOME = 5
FOLDS = 5
MAX_BETA = 3
MAX_C1 = 20

Trajectory = Sequence[Decision]
Drift = GatedDrift | UngatedDrift
Floats = NDArray[np.float64]
Fit = Callable[[Floats], Drift]
"""Fits a drift law, given a weight for each trajectory. The bootstrap and the folds both choose by weight."""


@dataclass(frozen=True)
class TooFewEvents:
    reason: str

    def rows(self) -> list[tuple[str, str]]:
        return [("Calibration", f"too few events: {self.reason}")]


@dataclass(frozen=True)
class Calibration:
    """A fitted law, with a 95% bootstrap interval for each of its fields in order.

    `r` and `rmse` compare predicted with observed committed risk on held-out trajectories. `r` is None if either of
    the two never varies.
    """

    drift: Drift
    intervals: tuple[tuple[float, float], ...]
    r: float | None
    rmse: float
    trajectories: int
    events: int

    def rows(self) -> list[tuple[str, str]]:
        """Plain labels and texts, for a report."""
        if isinstance(self.drift, GatedDrift):
            law, labels, derived = "gated: acceptance min(1, c₁R^β), accepted drop c₂R", ["β", "c₁", "c₂"], []
        else:
            law, labels = "ungated: e' = (1 − γ)e + ν", ["γ", "ν"]
            derived = [("Floor ν/γ", "none: γ ≤ 0" if self.drift.floor is None else f"{self.drift.floor:.3f}")]
        return [
            ("Law", law),
            ("Fitted on", f"{self.events} gate events in {self.trajectories} trajectories"),
            *(
                (label, f"{value:.3f} (95% interval {low:.3f} to {high:.3f})")
                for label, value, (low, high) in zip(labels, astuple(self.drift), self.intervals, strict=True)
            ),
            *derived,
            ("Held-out r", "undefined: no variation" if self.r is None else f"{self.r:.3f}"),
            ("Held-out RMSE", f"{self.rmse:.3f}"),
        ]


def calibrate(trajectories: Sequence[Trajectory], *, resamples: int = 400, seed: int = 0) -> Calibration | TooFewEvents:
    """Fit the law that suits these gate events, given in order for each episode.

    A run counts as ungated if it committed everything, including something that did not lower the risk. The events
    of one episode depend on each other, so the bootstrap and the folds take whole trajectories.
    """
    trajectories = [trajectory for trajectory in trajectories if trajectory]
    events = _Events(trajectories)
    ungated = bool(events.committed.all() and (events.after >= events.before).any())
    if reason := _shortfall(events, len(trajectories), ungated):
        return TooFewEvents(reason)
    fit = _ungated_fit(events) if ungated else _gated_fit(events)
    rng, count = np.random.default_rng(seed), len(trajectories)
    refits = [astuple(fit(rng.multinomial(count, [1 / count] * count).astype(float))) for _ in range(resamples)]
    intervals = tuple((low, high) for low, high in np.percentile(refits, [2.5, 97.5], axis=0).T.tolist())
    r, rmse = _held_out(trajectories, fit, folds=rng.permutation(count) % FOLDS)
    return Calibration(fit(np.ones(count)), intervals, r, rmse, count, len(events.before))


class _Events:
    """All decisions as columns. `owner` is the index of each decision's trajectory."""

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        decisions = [decision for trajectory in trajectories for decision in trajectory]
        self.owner = np.array([index for index, trajectory in enumerate(trajectories) for _ in trajectory], int)
        self.before = np.array([decision.before for decision in decisions], float)
        self.after = np.array([decision.after for decision in decisions], float)
        self.committed = np.array([decision.committed for decision in decisions], bool)


def _shortfall(events: _Events, trajectories: int, ungated: bool) -> str | None:
    # At zero risk a gate has nothing left to accept, so those events say nothing about the gated law.
    telling = ungated | (events.before > 0)
    count, commits = telling.sum(), events.committed[telling].sum()
    if trajectories < MIN_TRAJECTORIES or count < MIN_EVENTS:
        return f"a fit needs {MIN_EVENTS} usable in {MIN_TRAJECTORIES} trajectories, not {count} in {trajectories}"
    if not ungated and min(commits, count - commits) < MIN_OF_EACH_OUTCOME:
        return f"{commits} commits and {count - commits} rejections, and a fit needs {MIN_OF_EACH_OUTCOME} of each"
    if np.ptp(events.before[telling]) == 0:
        return "all start from the same risk, so they cannot show what depends on it"
    return None


def _gated_fit(events: _Events) -> Fit:
    """Maximum likelihood for β and c₁, on a grid because min(1, ·) has a corner. c₂ is total drop over total risk."""
    # Pooling risks that agree to two digits keeps the table of likelihoods small, however many events there are.
    levels, level = np.unique([float(f"{max(risk, 1e-6):.2g}") for risk in events.before], return_inverse=True)
    betas, c1s = (axis.ravel() for axis in np.meshgrid(np.linspace(0, MAX_BETA, 61), np.geomspace(0.01, MAX_C1, 200)))
    acceptance = np.minimum(c1s * levels[:, None] ** betas, 1 - 1e-6)
    log_commit, log_reject = np.log(acceptance), np.log1p(-acceptance)

    def fit(weights: Floats) -> GatedDrift:
        counted = weights[events.owner] * (events.before > 0)
        commits, rejections = counted * events.committed, counted * ~events.committed
        best = np.argmax(np.bincount(level, commits) @ log_commit + np.bincount(level, rejections) @ log_reject)
        c2 = _ratio(commits @ (events.before - events.after), commits @ events.before)
        return GatedDrift(float(betas[best]), float(c1s[best]), c2)

    return fit


def _ungated_fit(events: _Events) -> Fit:
    """Least squares of each step's change in risk, ν − γe, on the risk e before it."""
    terms = np.column_stack([-events.before, np.ones_like(events.before)])

    def fit(weights: Floats) -> UngatedDrift:
        scale = np.sqrt(weights[events.owner])
        return UngatedDrift(
            *np.linalg.lstsq(terms * scale[:, None], (events.after - events.before) * scale)[0].tolist()
        )

    return fit


def _held_out(trajectories: Sequence[Trajectory], fit: Fit, folds: NDArray[np.int64]) -> tuple[float | None, float]:
    laws = [fit((folds != fold).astype(float)) for fold in range(FOLDS)]
    pairs = [
        pair for trajectory, fold in zip(trajectories, folds, strict=True) for pair in _forecast(trajectory, laws[fold])
    ]
    predicted, observed = np.array(pairs).T
    r = float(np.corrcoef(predicted, observed)[0, 1]) if np.ptp(predicted) and np.ptp(observed) else None
    return r, math.sqrt(np.mean((predicted - observed) ** 2))


def _forecast(trajectory: Trajectory, drift: Drift) -> Iterator[tuple[float, float]]:
    """Predicted and observed committed risk after each step, predicted from the last anchor and nothing since.

    Re-anchoring can move `before` away from the last committed risk. That is a new scale, not drift, so the
    prediction starts again there.
    """
    predicted = observed = math.nan
    for decision in trajectory:
        if not math.isclose(decision.before, observed):
            predicted = decision.before
        predicted = min(1.0, max(0.0, drift.step(predicted)))
        observed = decision.after if decision.committed else decision.before
        yield predicted, observed


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
