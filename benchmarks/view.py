"""How soon `srma view` has a large run on the screen.

    python -m benchmarks.view RUN [--instances 500]

The finished instances of RUN, which can be that of `srma demo`, are repeated to make the large one.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from benchmarks.support.browser import open_browser
from evaluation.run_folder import RunFolder


def enlarge(source: RunFolder, folder: Path, size: int) -> RunFolder:
    finished = [prediction.instance_id for prediction in source.predictions()]
    if not finished:
        sys.exit(f"{source.path} has no finished instance.")
    originals = {f"{name}-{number}": name for number, name in zip(range(size), cycle(finished))}
    listings = {copy: source.manifest.instances[name] for copy, name in originals.items()}
    run = RunFolder.create(folder, replace(source.manifest, instances=listings))
    for copy, name in originals.items():
        shutil.copytree(source.folder(name), run.folder(copy))
    return run


def time_command(run: RunFolder) -> str:
    """The command prints the list's path at the moment when it would open a browser."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "harness", "view", run.path], stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline(), "srma view failed"
        listed = time.perf_counter() - began
    return f"list ready after {listed:.2f} s, all pages after {time.perf_counter() - began:.2f} s"


def time_browser(pages: dict[str, Path], profile: Path) -> None:
    with open_browser(profile) as browser:
        for label, page in pages.items():
            began = time.perf_counter()
            browser.visit(page)
            browser.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
            print(f"Chromium draws {label} ({page.stat().st_size / 1e3:.0f} kB) in {time.perf_counter() - began:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--instances", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = enlarge(RunFolder.open(arguments.run), Path(scratch, "run"), arguments.instances)
        logged = sum(log.stat().st_size for log in run.path.glob("instances/*/events.jsonl"))
        print(f"{arguments.instances} instances, {logged / 1e6:.0f} MB of events")
        print(f"First view: {time_command(run)}")
        print(f"Second view: {time_command(run)}")
        if shutil.which("chromium"):
            largest = max(run.path.glob("view/instances/*.html"), key=lambda page: page.stat().st_size)
            pages = {"the list": run.path / "view" / "index.html", "the largest page": largest}
            time_browser(pages, Path(scratch, "profile"))


if __name__ == "__main__":
    main()
