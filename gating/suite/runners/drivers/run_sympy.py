"""Runs sympy's tests by the rules of its `bin/test`, whose own output has bare names that collide across files."""

import importlib
import os
import random
import sys
import warnings
from typing import Any

from .recorder import Recorder
from .run_unittest import FunctionCase, RecordedSuite, importable_name, load

NOT_FAILURES = ("Skipped", "XFail", "XPass", "SkipTest")


def main() -> None:
    recorder = Recorder()
    clear_cache = importlib.import_module("sympy.core.cache").clear_cache
    deprecation = importlib.import_module("sympy.utilities.exceptions").SymPyDeprecationWarning
    warnings.simplefilter("error", deprecation)
    tests = []
    for path in recorder.paths:
        name = importable_name(path, recorder)
        own = load(path, name, recorder)
        tests += [] if getattr(sys.modules.get(name), "disabled", False) else own
    current_path = None
    for name, case in recorder.choose(tests):
        if name.partition("::")[0] != current_path:
            current_path = name.partition("::")[0]
            clear_cache()
        if not isinstance(case, FunctionCase):
            RecordedSuite([(name, case)], recorder).record()
        elif getattr(case.function, "_slow", False):
            recorder.record(name, "skipped", message="slow")
        elif recorder.has_time_for(name):
            _run(name, case.function, recorder)
    recorder.finish()


def _run(name: str, test: Any, recorder: Recorder) -> None:
    random.seed(os.environ["PYTHONHASHSEED"])
    recorder.start(name)
    try:
        test()
    except BaseException as error:
        if type(error).__name__ in NOT_FAILURES:
            recorder.record(name, "skipped", message=type(error).__name__)
        else:
            recorder.fail(name, sys.exc_info())
    else:
        recorder.record(name, "passed")
    recorder.stop(name)
