from contextlib import nullcontext
from dataclasses import replace

import pytest

from agents.budget import Budget
from agents.model.messages import Usage
from agents.model.options import NO_LIMITS
from agents.stop import Stop, Stopped

CALL = Usage(calls=1, prompt_tokens=40, completion_tokens=10, cost=0.5)


def stop_of(budget):
    try:
        budget.check()
    except Stopped as stopped:
        return stopped.reason
    return None


@pytest.mark.parametrize(("limit", "value"), [("cost_limit", 1), ("step_limit", 2), ("token_limit", 100)])
def test_each_limit_stops_under_its_own_name_and_names_its_flag(limit, value):
    budget = Budget(replace(NO_LIMITS, **{limit: value}))
    budget.charge(CALL)
    assert stop_of(budget) is None
    budget.charge(CALL)
    assert stop_of(budget) == limit
    with pytest.raises(Stopped, match="--" + limit.replace("_", "-")):
        budget.check()


@pytest.mark.parametrize(("spent", "arriving", "is_cut"), [(0, 0.9, False), (0.99, 0.05, False), (0.5, 0.5, True)])
def test_only_a_large_reply_that_reaches_the_limit_is_cut_off(spent, arriving, is_cut):
    budget = Budget(replace(NO_LIMITS, cost_limit=1), earlier=Usage(cost=spent))
    with pytest.raises(Stopped) if is_cut else nullcontext():
        budget.check_arriving(Usage(cost=arriving))


def test_zero_is_no_limit():
    budget = Budget(NO_LIMITS, earlier=Usage(10**6, 10**9, 0, 10**9, 1e6), elapsed=1e9)
    assert (stop_of(budget), budget.is_nearly_spent) == (None, False)


def test_a_model_without_a_price_reaches_the_cost_limit_at_an_assumed_one():
    budget = Budget(replace(NO_LIMITS, cost_limit=1))
    budget.charge(Usage(1, prompt_tokens=1_000_000, cost=None))
    with pytest.raises(Stopped, match="assumed price"):
        budget.check()


def test_a_model_without_a_price_does_not_lift_the_cost_limit():
    budget = Budget(replace(NO_LIMITS, cost_limit=1))
    for usage in (CALL, replace(CALL, cost=None), CALL):
        budget.charge(usage)
    assert (budget.usage.cost, stop_of(budget)) == (None, Stop.COST_LIMIT)


def test_a_run_stops_all_its_episodes_resumably():
    run = Budget(replace(NO_LIMITS, cost_limit=0.5), stop=Stop.RUN_LIMIT)
    Budget(NO_LIMITS, run).charge(CALL)
    assert stop_of(Budget(NO_LIMITS, run)) is Stop.RUN_LIMIT


def test_earlier_spending_counts_here_and_not_above():
    run = Budget(NO_LIMITS)
    episode = Budget(replace(NO_LIMITS, time_limit=1000), run, earlier=CALL, elapsed=1000)
    assert (episode.usage, run.usage, stop_of(episode)) == (CALL, Usage(), Stop.TIME_LIMIT)


def test_the_first_cancellation_stands_and_only_goes_down():
    run = Budget(NO_LIMITS)
    episode = Budget(NO_LIMITS, run)
    episode.cancel(Stopped(Stop.SANDBOX_ERROR))
    episode.cancel(Stopped(Stop.INTERRUPTED))
    assert (stop_of(Budget(NO_LIMITS, episode)), stop_of(run)) == (Stop.SANDBOX_ERROR, None)
