"""Turns an exception into the few facts that vetting and diagnostics need."""

import ast
import linecache
import os
import traceback
from typing import Any

LONGEST_MESSAGE = 1500
MOST_FRAMES = 6
SIDE_EFFECTS = ("pop", "next", "read", "readline", "send", "wait", "join")


def describe(error: Any, root: str, path: str) -> "dict[str, Any]":
    """The fields of an Outcome for `error`, a triple from `sys.exc_info`, in the test file at `path`."""
    kind, value, trace = error
    test_file = os.path.realpath(os.path.join(root, path))
    frames = [(frame, line) for frame, line in traceback.walk_tb(trace) if not _is_runner_frame(frame)]
    own = [(frame, line) for frame, line in frames if _file_of(frame, root) == test_file]
    frames = frames[frames.index(own[0]) :] if own else frames
    message = _text(str, value)
    if kind is AssertionError and not message and frames:
        message = _compared_values(*frames[-1])
    shown = frames if len(frames) <= MOST_FRAMES else frames[:1] + frames[1 - MOST_FRAMES :]
    return {
        "error": kind.__name__,
        "message": message[:LONGEST_MESSAGE],
        "trace": "".join(_show(frame, line, root) for frame, line in shown),
        "line": own[0][1] if own else 0,
        "own": bool(own) and own[-1] == frames[-1],
    }


def _is_runner_frame(frame: Any) -> bool:
    module = str(frame.f_globals.get("__name__")).split(".")[0]
    is_runner = module in ("pluggy", "importlib", "runpy", __name__.split(".")[0])
    return is_runner or "__unittest" in frame.f_globals or "__tracebackhide__" in frame.f_locals


def _file_of(frame: Any, root: str) -> str:
    return str(os.path.realpath(os.path.join(root, frame.f_code.co_filename)))


def _show(frame: Any, line: int, root: str) -> str:
    file = _file_of(frame, root)
    name = os.path.relpath(file, root) if file.startswith(root + os.sep) else os.path.basename(file)
    source = linecache.getline(file, line).strip()[:200]
    return "  {}:{} in {}\n    {}\n".format(name, line, frame.f_code.co_name, source)


def _compared_values(frame: Any, line: int) -> str:
    """A bare `assert a == b` says nothing, so evaluate its two sides again."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
        asserts = [node for node in ast.walk(tree) if isinstance(node, ast.Assert) and node.lineno <= line]
        test = max(asserts, key=lambda node: node.lineno).test
        if not isinstance(test, ast.Compare) or any(map(_has_side_effect, ast.walk(test))):
            return ""
        scope = dict(frame.f_globals, **frame.f_locals)
        sides = [compile(ast.Expression(side), "<assert>", "eval") for side in (test.left, test.comparators[0])]
        return "left: {}\nright: {}".format(*(_text(repr, eval(side, scope)) for side in sides))
    except Exception:
        return ""


def _has_side_effect(node: ast.AST) -> bool:
    return getattr(node, "attr", getattr(node, "id", None)) in SIDE_EFFECTS


def _text(show: Any, value: Any) -> str:
    try:
        return str(show(value))[:LONGEST_MESSAGE]
    except Exception:
        return "<unprintable>"
