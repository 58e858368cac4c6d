import pytest

from agents.event_log import EventLog
from agents.stop import Stopped
from agents.task import Task
from harness.settings import Settings
from harness.solve.episode import run_episode
from harness.solve.solution import Base
from harness.solve.source import Source
from tests.support.runs import USAGE, replied


def test_a_resume_gives_set_up_no_fresh_cost_limit(tmp_path, monkeypatch):
    def prepare_environment(tree, settings, log, budget, *_, **__):
        budget.check()

    monkeypatch.setattr("harness.solve.episode.prepare_environment", prepare_environment)
    settings, log = Settings.of(cost_limit=USAGE.cost), EventLog([], [replied("setup")])
    with pytest.raises(Stopped, match="cost limit"):
        run_episode(Task("It crashes"), tmp_path, Source("calc", Base()), settings, log, print)
