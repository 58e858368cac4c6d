"""Does `srma evaluate` give the stock evaluator's verdicts, and how much sooner?

    python -m benchmarks.grading speed ISSUES CANDIDATES OUTPUT [--sample 10] [--jobs 1]
    python -m benchmarks.grading parity ISSUES CANDIDATES OUTPUT [--jobs 1]

CANDIDATES has lines of {instance_id, source, patch, resolved}, where `resolved` is the stock evaluator's verdict.
`parity` goes on from where it was stopped. Both exit 1 if any verdict differs.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from evaluation.datasets.load import load_rows
from evaluation.files import read_records
from evaluation.grading.grades import Grade
from evaluation.predictions import Prediction, write_predictions
from harness.grading import open_evaluator
from harness.settings import Settings

BUCKETS = ("resolved_ids", "unresolved_ids", "error_ids", "empty_patch_ids", "incomplete_ids")


def parity(arguments: argparse.Namespace) -> bool:
    """Every reference fix must resolve its issue, and every candidate must get its label."""
    rows = load_rows(arguments.issues)
    expected = {Prediction(name, "gold", row["patch"]): True for name, row in rows.items()} | {
        Prediction(line["instance_id"], line["source"], line["patch"]): line["resolved"]
        for line in read_records(arguments.candidates)
    }
    tally: Counter[str] = Counter()

    def compare(prediction: Prediction, grade: Grade) -> None:
        agrees = grade.resolved == expected[prediction] and not grade.infrastructure
        kind = "reference fixes" if prediction.model_name_or_path == "gold" else "candidates"
        tally[f"{kind} that {'agree' if agrees else 'differ'}"] += 1
        remark = "agrees" if agrees else f"DIFFERS: {grade.detail}"
        print(tally.total(), prediction.instance_id, prediction.model_name_or_path, grade.outcome, remark, flush=True)

    with open_evaluator(rows, arguments.output, Settings.of(jobs=arguments.jobs)) as evaluator:
        evaluator.grade_all(expected, compare)
    print(json.dumps(tally, sort_keys=True))
    return not any(kind.endswith("differ") for kind in tally)


def speed(arguments: argparse.Namespace) -> bool:
    """Both commands, start-up included, on one file of predictions that srma wrote. srma goes first, on cold caches."""
    rng = random.Random(0)
    candidates = read_records(arguments.candidates)
    rng.shuffle(candidates)
    patches = {line["instance_id"]: line["patch"] for line in candidates}
    sample = rng.sample(sorted(patches), arguments.sample)
    arguments.output.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=arguments.output.absolute(), prefix="speed-"))
    write_predictions(folder / "predictions.jsonl", [Prediction(name, "sample", patches[name]) for name in sample])

    issues, jobs = str(arguments.issues.absolute()), str(arguments.jobs)
    both = ["--predictions", "predictions.jsonl", *(f"--instance={name}" for name in sample)]
    ours = timed(folder, "srma", "evaluate", "--dataset", issues, "--output", "srma", "--jobs", jobs, *both)
    stock = timed(folder, "swebench", "eval", issues, "--run-id", folder.name, "--workers", jobs, *both)

    verdicts = [buckets(folder / "srma/evaluation.json"), buckets(folder / f"sample.{folder.name}.json")]
    print(f"{len(sample)} patches, {jobs} job(s): srma {ours:.0f} s, stock {stock:.0f} s, {stock / ours:.2f}x")
    print("The same verdicts:" if verdicts[0] == verdicts[1] else f"DIFFERENT from {verdicts[1]}:", verdicts[0])
    return verdicts[0] == verdicts[1]


def timed(folder: Path, program: str, *arguments: str) -> float:
    start = time.monotonic()
    with (folder / f"{program}.log").open("w") as log:
        command = [Path(sys.executable).with_name(program), *arguments]
        subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=True)
    # The two run one after the other, so their ratio holds only if nothing else was busy.
    print(f"Load average after {program}: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores", flush=True)
    return time.monotonic() - start


def buckets(summary: Path) -> dict[str, list[str]]:
    return {name: ids for name, ids in json.loads(summary.read_bytes()).items() if name in BUCKETS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["parity", "speed"])
    for name in ("issues", "candidates", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--sample", type=int, default=10)
    arguments = parser.parse_args()
    sys.exit(not (parity if arguments.measure == "parity" else speed)(arguments))


if __name__ == "__main__":
    main()
