"""The runners that work through a driver: pytest, unittest, Django's and sympy's, and single scripts."""

import io
import json
import re
import secrets
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from gating.suite.drivers.recorder import sign
from gating.suite.outcomes import Outcome, Outcomes, Target, file_of
from gating.suite.runners.protocol import TIMEOUTS_PER_RUN
from gating.workspace.sandbox import Sandbox

PYTHON = '"$(command -v python || command -v python3)"'
TEST_FILE = r"(.*/)?(tests?|test_[^/]*|[^/]*_tests?|unittest_[^/]*)\.py"
LONGEST_LOG = 4000
LONGEST_RESULTS = 1 << 26
DISHONEST = Outcome("failed", "load", message="With this patch a false assertion no longer fails, so no result counts.")


@dataclass(frozen=True)
class PythonRunner:
    """Runs `driver`, a module of `gating.suite.drivers`, with `python`, on files whose paths match `pattern`."""

    driver: str
    how_to_run: str
    pattern: str = TEST_FILE
    python: str = PYTHON
    runs_files = True

    def collects(self, path: str) -> bool:
        return re.fullmatch(self.pattern, path) is not None

    def run(self, sandbox: Sandbox, targets: Sequence[Target], timeout: float, seed: int) -> Outcomes:
        outcomes, log = self.run_with_log(sandbox, targets, timeout, seed)
        reported = set(map(file_of, outcomes))
        silent = Outcome("failed", "load", message="No test of this file ran. The runner's output ends:", trace=log)
        return {**{target.path: silent for target in targets if target.path not in reported}, **outcomes}

    def run_with_log(
        self, sandbox: Sandbox, targets: Sequence[Target], timeout: float, seed: int
    ) -> tuple[Outcomes, str]:
        """The outcomes that the driver recorded, and the end of what was printed."""
        key = secrets.token_hex()
        request = json.dumps({"key": key, "targets": list(map(vars, targets)), "timeout": timeout}, default=sorted)
        # The working folder leaves the import path first, so that no file of a patch stands in for the driver's.
        program = (
            "import os, sys; sys.path[0] = os.path.dirname(sys.argv[1]); "
            f"from srma_drivers.{self.driver} import main; main()"
        )
        sandbox.run(
            'run="$SRMA_DIR/suite"; mkdir -p "$run" && : > "$run/results" && tar -xf - -C "$run" && '
            f"PYTHONHASHSEED={seed} PYTHONIOENCODING=utf-8 PYTHONUNBUFFERED=1 "
            f'{self.python} -c \'{program}\' "$run/request" < /dev/null > "$run/log" 2>&1',
            stdin=_archive({**_drivers(), "request": request.encode()}),
            timeout=timeout * TIMEOUTS_PER_RUN,
        )
        answer = sandbox.run(
            f'cd "$SRMA_DIR/suite"; cat results; printf "\\0"; tail -c {LONGEST_LOG} log', limit=LONGEST_RESULTS
        )
        results, _, log = answer.text.partition("\0")
        return _read(results, key, targets), log


PYTEST = PythonRunner("run_pytest", "python -m pytest PATH/TO/test_file.py")
UNITTEST = PythonRunner("run_unittest", "python -m unittest PATH/TO/test_file.py")
SYMPY = PythonRunner("run_sympy", "python bin/test PATH/TO/test_file.py", r"(.*/)?test_[^/]*\.py")
DJANGO = PythonRunner(
    "run_django",
    "python tests/runtests.py --parallel 1 APP.MODULE (for tests/APP/MODULE.py)",
    r"tests/(?!gis_tests/|test_runner_apps/|test_sqlite\.py)(.*/)?test[^/]*\.py",
    python=f"LC_ALL=C.UTF-8 {PYTHON}",
)
SCRIPT = PythonRunner("run_script", "python SCRIPT")


def launched_by(runner: PythonRunner, prefix: str, python: str) -> PythonRunner:
    """`runner` behind a user's variables or launcher, such as `TZ=UTC poetry run `, and with their interpreter."""
    how_to_run = prefix + runner.how_to_run.replace("python", python or "python", 1)
    return replace(runner, how_to_run=how_to_run, python=prefix + (python or ("python" if prefix else runner.python)))


def _read(results: str, key: str, targets: Sequence[Target]) -> Outcomes:
    """The last record of each test. A line that is forged, or that a kill cut short, is ignored."""
    signed = (line.partition(" ") for line in results.split("\n"))
    entries = [json.loads(line) for signature, _, line in signed if signature == sign(key.encode(), line)]
    if {"honest": False} in entries:
        return {target.path: DISHONEST for target in targets}
    return {entry["test"]: Outcome(**entry["outcome"]) for entry in entries if "test" in entry}


@cache
def _drivers() -> dict[str, bytes]:
    sources = files("gating.suite.drivers").iterdir()
    return {f"srma_drivers/{source.name}": source.read_bytes() for source in sources if source.name.endswith(".py")}


def _archive(contents: dict[str, bytes]) -> bytes:
    """Sent with every run, so that nothing that one patch did to the drivers outlives it."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()
