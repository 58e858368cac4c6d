"""How long `solve` and `rank` take, on small and large inputs."""

import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.side_by_side.contenders import SRMA, Process, launch, launch_timed
from benchmarks.support.images import FILES, small_image
from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import ISSUE, players
from benchmarks.support.repos import write_files
from benchmarks.support.timed import seconds_in
from benchmarks.workspace import make_repository
from evaluation.files import read_records

app = typer.Typer(help=__doc__)

_IMPORT = "from agents.model.litellm_loader import load_litellm; load_litellm()"


@app.command()
def solve(sizes: list[int], repeats: int = 3) -> None:
    """With a model that answers at once, on a tiny project among SIZES files. Warm times are medians."""
    with tempfile.TemporaryDirectory() as name, ModelServer(players(), keep_requests=False) as server:
        home = Path(name)
        importing = statistics.median(launch([sys.executable, "-c", _IMPORT], home).seconds for _ in range(repeats))
        print(f"litellm's import: {importing:.1f} s")
        for size in sizes:
            repo = make_repository(write_files(home / f"repo-{size}", FILES), size)
            command = ["solve", "--repo", repo, "--issue", ISSUE, "--image", small_image()]
            command += ["--model", "scripted", "--api-base", server.url]
            first = _checked(launch([SRMA, *command, "--output", f"run-{size}"], home))
            print(f"{size} files, the first time: {first.seconds:.1f} s")
            for interface in ("cli", "api"):
                outputs = (f"run-{size}-{interface}-{number}" for number in range(repeats))
                runs = [_checked(launch_timed(interface, [*command, "--output", each], home)) for each in outputs]
                run = sorted(runs, key=lambda each: each.seconds)[repeats // 2]
                tests = seconds_in(run.spans["tests"])
                print(
                    f"{size} files, warm, {interface}: {run.seconds:.1f} s and {run.megabytes:.0f} MB, which is "
                    f"{run.seconds / (tests + importing):.2f} times its tests ({tests:.1f} s) plus the import"
                )


@app.command(context_settings={"ignore_unknown_options": True})
def rank(
    lab: Path,
    other: Path,
    flags: Annotated[list[str] | None, typer.Argument()] = None,
    sample: int = 3,
    seed: int = 0,
) -> None:
    """This srma beside the OTHER executable, both with FLAGS. LAB holds issues, candidates and checks as .jsonl."""
    lab, other = lab.absolute(), other.absolute()
    names = sorted({row["instance_id"] for row in read_records(lab / "candidates.jsonl")})
    command = ["rank", f"--dataset={lab / 'issues.jsonl'}", *(flags or ())]
    command += [f"--{name}={lab / name}.jsonl" for name in ("candidates", "checks")]
    command += [f"--instance={name}" for name in random.Random(seed).sample(names, sample)]
    seconds, ranks = [], []
    for program in (SRMA, other):
        with tempfile.TemporaryDirectory() as home:
            seconds.append(_checked(launch([program, *command, "--output=ranks.jsonl"], Path(home))).seconds)
            rows = read_records(Path(home, "ranks.jsonl"))
            ranks.append({(row["instance_id"], row["source"], row["rank"]) for row in rows})
    print(f"{sample} issues: {seconds[0]:.0f} s against {seconds[1]:.0f} s, {seconds[1] / seconds[0]:.2f}x")
    print(f"{len(ranks[0] & ranks[1])} of {len(ranks[0])} patches have the same rank")


def _checked(process: Process) -> Process:
    if process.status:
        raise SystemExit(f"{process.output[-3000:]}\nsrma failed with status {process.status}.")
    return process


if __name__ == "__main__":
    app()
