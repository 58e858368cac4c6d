"""How many one-token faults the verifier misses, of those that fail a project's suite, and what a proposal costs.

Faults are planted at random in the functions of the package, and each is scored as a proposal. Those that break no test
are then applied together, and the project's own command runs the whole suite. Each is tried alone on the files that
failed. One that fails there is missed unless the verifier breaks a test when it confirms that patch for delivery.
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
from gating.suite.types import Evidence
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


def faults_that_fail(workspace: Workspace, faults: Sequence[Patch]) -> tuple[list[Patch], float]:
    """Those of `faults` that fail a test which the base passes, and the processor seconds of the whole suite."""
    together = reduce(lambda one, other: workspace.merge(Patch(), one, other, keep_both=True), faults, Patch())
    began = processor_seconds(workspace)
    failures = failing_tests(workspace, together)
    seconds = processor_seconds(workspace) - began
    if new := failures - (failing_tests(workspace, Patch(), failures) if failures else set()):
        print(f"  The faults that were passed fail {len(new)} tests together, such as {min(new)}.", flush=True)
    return [fault for fault in faults if new and new & failing_tests(workspace, fault, new)], seconds


def main(image: str, package: str, faults: int = 20, seed: int = 0, test_timeout: float = 60) -> None:
    with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
        workspace = Workspace(sandbox)
        began = processor_seconds(workspace)
        verifier = SuiteVerifier(workspace, SuiteOptions(test_timeout=test_timeout))
        verifier.run_baseline()
        print(f"{image}: the baseline took {processor_seconds(workspace) - began:.0f} processor seconds.", flush=True)

        def score(fault: Patch) -> Evidence:
            verifier.suite = Suite()
            verifier.add_existing_tests([fault])
            return verifier.verify(fault)

        passed, seconds = [], []
        for fault in list(plant_faults(workspace, package, faults, seed)):
            began = processor_seconds(workspace)
            evidence = score(fault)
            seconds.append(processor_seconds(workspace) - began)
            passed += [] if evidence.broken else [fault]
            print(
                f"  {fault.paths[0]}: {seconds[-1]:.0f} s, {len(evidence.broken)} broke. {evidence.coverage}",
                flush=True,
            )

        failing, whole = faults_that_fail(workspace, passed)
        print(f"A proposal takes a median of {median(seconds):.1f} s, and the whole suite {whole:.1f} s.", flush=True)
        missed = [fault for fault in failing if not (score(fault).broken or verifier.deliver(fault).evidence.broken)]
        caught = faults - len(passed)
        print(f"Of {faults} faults, {caught + len(failing)} fail the suite. The first pass caught {caught}.")
        print(f"Missed: {len(missed)}", *(fault.text for fault in missed), sep="\n")


if __name__ == "__main__":
    typer.run(main)
