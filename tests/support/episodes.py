"""Running a whole episode on the small repository, with real litellm, git, shells and tests."""

import json
from dataclasses import dataclass, replace
from functools import partial

from agents.budget import Budget
from agents.event_log import EventLog
from agents.task import Result, Task
from benchmarks.support.images import FILES
from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import ISSUE, heading, players
from benchmarks.support.repos import make_repo
from harness.run_episode import run_task
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings

QUICK_PYTEST = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}


@dataclass
class Played:
    result: Result
    events: list
    requests: list

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def told(self, role):
        """Everything that was sent to the conversations whose heading starts with `role`."""
        return json.dumps([request for request in self.requests if heading(request).startswith(role)])


def play(folder, scripts=None, *, task=None, earlier=(), open_sandbox=None, parent=None, **options):
    """Unless `folder` has a repository with a pytest.ini, tests are run with unittest, which starts fastest."""
    repository, task = folder / "repository", task or Task(ISSUE)
    if not (repository / "pytest.ini").exists():
        task = replace(task, test_command=task.test_command or "python -m unittest")
    if not repository.exists():
        make_repo(repository, FILES)
    events = []
    with ModelServer(players(scripts)) as server:
        settings = Settings.of(model="scripted", api_base=server.url, retry_time=0, **options)
        result = run_task(
            task,
            open_sandbox or partial(LocalSandbox, repository),
            settings,
            EventLog([events.append], earlier),
            Budget(settings.limits, parent),
        )
    return Played(result, events, server.requests)
