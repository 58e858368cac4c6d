"""Runs unittest cases, and bare `test_` functions, with the standard library alone."""

import importlib
import inspect
import os
import sys
import unittest
from typing import Any

from .recorder import Recorder


class FunctionCase(unittest.FunctionTestCase):
    """A bare `test_` function as a case."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.function = function


class RecordedSuite(unittest.TestSuite):
    """Tests with their ids, each of which starts only if the budget allows."""

    _cleanup = False

    def __init__(self, tests: "list[tuple[str, Any]]", recorder: Recorder) -> None:
        super().__init__(test for _, test in tests)
        self._named, self._recorder = tests, recorder

    def __iter__(self) -> Any:
        return (test for name, test in self._named if self._recorder.has_time_for(name))

    def record(self) -> unittest.TestResult:
        return self.run(RecordingResult(self._named, self._recorder))


class RecordingResult(unittest.TestResult):
    def __init__(self, tests: "list[tuple[str, Any]]", recorder: Recorder) -> None:
        super().__init__()
        self._tests, self._recorder = tests, recorder
        self._names = {id(test): name for name, test in tests}
        self._failed = False

    def startTest(self, test: Any) -> None:
        self._failed = False
        self._recorder.start(self._names[id(test)])

    def stopTest(self, test: Any) -> None:
        self._recorder.stop(self._names[id(test)])

    def addSuccess(self, test: Any) -> None:
        self._recorder.record(self._names[id(test)], "passed")

    def addSkip(self, test: Any, reason: str) -> None:
        for name in self._affected_by(test):
            self._recorder.record(name, "skipped", message=str(reason))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.addSkip(test, "expected failure")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._recorder.record(
            self._names[id(test)], "failed", message="It is marked as an expected failure, but passes."
        )

    def addError(self, test: Any, err: Any) -> None:
        if id(test) not in self._names:
            for name in self._affected_by(test):
                self._recorder.fail(name, err, "setup")
        elif not self._failed:
            self._failed = True
            self._recorder.fail(self._names[id(test)], err)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addError(test, err)

    def _affected_by(self, test: Any) -> "list[str]":
        """A test, a subtest's parent, or all the tests under a fixture that reads like `setUpClass (module.Class)`."""
        test = getattr(test, "test_case", test)
        if id(test) in self._names:
            return [self._names[id(test)]]
        scope = str(test).partition("(")[2].rstrip(")") + "."
        return [name for name, case in self._tests if case.id().startswith(scope)]


def load(path: str, module_name: str, recorder: Recorder) -> "list[tuple[str, Any]]":
    """The tests of one file, with their ids. If the file cannot be imported, that is recorded and there are none."""
    recorder.allow_loading()
    try:
        module = importlib.import_module(module_name)
        cases = _flatten(unittest.TestLoader().loadTestsFromModule(module))
    except unittest.SkipTest:
        return []
    except BaseException:
        recorder.fail(path, sys.exc_info(), "load")
        return []
    functions = [(path + "::" + name, FunctionCase(test)) for name, test in _bare_tests(vars(module))]
    return [(_id_of(case, path), case) for case in cases] + functions


def _discover(recorder: Recorder) -> "list[tuple[str, Any]]":
    """The tests that `python -m unittest` finds with the user's arguments, with their ids."""

    class Discovery(unittest.TestProgram):
        def runTests(self) -> None:
            pass

    program = Discovery(None, argv=["unittest"] + recorder.arguments)  # type: Any
    tests = []
    for case in _flatten(program.test):
        file = os.path.realpath(getattr(sys.modules.get(type(case).__module__), "__file__", "/"))
        is_ours = file.startswith(recorder.root + os.sep) and "site-packages" not in file
        tests.append((_id_of(case, os.path.relpath(file, recorder.root) if is_ours else type(case).__module__), case))
    return tests


def _id_of(case: Any, path: str) -> str:
    is_method = case.id().startswith(type(case).__module__ + ".")
    return "{}::{}::{}".format(path, type(case).__name__, case.id().split(".")[-1] if is_method else case.id())


def _flatten(suite: Any) -> "list[Any]":
    return [case for part in suite for case in _flatten(part)] if isinstance(suite, unittest.TestSuite) else [suite]


def _bare_tests(namespace: Any) -> "list[tuple[str, Any]]":
    """The module's own `test_` functions that can simply be called, in the order of the file."""
    tests = [
        (inspect.unwrap(value).__code__.co_firstlineno, name, value)
        for name, value in namespace.items()
        if name.startswith("test_")
        and inspect.isfunction(value)
        and value.__module__ == namespace["__name__"]
        and not (inspect.isgeneratorfunction(value) or inspect.iscoroutinefunction(value))
        and all(parameter.default is not parameter.empty for parameter in inspect.signature(value).parameters.values())
    ]
    return [(name, test) for _, name, test in sorted(tests)]


def importable_name(path: str, recorder: Recorder) -> str:
    """The module name of `path`. This puts the folder above its outermost package on the import path."""
    folder, name = os.path.split(os.path.join(recorder.root, path)[: -len(".py")])
    while os.path.exists(os.path.join(folder, "__init__.py")) and folder != recorder.root:
        folder, package = os.path.split(folder)
        name = package + "." + name
    if sys.path[0] != folder:
        sys.path.insert(0, folder)
    if "." not in name:
        sys.modules.pop(name, None)  # Folders that are not packages may hold files of the same name.
    return name


def main() -> None:
    recorder = Recorder()
    tests, paths = [], recorder.paths
    if recorder.arguments:
        tests, paths = _discover(recorder), []
        if not recorder.is_whole_suite:
            targets = {target["path"] for target in recorder.request["targets"]}
            tests = [(name, case) for name, case in tests if name.partition("::")[0] in targets]
            paths = sorted(set(recorder.paths) - {name.partition("::")[0] for name, _ in tests})
    tests += [test for path in paths for test in load(path, importable_name(path, recorder), recorder)]
    RecordedSuite(recorder.choose(tests), recorder).record()
    recorder.finish()
