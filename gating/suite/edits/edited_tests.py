"""Doctests and test functions inside Python's source files. Their originals cannot be run on the patched source."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from gating.suite.changes import Change
from gating.suite.edits.weakening import function_bodies, lost_examples
from gating.suite.outcomes import Outcome, file_of, function_of
from gating.suite.symbols import functions
from gating.workspace.workspace import Workspace

EDITED = Outcome("failed", message="The patch changes or removes this test, or a doctest example that it runs.")

_RUNS_DOCTESTS = re.compile(rb"\b(testmod|testfile|run_docstring_examples|DocTestFinder)\(")


def edited_tests(source: Change, tests: Sequence[str], workspace: Workspace) -> Iterator[str]:
    """Those of `tests` that `source` edits, although it changes no test file."""
    for path, before in source.before.items():
        after, own = source.after.get(path, b""), [test for test in tests if file_of(test) == path]
        if own and path.endswith(".py"):
            old, new = functions(before), functions(after)
            yield from (test for test in own if old.get(function_of(test)) not in (None, new.get(function_of(test))))
        for name in lost_examples(before, after) if b">>>" in before else ():
            named = [test for test in own if test.endswith(f".{name}")] if name else own[:1]
            yield from named or _running_doctests_of(PurePosixPath(path), name, tests, workspace)


def _running_doctests_of(path: PurePosixPath, name: str, tests: Sequence[str], workspace: Workspace) -> Iterator[str]:
    """The cases that unittest makes of the doctest `name`, and the test functions that run the file's doctests."""
    module = path.parent.name if path.name == "__init__.py" else path.stem
    case = ".".join(filter(None, [module, name])) if path.suffix == ".py" else path.name.replace(".", "_")
    yield from (test for test in tests if re.search(rf"::Doc(Test|File)Case::(.*\.)?{re.escape(case)}$", test))
    files = set(workspace.search("doctest", "*.py")).intersection(workspace.search(module, "*.py"))
    for file, content in workspace.contents(files).items():
        runners = [function for function, body in function_bodies(content).items() if _RUNS_DOCTESTS.search(body)]
        yield from (test for test in tests if file_of(test) == file and function_of(test) in runners)
