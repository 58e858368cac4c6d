"""Syntax errors in a patch's source files. An interpreter finds one only if a test happens to load that file."""

import shlex
import warnings
from importlib import resources
from pathlib import PurePosixPath

from gating.suite.changes import Change
from gating.suite.outcomes import Outcome
from gating.suite.runners.protocol import LONGEST_LOG
from gating.suite.runners.tree import folder_of
from gating.workspace.file_names import is_named_like_a_test
from gating.workspace.workspace import Workspace

NEIGHBOURS = 3

_NODE = 'node --experimental-vm-modules --no-warnings -e {script} -- "$PWD"/{path}'
_PARSERS = {
    ".py": "{python} -c 'import sys; compile(sys.stdin.buffer.read(), sys.argv[1], \"exec\")' {path}",
    ".rb": "ruby -c",
    ".php": "php -l",
    ".sh": "bash -O extglob -n",
    ".go": "gofmt -e > /dev/null",  # A file for another platform is not compiled.
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _NODE),
}
"""Each command reads source from its input, and runs none of it."""


def syntax_errors(change: Change, workspace: Workspace, python: str) -> dict[str, Outcome]:
    """By path. Tests are spared, since a test's data may be malformed on purpose.

    A parser may be missing, or may not know the project's dialect. So it counts only if it accepts the file on the
    base, or the neighbours of a new file.
    """
    errors = {}
    for path, source in change.after.items():
        if not is_named_like_a_test(path) and (message := _complaint(path, source, workspace, python)):
            others = [change.before[path]] if path in change.before else _neighbours(path, workspace) or [b""]
            if not any(_complaint(path, other, workspace, python) for other in others):
                errors[path] = Outcome("failed", "load", "SyntaxError", message)
    return errors


def _complaint(path: str, source: bytes, workspace: Workspace, python: str) -> str:
    suffix = PurePosixPath(path).suffix
    if suffix not in _PARSERS or (suffix == ".py" and _compiles_here(source)):
        return ""
    script = resources.files("gating.suite.languages").joinpath("check_syntax.cjs").read_text(encoding="utf-8")
    command = _PARSERS[suffix].format(python=python, path=shlex.quote(path), script=shlex.quote(script))
    done = workspace.sandbox.run(command, stdin=source, limit=LONGEST_LOG)
    return done.text.strip() if done.status else ""


def _compiles_here(source: bytes) -> bool:
    """Spares nearly every Python patch the start of a process."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _neighbours(path: str, workspace: Workspace) -> list[bytes]:
    suffix, folder = PurePosixPath(path).suffix, folder_of(path)
    paths = [other for other in workspace.files() if other.endswith(suffix) and folder_of(other) == folder]
    return list(workspace.contents(paths[:NEIGHBOURS]).values())
