"""How often the files shortlisted for a reference fix include one that its hidden tests touch. No test is run.

The benchmark reads the hidden fields. The selector gets only the fix, as it would get any patch, and the issue.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import typer

from benchmarks.hearings import with_interval
from evaluation.datasets.load import load_rows
from evaluation.files import Record
from gating.suite.bench import Bench
from gating.suite.options import SuiteOptions
from gating.suite.regression import index_of
from gating.suite.runners.detection import detect_runner
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox


def hidden_files(row: Record) -> set[str]:
    return set(re.findall(r"^diff --git a/(\S+)", row["test_patch"], re.MULTILINE))


def places(image: str, rows: list[Record]) -> Iterator[int]:
    """For each row whose hidden tests touch a file that exists, the place of the first such file in the ranking."""
    with closing(DockerSandbox(image, SandboxOptions())) as sandbox:
        workspace = Workspace(sandbox)
        bench = Bench(workspace, detect_runner(sandbox, workspace.files(), None), SuiteOptions().test_timeout)
        index = index_of(bench)
        for row in rows:
            ranking = index.rank(bench.change_of(workspace.adopt(row["patch"])).symbols, row["problem_statement"])
            if wanted := hidden_files(row).intersection(ranking):
                yield 1 + min(map(ranking.index, wanted))


def main(dataset: Path) -> None:
    by_image = defaultdict(list)
    for row in load_rows(dataset).values():
        by_image[row["image"]].append(row)
    found = [place for image, rows in by_image.items() for place in places(image, rows)]
    for size in (1, 4, SuiteOptions().test_files):
        print(f"Among the first {size:2}: {with_interval([place <= size for place in found])}")


if __name__ == "__main__":
    typer.run(main)
