"""How the time to load a data set and resume a run grows with its rows.

    python -m benchmarks.resume verified.parquet

The rows are repeated under new ids to make 500 and 5,000. In each run folder all but 2% are finished, those have a
log of 40 calls, and the run's limit is used up, so `srma batch` does all that a resume does and then starts nothing.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from agents.events import Replied
from agents.model.messages import Message, Reply, Usage
from agents.stop import Stop
from agents.task import Result
from evaluation.datasets.load import load_instances, load_rows
from evaluation.run_folder import Manifest, RunFolder
from gating.workspace.patch import Patch
from harness.batch.backlog import manifest_entries
from harness.settings import Settings

SETTINGS = {"model": "unused", "api_base": "http://127.0.0.1:9/v1", "sandbox": "local", "run_token_limit": 1}
REPLY = Reply(Message("assistant", "words " * 200), Usage(1, 1000))


def interrupted_run(rows: list[dict], size: int, folder: Path) -> list[str]:
    """Make the data set and the run folder, and return the command that resumes it."""
    dataset = folder / f"{size}.jsonl"
    copies = {f"row-{number}": row for number, row in zip(range(size), itertools.cycle(rows))}
    lines = (json.dumps(row | {"instance_id": name, "image": str(folder)}) + "\n" for name, row in copies.items())
    dataset.write_text("".join(lines))
    manifest = Manifest(
        "batch", Settings.of(**SETTINGS).record(), manifest_entries(load_instances(dataset)), str(dataset)
    )
    run = RunFolder.create(folder / str(size), manifest)
    for number, (name, row) in enumerate(copies.items()):
        if number % 50:
            run.finish(name, Result("unverified", Stop.SUBMITTED, patch=Patch(row["patch"]), usage=REPLY.usage))
        else:
            for _ in range(40):
                run.store(name, Replied(agent="scout", reply=REPLY))
    flags = SETTINGS | {"dataset": dataset, "output": run.path}
    return [sys.executable, "-m", "harness", "batch", *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())]


def processor_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if "token limit of 1 was reached" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    rows = list(load_rows(parser.parse_args().dataset).values())
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in (500, 5000):
            command = interrupted_run(rows, size, Path(folder))
            seconds[size] = min(processor_seconds(command) for _ in range(3))
            print(f"{size:>5} rows: {seconds[size]:.1f} processor seconds", flush=True)
    print(f"ratio: {seconds[5000] / seconds[500]:.1f}")


if __name__ == "__main__":
    main()
