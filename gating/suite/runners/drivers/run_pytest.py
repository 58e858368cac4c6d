"""Runs pytest, version 3 or later, with a plugin that sessions nested inside a test do not inherit."""

import importlib
import os
import sys
from typing import Any

from .failures import LONGEST_MESSAGE
from .recorder import Recorder

# Whatever the project's configuration says, every test runs, in one process and in the same order each time. These are
# set after parsing, because old versions of pytest read some arguments differently.
FORCED_OPTIONS = {
    "continue_on_collection_errors": True,
    "maxfail": 0,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "usepdb": False,
    "randomly_seed": 0,
}

FAILED_OUTSIDE_TESTS = "Every test passed, but pytest failed. See the project's hooks, such as those in conftest.py."


def main() -> None:
    recorder = Recorder()
    if not recorder.is_whole_suite and not recorder.paths:
        return
    pytest = importlib.import_module("pytest")
    pytest.hookimpl(hookwrapper=True, tryfirst=True)(Plugin.pytest_runtest_makereport)
    pytest.hookimpl(hookwrapper=True)(Plugin.pytest_cmdline_main)
    pytest.hookimpl(tryfirst=True)(Plugin.pytest_collection_finish)
    pytest.hookimpl(tryfirst=True)(Plugin.pytest_runtest_setup)
    ignored = ["-Wignore:" + message for message in recorder.request["ignored_warnings"]]
    sys.argv = ["pytest", "-q", "--tb=native"] + ignored + recorder.arguments
    plugin, status = Plugin(recorder, pytest), None
    try:
        status = pytest.main(sys.argv[1:], plugins=[plugin])
    finally:
        if status != 0 and recorder.is_whole_suite and plugin.all_passed:
            recorder.record("all tests", "failed", error="ErrorOutsideTests", message=FAILED_OUTSIDE_TESTS)
        recorder.finish()


class Plugin:
    def __init__(self, recorder: Recorder, pytest: Any) -> None:
        self._recorder, self._pytest = recorder, pytest
        self._names = {}  # type: dict[int, str]
        self._is_running = self._has_failed = False
        self._session = None  # type: Any

    @property
    def all_passed(self) -> bool:
        return bool(self._names) and not (self._session.testsfailed or self._recorder.is_out_of_time)

    def pytest_cmdline_main(self, config: Any) -> Any:
        vars(config.option).update(FORCED_OPTIONS)
        if not self._recorder.is_whole_suite:
            config.args[:] = [os.path.join(self._recorder.root, path) for path in self._recorder.paths]
            config.option.keyword = ""
        yield

    def pytest_collectstart(self) -> None:
        self._recorder.allow_loading()

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if getattr(report, "when", "collect") == "collect":
            error = call.excinfo.value.__cause__ or call.excinfo.value
            self._recorder.fail(self._path(node), (type(error), error, error.__traceback__), "load")

    def pytest_collection_finish(self, session: Any) -> None:
        self._session = session
        # A doctest, or a linter's plugin, makes a test of a source file. That does not make the file a test module.
        modules = {self._path(item) for item in session.items if isinstance(item, self._pytest.Function)}
        tests = [(self._name(item), item) for item in session.items]
        chosen = self._recorder.choose(tests, modules=sorted(modules), patterns=session.config.getini("python_files"))
        self._names = {id(item): name for name, item in chosen}
        session.items[:] = [item for _, item in chosen]

    def pytest_runtest_setup(self, item: Any) -> None:
        self._is_running, self._has_failed = self._recorder.has_time_for(self._names[id(item)]), False
        if not self._is_running:
            self._pytest.skip("beyond the budget of existing tests")
        self._recorder.start(self._names[id(item)])

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = (yield).get_result()
        name = self._names.get(id(item))
        if name is None:
            return
        if not self._has_failed and (self._is_running or self._recorder.has_time_for(name)):
            self._record(name, call, report)
        if report.when == "teardown":
            if self._is_running:
                self._recorder.stop(name)
            self._is_running = self._has_failed = False
            if self._recorder.is_out_of_time:
                item.session.shouldstop = "the budget of existing tests is spent"

    def _record(self, name: str, call: Any, report: Any) -> None:
        self._has_failed = report.failed
        if report.failed and call.excinfo:
            error = (call.excinfo.type, call.excinfo.value, call.excinfo.tb)
            self._recorder.fail(name, error, "call" if report.when == "call" else "setup")
        elif report.failed:
            self._recorder.record(name, "failed", message=str(report.longrepr)[:LONGEST_MESSAGE])
        elif report.skipped or (report.when == "call" and hasattr(report, "wasxfail")):
            self._recorder.record(name, "skipped")
        elif report.when == "call":
            self._recorder.record(name, "passed")

    def _path(self, node: Any) -> str:
        return os.path.relpath(str(getattr(node, "path", None) or node.fspath), self._recorder.root)

    def _name(self, item: Any) -> str:
        return self._path(item) + "::" + (str(item.nodeid).partition("::")[2].replace("::()", "") or str(item.name))
