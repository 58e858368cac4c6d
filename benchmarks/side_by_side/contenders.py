"""Running srma, mini-swe-agent, or the commands with no harness at all."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.side_by_side.model import Replay
from benchmarks.side_by_side.scripts import Script
from benchmarks.support import timed
from benchmarks.support.model_server import ModelServer
from evaluation.run_folder import RunFolder

SRMA = Path(sys.executable).with_name("srma")
COMMAND_TIMEOUT = 60
"""Seconds. This is mini's stock limit, and srma is given the same."""

_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
}


@dataclass(frozen=True)
class Process:
    """`spans` say when its `tests` and its agents' `commands` ran, if it was started by `launch_timed`."""

    began: float
    seconds: float
    megabytes: float
    status: int
    output: str
    spans: Mapping[str, list[timed.Span]] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """`endings` counts how the issues ended, in the harness's own words."""

    process: Process
    model: Replay
    log_bytes: int
    endings: Counter[str]

    @property
    def seconds_to_first_call(self) -> float:
        return self.model.calls[0].at - self.process.began


def launch(command: Sequence[str | Path], home: Path) -> Process:
    """Run a program to its end, with its caches and settings in `home`, and with bytecode kept as a user has it."""
    places = {name: str(home / name) for name in ("HF_HOME", "MSWEA_GLOBAL_CONFIG_DIR", "XDG_DATA_HOME")}
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | _OFFLINE | places
    began = time.monotonic()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=home, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - began
        output.seek(0)
        return Process(began, seconds, usage.ru_maxrss / 1024, child.returncode, output.read().decode(errors="replace"))


def launch_timed(interface: str, arguments: Sequence[str | Path], home: Path) -> Process:
    """Run srma through the `interface` "cli" or "api"."""
    process = launch([sys.executable, "-P", timed.__file__, home / "spans.json", interface, *arguments], home)
    return replace(process, spans=json.loads((home / "spans.json").read_bytes()))


def run_srma(scripts: Sequence[Script], model: Replay, jobs: int, *options: str, interface: str = "cli") -> Run:
    with _stage(scripts, model) as (folder, url):
        command = ["batch", "--dataset", "rows/test.jsonl", "--output", "run", "--jobs", str(jobs), *options]
        command += ["--model", "openai/scripted", "--api-base", url, "--command-timeout", str(COMMAND_TIMEOUT)]
        process = _checked(launch_timed(interface, command, folder), model)
        run = RunFolder.open(folder / "run")
        endings = Counter(f"{result.status} ({result.stop})" for result in map(run.result, run.manifest.instances))
        return Run(process, model, _size_of(folder, "events.jsonl"), endings)


def run_mini(mini_extra: Path, scripts: Sequence[Script], model: Replay, jobs: int) -> Run:
    """With its stock swebench settings, but offline like srma: recorded commands may try to install things."""
    with _stage(scripts, model) as (folder, url):
        command = [mini_extra, "swebench", "--subset", "./rows", "--split", "test", "-o", "run", "-w", str(jobs)]
        command += ["-m", "openai/scripted", "-c", "swebench.yaml", "-c", 'environment.run_args=["--rm","--net=none"]']
        command += ["-c", f"model.model_kwargs.api_base={url}", "-c", "model.model_kwargs.api_key=none"]
        process = _checked(launch(command, folder), model)
        endings = Counter(json.loads(path.read_bytes())["info"]["exit_status"] for path in folder.rglob("*.traj.json"))
        return Run(process, model, _size_of(folder, "*.traj.json"), endings)


def seconds_of_commands(script: Script) -> float:
    """The floor: each command in a fresh bash, in a container whose environment is active, timed from inside it."""
    lines = [f"timeout {COMMAND_TIMEOUT} bash -c {shlex.quote(step.command)} </dev/null" for step in script.steps]
    program = "\n".join(["source ~/.bashrc; cd /testbed; TIMEFORMAT=%R; time {", "{", *lines, "} &>/dev/null", "}"])
    docker = ["docker", "run", "--rm", "-i", "--net=none", "-e", "LANG=C.UTF-8", script.image, "bash"]
    return float(subprocess.run(docker, input=program, text=True, capture_output=True, check=False).stderr.split()[-1])


@contextmanager
def _stage(scripts: Sequence[Script], model: Replay) -> Iterator[tuple[Path, str]]:
    """A folder with the scripts' issues as a data set that both can read, and the model's address."""
    rows = [
        {"instance_id": f"issue-{number}", "problem_statement": script.issue}
        | dict.fromkeys(("image", "image_name"), script.image)
        for number, script in enumerate(scripts)
    ]
    with tempfile.TemporaryDirectory() as name, ModelServer(model, keep_requests=False) as server:
        (Path(name) / "rows").mkdir()
        Path(name, "rows", "test.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        yield Path(name), server.url


def _checked(process: Process, model: Replay) -> Process:
    if process.status or not model.calls:
        raise SystemExit(f"{process.output[-3000:]}\nThe run failed with status {process.status}.")
    return process


def _size_of(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern))
