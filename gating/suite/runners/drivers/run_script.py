"""Runs one Python script, which passes if it reaches its end or itself exits with status 0."""

import os
import runpy
import sys
import traceback
from typing import Any

from .recorder import Recorder


def main() -> None:
    recorder = Recorder()
    (script,) = sys.argv = recorder.paths
    recorder.start(script)
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            recorder.record(script, "failed", message="It exited with {!r}.".format(stop.code))
        elif _raised_by_the_repository(stop, os.path.join(recorder.root, script), recorder.root):
            recorder.record(script, "failed", message="Code in the repository ended the script. Catch its SystemExit.")
        else:
            recorder.record(script, "passed")
    except BaseException:
        recorder.fail(script, sys.exc_info())
    else:
        recorder.record(script, "passed")
    recorder.finish()


def _raised_by_the_repository(stop: Any, script: str, root: str) -> bool:
    files = [os.path.abspath(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(stop.__traceback__)]
    ours = [file for file in files if file.startswith(root + os.sep) and "site-packages" not in file]
    return any(file != script and os.path.isfile(file) for file in ours)  # "<frozen runpy>" looks like a relative path.
