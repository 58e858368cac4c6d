"""How the cost of a sandbox and its workspace grows with the repository.

python -m benchmarks.workspace                 made-up repositories of Django's size and of ten times that
python -m benchmarks.workspace --image IMAGE   the repository in a benchmark image
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from gating.workspace.sandbox import OpenSandbox
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.local import LocalSandbox

DJANGO_FILES = 6400
REPEATS = 5


def make_repository(folder: Path, size: int) -> Path:
    """Like Django's, it has about three files of 6 kB to a folder. It is packed, as a clone is."""
    noise = random.Random(0)
    for number in range(size):
        path = folder / f"package{number // 300}" / f"part{number // 3}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = '{noise.randbytes(24).hex()}'\n" * 100, encoding="utf-8")
    git = ["git", "-C", str(folder), "-c", "user.name=srma", "-c", "user.email=srma@example.invalid", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["-c", "core.bigFileThreshold=1", "add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    return folder


def measure(open_sandbox: OpenSandbox) -> dict[str, float]:
    """The median seconds that each operation takes."""
    samples: dict[str, list[float]] = {}

    @contextmanager
    def timing(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        samples.setdefault(name, []).append(time.perf_counter() - start)

    with timing("start"):
        sandbox = open_sandbox()
    with closing(sandbox):
        with timing("snapshot"):
            workspace = Workspace(sandbox)
        edited = [path for path in workspace.files() if path.endswith(".py")][:3]
        for _ in range(REPEATS):
            with timing("command"):
                sandbox.run(
                    "while read -r path; do echo '# edit' >>$path; done", stdin="\n".join([*edited, ""]).encode()
                )
            with timing("diff"):
                patch = workspace.diff()
            assert patch.paths == tuple(edited)
            with timing("reset"):
                workspace.reset()
        with timing("close"):
            sandbox.close()
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def measure_made_up(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return measure(partial(LocalSandbox, make_repository(Path(folder), size)))


def compare(runs: dict[str, Callable[[], dict[str, float]]]) -> None:
    first, second = (run() for run in runs.values())
    print(f"{'':10}" + "".join(f"{title:>16}" for title in (*runs, "ratio")))
    for name in first:
        print(f"{name:10}{first[name]:14.3f} s{second[name]:14.3f} s{second[name] / first[name]:16.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--image", help="an image with a repository at /testbed")
    if image := parser.parse_args().image:
        run = partial(measure, partial(DockerSandbox, image, SandboxOptions()))
        compare({"first sandbox": run, "next sandbox": run})
    else:
        compare({f"{size} files": partial(measure_made_up, size) for size in (DJANGO_FILES, 10 * DJANGO_FILES)})


if __name__ == "__main__":
    main()
