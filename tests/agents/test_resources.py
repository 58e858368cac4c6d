from dataclasses import replace
from functools import partial

from agents.budget import Budget
from agents.episode.resources import EpisodeResources
from agents.model.messages import Usage
from agents.model.options import NO_LIMITS
from agents.stop import Stop
from benchmarks.support.repos import make_repo
from harness.sandboxes.local import LocalSandbox


def test_the_time_limit_ends_a_test_run_that_never_looks_at_the_budget(tmp_path):
    budget = Budget(replace(NO_LIMITS, time_limit=1000))
    resources = EpisodeResources(partial(LocalSandbox, make_repo(tmp_path / "repo", {"a.txt": "a"})), budget)

    def episode():
        sandbox = resources.open_workspace().sandbox
        budget.carry_over(Usage(), elapsed=2000)
        sandbox.run("sleep 9999", timeout=9999)

    assert resources.run(episode).reason is Stop.TIME_LIMIT
