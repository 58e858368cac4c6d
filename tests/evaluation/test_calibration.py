import random

import pytest

from evaluation.calibration import TooFewEvents, calibrate
from gating.ascent import Decision
from gating.drift import GatedDrift, UngatedDrift


def gated_run(law, episodes=300, steps=12, reanchor=False):
    rng = random.Random(1)
    run = []
    for _ in range(episodes):
        risk, decisions = rng.uniform(0.3, 1), []
        for _ in range(steps):
            risk = rng.uniform(0.1, 1) if reanchor else risk
            accepted = rng.random() < law.acceptance(risk)
            after = risk * (1 - rng.uniform(0, 2 * law.c2)) if accepted else rng.uniform(risk, 1)
            decisions.append(Decision(risk, after, accepted))
            risk = after if accepted else risk
        run.append(decisions)
    return run


def ungated_run(law, episodes=100, steps=10):
    rng = random.Random(1)
    run = []
    for _ in range(episodes):
        risks = [rng.random()]
        for _ in range(steps):
            risks.append((1 - law.gamma) * risks[-1] + rng.uniform(0, 2 * law.nu))
        run.append([Decision(risks[step], risks[step + 1], True) for step in range(steps)])
    return run


@pytest.mark.parametrize("law", [GatedDrift(0, 0.4, 0.3), GatedDrift(0.5, 0.8, 0.25), GatedDrift(1, 1.6, 0.2)])
def test_known_gated_parameters_are_recovered(law):
    fit = calibrate(gated_run(law), resamples=40)
    assert fit.drift.beta == pytest.approx(law.beta, abs=0.11)
    assert fit.drift.c1 == pytest.approx(law.c1, rel=0.12)
    assert fit.drift.c2 == pytest.approx(law.c2, abs=0.015)
    assert fit.r > 0.6
    assert fit.rmse < 0.2


def test_known_ungated_parameters_are_recovered_with_their_floor():
    fit = calibrate(ungated_run(UngatedDrift(0.3, 0.06)), resamples=100)
    (gamma_low, gamma_high), (nu_low, nu_high) = fit.intervals
    assert 0.27 < gamma_low < 0.3 < gamma_high < 0.33
    assert 0.05 < nu_low < 0.06 < nu_high < 0.07
    assert float(dict(fit.rows())["Floor ν/γ"]) == pytest.approx(0.2, abs=0.01)


def test_repeating_events_within_trajectories_does_not_narrow_the_intervals():
    run = ungated_run(UngatedDrift(0.3, 0.06), episodes=10)
    once, tenfold = calibrate(run, resamples=50), calibrate([decisions * 10 for decisions in run], resamples=50)
    assert tenfold.intervals[0] == pytest.approx(once.intervals[0])


def test_a_jump_from_reanchoring_is_not_counted_as_prediction_error():
    fit = calibrate(gated_run(GatedDrift(0.5, 0.8, 0.1), episodes=60, reanchor=True), resamples=5)
    assert fit.r > 0.95
    assert fit.rmse < 0.07


def test_events_at_zero_risk_do_not_bend_the_gated_fit():
    run = gated_run(GatedDrift(0, 0.5, 0.3), episodes=30)
    padded = [[*decisions, *[Decision(0, 0, False)] * 20] for decisions in run]
    assert calibrate(padded, resamples=5).drift.beta == calibrate(run, resamples=5).drift.beta


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ([], "not 0 in 0"),
        ([[], []], "not 0 in 0"),
        ([[Decision(1, 0.5, True), Decision(0.5, 1, False)] * 50], "not 100 in 1"),
        ([[Decision(1, 0, False), Decision(0.5, 1, False)]] * 20, "0 commits and 40 rejections"),
        ([[Decision(1, 1, False), Decision(1, 0, True)]] * 20, "the same risk"),
    ],
)
def test_too_few_events_are_refused_with_the_reason(run, reason):
    result = calibrate(run)
    assert isinstance(result, TooFewEvents)
    assert reason in result.rows()[0][1]


def test_the_same_events_give_the_same_rows():
    run = gated_run(GatedDrift(0.5, 0.8, 0.25), episodes=10)
    rows = calibrate(run, resamples=20).rows()
    assert rows == calibrate(run, resamples=20).rows()
    assert [label for label, _ in rows] == ["Law", "Fitted on", "β", "c₁", "c₂", "Held-out r", "Held-out RMSE"]
