from itertools import product
from random import Random

import pytest

from evaluation.testbeds.experiment import Trial
from evaluation.testbeds.overcooked.kitchen import ACTIONS, INTERACT, STAY, kitchen_named
from evaluation.testbeds.overcooked.playbook import COOKS, Situation, greedy_errand, joint_action
from evaluation.testbeds.overcooked.search import delivery_table
from evaluation.testbeds.registry import experiments_of
from evaluation.testbeds.resource_contest import Estimates, Return, ReturnsVerifier
from evaluation.testbeds.results import MeasureSummary


def measures(testbed, experiment, arm, seed=0):
    (chosen,) = experiments_of(testbed, only=[experiment])
    return chosen.arms[arm](Trial(seed)).measures


def test_free_form_reflection_stalls_at_its_floor_and_gated_reflection_goes_below():
    assert measures("theory", "stall", "free-form")["final risk"] == pytest.approx(0.25, abs=0.02)
    assert measures("theory", "stall", "grounded")["final risk"] < 0.15


@pytest.mark.parametrize(
    ("experiment", "rate", "expected"),
    [("decay-0", "factor per step", 0.8), ("decay-0.5", "log-log slope", -2), ("decay-1", "log-log slope", -1)],
)
def test_gated_risk_decays_at_the_papers_rate(experiment, rate, expected):
    assert measures("theory", experiment, "grounded")[rate] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_no_text_only_gate_improves_both_worlds_and_the_grounded_gate_does(seed):
    for gate in ("free-form", "self", "none"):
        risks = measures("theory", "two-worlds", gate, seed)
        assert risks["risk where A helps"] + risks["risk where B helps"] == pytest.approx(1)
    assert measures("theory", "two-worlds", "grounded", seed)["the worse"] < 0.5


def test_better_responses_stop_within_the_slack():
    (slack,) = experiments_of("theory", only=["slack"])
    found = [arm(Trial(seed)).measures for arm in slack.arms.values() for seed in range(5)]
    assert all(each["gain left"] <= each["η = 2dκ"] + 1e-9 for each in found)
    assert any(each["gain left"] > 0 for each in found)


def test_confidence_gates_trade_runs_for_fewer_false_acceptances():
    arms = ("one-shot", "fixed, K = 32", "adaptive, cap 32")
    once, fixed, adaptive = (measures("theory", "confidence", arm) for arm in arms)
    assert max(fixed["false accepts %"], adaptive["false accepts %"]) < 5 < once["false accepts %"]
    assert once["runs per decision"] < adaptive["runs per decision"] < fixed["runs per decision"]


@pytest.mark.parametrize(("contest", "total"), [("easy", 120), ("hard", 160), ("many", 180), ("drift", 170)])
def test_the_oracle_earns_the_known_totals(contest, total):
    oracle = measures("resource-contest", contest, "oracle")
    assert (oracle["reward"], oracle["regret"]) == (total, 0)


@pytest.mark.parametrize(("contest", "blind_round"), [("easy", 8 / 3), ("hard", 1), ("many", 3.5)])
def test_no_gate_knows_the_caps_before_its_first_round(contest, blind_round):
    (experiment,) = experiments_of("resource-contest", only=[contest])
    for gate in ("grounded", "free-form", "self", "none"):
        assert experiment.arms[gate](Trial(0)).curve[0] == pytest.approx(blind_round)


def test_a_clipped_return_pins_the_cap_and_a_whole_one_only_bounds_it():
    verifier = ReturnsVerifier()
    verifier.returns = [Return(played=10, got=3), Return(played=5, got=5)]
    risks = [verifier.verify(Estimates(caps)).risk for caps in [(3, 5), (3, 10), (4, 5), (3, 3)]]
    assert risks == [0, 0, 0.05, 0.1]


def test_only_a_fresh_anchor_follows_the_caps_when_they_shift():
    for seed in range(5):
        assert measures("resource-contest", "drift", "grounded", seed)["rounds to switch"] is not None
        assert measures("resource-contest", "drift", "grounded, stale anchor", seed)["rounds to switch"] is None


@pytest.mark.parametrize("layout", ["cramped_room", "asymmetric_advantages", "centre_pots"])
def test_steps_to_delivery_are_exact_by_the_gridworlds_own_transitions(layout):
    kitchen, rng = kitchen_named(layout), Random(0)
    table, scene, score = delivery_table(kitchen), kitchen.start(), 0
    for _ in range(150):
        successors = [kitchen.step(scene, actions) for actions in product(ACTIONS, repeat=2)]
        assert table.steps(scene) == 1 + min(0 if points else table.steps(after) for after, points in successors)
        errands = [greedy_errand(Situation.of(kitchen, scene, cook)) for cook in COOKS]
        greedy = kitchen.step(scene, joint_action(kitchen, scene, errands, rng))
        scene, points = rng.choice(successors) if rng.random() < 0.3 else greedy
        score += points
    assert score >= 20


def test_a_pot_that_is_not_full_cannot_be_lit():
    kitchen = kitchen_named("cramped_room")
    scene, (north, _, east, west) = kitchen.start(), ACTIONS[:4]
    for action in [north, west, INTERACT, east, north, INTERACT, INTERACT, STAY]:
        scene, _ = kitchen.step(scene, [action, STAY])
    assert kitchen.level(scene, kitchen.pots[0]) == 1


def test_in_the_kitchen_the_grounded_gate_accepts_help_and_no_harm():
    grounded, free_form, none = (
        measures("overcooked", "cramped_room", arm) for arm in ("grounded", "free-form", "none")
    )
    assert grounded["harmful accepted"] == 0 < grounded["helpful accepted"]
    assert free_form["harmful accepted"] > 0
    assert none["harmful accepted"] == none["helpful accepted"] == 0
    assert grounded["first delivery"] >= delivery_table(kitchen_named("cramped_room")).steps(
        kitchen_named("cramped_room").start()
    )


@pytest.mark.parametrize(
    ("values", "text"),
    [([1, 3], "2 ± 1.41"), ([120], "120.0 ± 0.0"), ([4, None], "4 ± 0 (1 of 2)"), ([None, None], "never")],
)
def test_a_summary_says_in_how_many_seeds_a_thing_happened(values, text):
    assert str(MeasureSummary.of(values)) == text
