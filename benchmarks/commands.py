"""How long whole commands take, on a small input and a large one.

python -m benchmarks.commands --lab FOLDER [--seed N] [COMMAND]...

FOLDER holds issues.jsonl, candidates.jsonl and checks.jsonl. `rank` and `evaluate` get a seeded sample of its issues.
`solve` gets a scripted model that answers at once, and a tiny project, alone or among as many files as Django has.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.side_by_side.contenders import SRMA, launch
from benchmarks.support.images import FILES, small_image
from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import ISSUE, players
from benchmarks.support.repos import write_files
from benchmarks.workspace import DJANGO_FILES, make_repository
from evaluation.files import read_records

Case = tuple[str, list[str | Path]]
"""A title, and srma's arguments."""

SIZES = (1, 3)


def demo(folder: Path, lab: Path, seed: int) -> Iterator[Case]:
    yield "demo", ["demo", "--output", folder / "demo"]


def solve(folder: Path, lab: Path, seed: int) -> Iterator[Case]:
    with ModelServer(players(), keep_requests=False) as server:
        for size in (0, DJANGO_FILES):
            repo = make_repository(write_files(folder / f"repo-{size}", FILES), size)
            command = ["solve", "--repo", repo, "--issue", ISSUE, "--image", small_image(), "--output", f"run-{size}"]
            command += ["--model", "scripted", "--api-base", server.url]
            yield f"solve, {len(FILES) + size} files", command
            yield "the same again, finished", command


def rank(folder: Path, lab: Path, seed: int) -> Iterator[Case]:
    for size in SIZES:
        files = [f"--{name}={lab / name}.jsonl" for name in ("candidates", "checks")]
        yield f"rank, {size} issues", ["rank", *files, *_sample(lab, size, seed), "--output", f"ranks-{size}.jsonl"]


def evaluate(folder: Path, lab: Path, seed: int) -> Iterator[Case]:
    for size in SIZES:
        yield f"evaluate, {size} issues", ["evaluate", "--gold", *_sample(lab, size, seed), "--output", f"gold-{size}"]


def _sample(lab: Path, size: int, seed: int) -> list[str]:
    names = sorted({row["instance_id"] for row in read_records(lab / "candidates.jsonl")})
    chosen = random.Random(seed).sample(names, max(SIZES))[:size]
    return [f"--dataset={lab / 'issues.jsonl'}", *(f"--instance={name}" for name in chosen)]


COMMANDS: dict[str, Callable[[Path, Path, int], Iterator[Case]]] = {
    cases.__name__: cases for cases in (demo, solve, rank, evaluate)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=f"{', '.join(COMMANDS)}; by default all")
    parser.add_argument("--lab", type=Path, required=True, help="the folder of issues, candidates and checks")
    parser.add_argument("--seed", type=int, default=0, help="which issues")
    options = parser.parse_args()
    if unknown := set(options.commands) - set(COMMANDS):
        parser.error(f"there is no command {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.commands or COMMANDS:
            for title, arguments in COMMANDS[name](Path(folder), options.lab.absolute(), options.seed):
                done = launch([SRMA, *arguments], Path(folder))
                if done.status:
                    raise SystemExit(f"{done.output[-3000:]}\n{title} failed with status {done.status}.")
                print(f"{title:28}{done.seconds:7.1f} s{done.megabytes:6.0f} MB   load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
