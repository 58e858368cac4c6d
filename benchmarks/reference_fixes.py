"""Puts every reference fix through the verifier, and checks each test that it reports broken by the project's command.

The fixes of one image share a verifier and its baseline, so tests are chosen without the issue's words.
"""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

import typer

from benchmarks.support.project_tests import failing_tests
from evaluation.files import read_records
from gating.suite.options import SuiteOptions
from gating.suite.outcomes import function_of
from gating.suite.suite import Suite
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox


def unconfirmed(workspace: Workspace, fix: Patch, broken: tuple[str, ...]) -> list[str]:
    """Those of `broken` that the project's own command does not show going from passing to failing."""
    new_failures = " ".join(failing_tests(workspace, fix, broken) - failing_tests(workspace, Patch(), broken))
    return [test for test in broken if function_of(test).rpartition(".")[2] not in new_failures]


def main(dataset: Path, test_budget: float = SuiteOptions.test_budget, only: str = "") -> None:
    """--only keeps the images whose names contain that text."""
    by_image = defaultdict(list)
    for row in read_records(dataset):
        by_image[row["image"]].append(row)
    fixes = breaking = reported = doubtful = 0
    for image in sorted(image for image in by_image if only in image):
        with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
            workspace = Workspace(sandbox)
            verifier = SuiteVerifier(workspace, SuiteOptions(test_budget=test_budget))
            for row in by_image[image]:
                fix = workspace.adopt(row["patch"])
                fix = workspace.without(fix, verifier.layout.tests_in(fix, workspace))
                verifier.suite = Suite()
                verifier.add_existing_tests([fix])
                evidence = verifier.deliver(fix).evidence
                unreal = unconfirmed(workspace, fix, evidence.broken) if evidence.broken else []
                print(f"{row['instance_id']}: {evidence.coverage} Broken: {evidence.broken[:5]}", flush=True)
                if unreal:
                    print(f"  Not confirmed: {unreal}\n{evidence.diagnostic}", flush=True)
                fixes, breaking = fixes + 1, breaking + bool(evidence.broken)
                reported, doubtful = reported + len(evidence.broken), doubtful + len(unreal)
    print(f"{breaking} of {fixes} fixes break {reported} tests. The project's command confirms {reported - doubtful}.")


if __name__ == "__main__":
    typer.run(main)
