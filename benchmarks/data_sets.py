"""Each data set's format through `srma batch` in Docker, and then through its own grader.

    python -m benchmarks.data_sets OUT [NAME ...]

The images are look-alikes and the model is scripted. Four things are graded: the batch's patch, the reference fix, a
patch that changes nothing that matters, and an empty one. Harbor must be on the PATH. For a data set whose grader srma
does not run, this prints the grader's command instead.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.support.lookalikes import DATA_SETS, FIX, lookalike
from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import players
from evaluation.datasets.load import load_instances
from evaluation.predictions import Prediction, write_predictions

_EXPECTED = {"batch": "resolved", "gold": "resolved", "useless": "unresolved", "empty": "empty_patch"}


def srma(*arguments: object) -> str:
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout + done.stderr


def outcome(folder: Path) -> str:
    if not (folder / "evaluation.json").exists():
        return "not graded"
    summary = json.loads((folder / "evaluation.json").read_bytes())
    return next(
        kind for kind in ("resolved", "unresolved", "empty_patch", "error", "incomplete") if summary[f"{kind}_ids"]
    )


def try_data_set(name: str, folder: Path) -> bool:
    folder.mkdir(parents=True)
    with lookalike(name, folder) as (dataset, _), ModelServer(players()) as server:
        model = ["--model", "scripted", "--api-base", server.url, "--price", "1,1"]
        said = [srma("batch", "--dataset", dataset, "--output", folder / "batch", "--evaluate", *model)]
        if (folder / "batch" / "export").exists():
            print(f"{name}: {said[0][said[0].index('Not graded') :]}", flush=True)
            return "a + b" in (folder / "batch" / "export" / "predictions.json").read_text()
        (instance,) = load_instances(dataset)
        said.append(srma("evaluate", "--dataset", dataset, "--gold", "--output", folder / "gold"))
        for kind, patch in {"useless": FIX.replace("a + b", "(a - b)"), "empty": ""}.items():
            write_predictions(file := folder / f"{kind}.jsonl", [Prediction(instance.id, kind, patch)])
            said.append(srma("evaluate", "--dataset", dataset, "--predictions", file, "--output", folder / kind))
    outcomes = {kind: outcome(folder / kind) for kind in _EXPECTED}
    print(f"{name}: {outcomes}", *([] if outcomes == _EXPECTED else said), sep="\n", flush=True)
    return outcomes == _EXPECTED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("names", nargs="*", default=DATA_SETS, metavar="NAME", help=", ".join(DATA_SETS))
    arguments = parser.parse_args()
    failed = [name for name in arguments.names if not try_data_set(name, arguments.output / name)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
