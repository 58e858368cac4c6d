"""Small batches on the repository in `benchmarks.support.images.FILES`. Issue N names itself as `case-N`."""

import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from agents.events import Replied
from benchmarks.support.images import FILES
from benchmarks.support.players import ISSUE
from benchmarks.support.repos import make_repo
from evaluation.predictions import read_predictions
from evaluation.run_folder import RunFolder
from harness.batch.run import run_batch
from harness.batch.selection import Selection
from harness.settings import Settings
from tests.support.graded import row, write_rows

CHEAP = {"model": "scripted", "mode": "single", "sandbox": "local", "jobs": 1, "retry_time": 0, "price": "1,1"}


@dataclass
class Batch:
    """Runs with CHEAP settings unless told otherwise."""

    dataset: Path
    output: Path

    @classmethod
    def of(cls, folder, count, image=None, **columns):
        image = image or str(make_repo(folder / "repo", FILES))
        rows = [row(f"id-{n}", image, problem_statement=f"{ISSUE} (case-{n})", **columns) for n in range(count)]
        return cls(write_rows(folder / "rows.jsonl", *rows), folder / "run")

    def run(self, server, *ids, evaluate=False, **settings):
        chosen = Settings.of(**CHEAP | {"api_base": server.url} | settings)
        return run_batch(self.dataset, self.output, chosen, Selection(ids), evaluate=evaluate)

    def start(self, server, env=None, *switches, **settings):
        """The real command, with no stdin and its output piped."""
        given = CHEAP | {"api_base": server.url, "dataset": self.dataset, "output": self.output} | settings
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        command = ["sh", "-c", 'exec "$@" <&-', "sh", sys.executable, "-m", "harness", "batch", *flags, *switches]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, env=env, **pipes)

    @property
    def folder(self):
        return RunFolder.open(self.output)

    def predictions(self):
        return {each.instance_id: each.model_patch for each in read_predictions(self.output / "predictions.jsonl")}

    def stored_replies(self):
        run = self.folder
        return sum(isinstance(event, Replied) for name in run.manifest.instances for event in run.events(name))


def case(request):
    """The number of the issue that a request is about."""
    return int(re.search(r"case-(\d+)", json.dumps(request["messages"]))[1])


def step(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
