"""The runners that work through a driver: pytest, unittest, Django's and sympy's, and single scripts."""

import base64
import io
import json
import re
import secrets
import tarfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from importlib import resources
from typing import Any

from gating.common.progress import DONE
from gating.suite.outcomes import Outcome, RunnerReport, RunRequest, Trace, file_of
from gating.suite.runners import shards
from gating.suite.runners.drivers.recorder import sign
from gating.suite.runners.protocol import LONGEST_LOG, LONGEST_RESULTS, PYTHON
from gating.workspace.sandbox import Sandbox

TEST_MODULE = r"(.*/)?(tests?|test_[^/]*|[^/]*_tests?|unittest_[^/]*)\.py"
DISARMED = "With this patch a false assertion no longer fails, so no result counts."
_COUNT_PROGRESS = (
    f"""while sleep 1 && kill -0 $$; do echo "{DONE} $(cat "$run"/*/results | grep -c '{{"timed"')"; done &"""
)
_EACH_FREE_PART = """for part in "$run"/*; do
    if (set -o noclobber; : > "$part/log") 2> /dev/null; then {{ ({command}
    ); }} < /dev/null > "$part/log" 2>&1; fi
done"""
_COLLECT = f"""
exec 2> /dev/null
for part in "$SRMA_DIR"/suite/*; do
    tr -d '\\0' < "$part/results"; printf '\\0'; tail -c {LONGEST_LOG} "$part/log" | tr -d '\\0'; printf '\\0'
done
"""


@dataclass(frozen=True)
class PythonRunner:
    """Runs `driver`, a module of `drivers`, with `python` and the user's `arguments`, after the shell code `prelude`.

    A driver that has no discovery of its own takes the files whose paths match `pattern` as the whole suite.
    `imports_from_folder` puts the working folder on the import path, as `python -m pytest` does and `pytest` does not.
    """

    driver: str
    how_to_run: str
    pattern: str = TEST_MODULE
    python: str = PYTHON
    prelude: str = ""
    arguments: str = ""
    imports_from_folder: bool = True
    is_large: bool = False
    runs_files = True

    def run(self, sandbox: Sandbox, request: RunRequest, files: Collection[str]) -> RunnerReport:
        key, processes = secrets.token_hex(), self._processes(sandbox, request)
        contents = {
            f"{number:03}/{name}": content
            for number, part in enumerate(shards.divide(request, processes))
            for name, content in {**_drivers(), "request": self._request_file(part, files, key), "results": b""}.items()
        }
        sandbox.run(
            'run="$SRMA_DIR/suite" root=$PWD; rm -rf "$run"; mkdir "$run" && tar -xf - -C "$run" || exit\n'
            f"{_COUNT_PROGRESS}\n"
            f"export PYTHONHASHSEED={request.seed} PYTHONIOENCODING=utf-8 PYTHONUNBUFFERED=1\n"
            # A pipeline runs its commands side by side. Background jobs would too, but they ignore SIGINT.
            + " | ".join([self._run_parts()] * processes),
            stdin=_archive(contents),
            timeout=request.deadline,
        )
        answer = sandbox.run(_COLLECT, limit=LONGEST_RESULTS).text.split("\0")
        reports = [_read_report(results, key, log) for results, log in zip(answer[::2], answer[1::2], strict=False)]
        is_disarmed = any(report.log == DISARMED for report in reports)
        return RunnerReport(log=DISARMED) if is_disarmed else reduce(shards.join, reports or [RunnerReport()])

    def _processes(self, sandbox: Sandbox, request: RunRequest) -> int:
        """Only the large suites are known to be safe to run in several processes at once."""
        if not self.is_large or (useful := shards.useful_processes(request)) == 1:
            return 1
        return min(useful, int(sandbox.run("nproc 2> /dev/null || echo 1").text))

    def _request_file(self, request: RunRequest, files: Collection[str], key: str) -> bytes:
        if request.targets is None:
            paths, targets = sorted(filter(re.compile(self.pattern).fullmatch, files)), None
        else:
            paths, targets = [target.path for target in request.targets], list(map(vars, request.targets))
        details = {"key": key, "paths": paths, "targets": targets, "imports_from_folder": self.imports_from_folder}
        return json.dumps(vars(request) | details, default=sorted).encode()

    def _run_parts(self) -> str:
        """A loop that runs each part which no other such loop has taken. A part is taken by making its log."""
        # Take the working folder off the import path first, so that no file of a patch shadows a driver's.
        program = (
            "import os, sys; sys.path[0] = os.path.dirname(sys.argv[1]); "
            f"from srma_drivers.{self.driver} import main; main()"
        )
        command = f'{self.prelude}{self.python} -c \'{program}\' "$part/request" "$root" {self.arguments}'
        return _EACH_FREE_PART.format(command=command)


PYTEST = PythonRunner("run_pytest", "python -m pytest PATH/TO/test_file.py")
UNITTEST = PythonRunner(
    "run_unittest", "python -m unittest PATH/TO/test_file.py", rf"(.*/)?test[^/]*\.py|{TEST_MODULE}"
)
SYMPY = PythonRunner("run_sympy", "python bin/test PATH/TO/test_file.py", r"sympy/(.*/)?test_[^/]*\.py", is_large=True)
DJANGO = PythonRunner(
    "run_django",
    "python tests/runtests.py --parallel 1 APP.MODULE (for tests/APP/MODULE.py)",
    r"tests/(?!gis_tests/|test_runner_apps/|import_error_package/|test_sqlite\.py)(.*/)?(test[^/]*|tests/__init__)\.py",
    python=f"LC_ALL=C.UTF-8 {PYTHON}",
    is_large=True,
)
SCRIPT = PythonRunner("run_script", "python SCRIPT")


def _read_report(results: str, key: str, log: str) -> RunnerReport:
    """The last record of each test counts. A line that is forged, or that a kill cut short, is ignored."""
    signed = (line.partition(" ") for line in results.split("\n") if line)
    entries = [json.loads(line) for signature, _, line in signed if signature == sign(key.encode(), line)]
    if {"assertions_work": False} in entries:
        return RunnerReport(log=DISARMED)
    listing = next((entry for entry in entries if "collected" in entry), {"collected": ()})
    records = {entry["test"]: entry["outcome"] for entry in entries if "test" in entry}
    unexecuted = next((entry["unexecuted"] for entry in entries if "unexecuted" in entry), None)
    return RunnerReport(
        outcomes={test: Outcome(**outcome) for test, outcome in records.items()},
        collected=tuple(listing["collected"]),
        seconds={entry["timed"]: entry["seconds"] for entry in entries if "timed" in entry},
        log=log,
        modules=frozenset(listing.get("modules", map(file_of, listing["collected"]))),
        patterns=tuple(listing.get("patterns", ())),
        trace=_read_trace([entry for entry in entries if "traced" in entry]),
        unexecuted=unexecuted and {path: set(numbers) for path, numbers in unexecuted.items()},
    )


def _read_trace(entries: Sequence[Any]) -> Trace:
    executed = {
        e["traced"]: int.from_bytes(zlib.decompress(base64.b64decode(e["executed"])), "little") for e in entries
    }
    functions = [(path, line) for entry in entries for path, line in entry["functions"]]
    return Trace(functions, executed, while_loading=executed.pop(None, 0))


@cache
def _drivers() -> dict[str, bytes]:
    sources = resources.files("gating.suite.runners.drivers").iterdir()
    return {f"srma_drivers/{source.name}": source.read_bytes() for source in sources if source.name.endswith(".py")}


def _archive(contents: dict[str, bytes]) -> bytes:
    """The drivers are sent again with every run, in case a patch's code has changed them."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()
