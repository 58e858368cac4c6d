"""How many one-token faults the verifier misses, of those that fail a project's suite, and what a proposal costs.

Faults are planted at random in the functions of the package. The project's own command says which of them fail the
suite: those that the verifier passes are applied together, and the group is halved for as long as it fails.
"""

import io
import random
import shlex
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import reduce
from statistics import median

import typer

from benchmarks.support.project_tests import failing_tests, processor_seconds
from gating.suite.options import SuiteOptions
from gating.suite.suite import Suite
from gating.suite.symbols import functions
from gating.suite.verifier import SuiteVerifier
from gating.workspace.file_names import is_named_like_a_test
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox

SWAPS = {"==": "!=", "!=": "==", "<": ">=", ">": "<=", "and": "or", "or": "and", "True": "False", "False": "True"}


def plant_faults(workspace: Workspace, package: str, count: int, seed: int) -> Iterator[Patch]:
    paths = [
        p for p in workspace.files() if p.startswith(package) and p.endswith(".py") and not is_named_like_a_test(p)
    ]
    sources, places = workspace.contents(paths), []
    for path, source in sources.items():
        lines = {line for function in functions(source).values() for line in function.lines}
        tokens = tokenize.tokenize(io.BytesIO(source).readline) if lines else ()
        places += [(path, token) for token in tokens if token.string in SWAPS and token.start[0] in lines]
    for path, token in random.Random(seed).sample(places, count):
        lines, (row, column) = sources[path].decode().split("\n"), token.start
        lines[row - 1] = lines[row - 1][:column] + SWAPS[token.string] + lines[row - 1][token.end[1] :]
        workspace.reset()
        workspace.sandbox.run(f"cat > {shlex.quote(path)}", stdin="\n".join(lines).encode())
        yield workspace.diff()


def count_failing(workspace: Workspace, faults: Sequence[Patch], on_base: set[str]) -> int:
    """How many of `faults` fail a test that the base does not fail."""
    together = reduce(lambda one, other: workspace.merge(Patch(), one, other, keep_both=True), faults, Patch())
    if not faults or not (failures := failing_tests(workspace, together) - on_base):
        return 0
    if len(faults) == 1:
        print(f"  Missed, though it fails {sorted(failures)[:3]}:\n{faults[0].text}", flush=True)
        return 1
    half = len(faults) // 2
    return count_failing(workspace, faults[:half], on_base) + count_failing(workspace, faults[half:], on_base)


def main(image: str, package: str, faults: int = 20, seed: int = 0, test_timeout: float = 60) -> None:
    with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
        workspace = Workspace(sandbox)
        began = processor_seconds(workspace)
        verifier = SuiteVerifier(workspace, SuiteOptions(test_timeout=test_timeout))
        verifier.run_baseline()
        baseline = processor_seconds(workspace) - began
        on_base = failing_tests(workspace, Patch())
        whole = processor_seconds(workspace) - began - baseline
        print(f"{image}: the suite takes {whole:.0f} processor seconds, and the baseline {baseline:.0f}.", flush=True)

        passed, scoring, confirming = [], [], []
        for fault in list(plant_faults(workspace, package, faults, seed)):
            verifier.suite, began = Suite(), processor_seconds(workspace)
            verifier.add_existing_tests([fault])
            first = verifier.verify(fault)
            scoring.append(processor_seconds(workspace) - began)
            evidence = verifier.deliver(fault).evidence
            if not evidence.broken:
                passed.append(fault)
                confirming.append(processor_seconds(workspace) - began - scoring[-1])
            broke = f"{len(first.broken)} broke at first and {len(evidence.broken)} in all"
            print(f"  {fault.paths[0]}: {scoring[-1]:.0f} s, {broke}. {evidence.coverage}", flush=True)

        print(
            f"Scoring a proposal: median {median(scoring):.1f} s, {whole / median(scoring):.1f}x faster than the suite."
        )
        print(f"Confirming a patch that breaks nothing: median {median(confirming or [0]):.1f} s.", flush=True)
        missed = count_failing(workspace, passed, on_base)
        print(f"Of {faults} faults, {faults - len(passed) + missed} fail the suite, and the verifier missed {missed}.")


if __name__ == "__main__":
    typer.run(main)
