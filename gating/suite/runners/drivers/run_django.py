"""Runs Django's own tests through its `tests/runtests.py`, which sets up their apps and databases."""

import gc
import importlib
import os
import runpy
import sys
from typing import Any

from .recorder import Recorder
from .run_unittest import RecordedSuite, importable_name, load

SETTINGS = "test_sqlite"


def main() -> None:
    gc.set_threshold(100000)  # Later versions of runtests.py do the same, to spend less time collecting.
    recorder = Recorder()
    sys.path.insert(0, os.path.abspath("tests"))
    paths = [path for path in recorder.paths if not recorder.is_whole_suite or _is_discovered(path)]
    labels = [_label(path, recorder) for path in paths]
    if not labels:
        return
    settings = importlib.import_module(SETTINGS)
    vars(settings).update(TEST_RUNNER=SETTINGS + ".Runner", Runner=_runner_class(recorder, paths, labels))
    sys.argv = ["tests/runtests.py", "--settings", SETTINGS, "--parallel", "1", "--noinput"] + labels
    try:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except SystemExit:
        pass
    recorder.finish()


def _is_discovered(path: str) -> bool:
    """Django finds tests only in packages. Other folders hold sample projects."""
    folders = path.split("/")[1:-1]
    return all(
        os.path.exists("/".join(["tests"] + folders[: end + 1] + ["__init__.py"])) for end in range(len(folders))
    )


def _label(path: str, recorder: Recorder) -> str:
    if path.startswith("tests/"):
        return path[len("tests/") : -len(".py")].replace("/", ".")
    return importable_name(path, recorder)


def _runner_class(recorder: Recorder, paths: "list[str]", labels: "list[str]") -> type:
    """Django's runner, changed to load each file by itself, so that a file that does not import spares the rest."""
    tests = []  # type: list[tuple[str, Any]]

    def build_suite(runner: Any, *_: Any, **__: Any) -> Any:
        tests.extend(
            recorder.choose([test for path, label in zip(paths, labels) for test in load(path, label, recorder)])
        )
        kinds = runner.reorder_by + (object,)  # Tests that roll back must run before those that empty the database.
        tests.sort(key=lambda named: [isinstance(named[1], kind) for kind in kinds].index(True))
        return runner.test_suite(test for _, test in tests)

    def run_suite(*_: Any, **__: Any) -> Any:
        return RecordedSuite(tests, recorder).record()

    stock = importlib.import_module("django.test.runner").DiscoverRunner
    return type("Runner", (stock,), {"build_suite": build_suite, "run_suite": run_suite})
