"""Running a project's tests by its own command, with none of the verifier's code, to check what the verifier says."""

import re
import shlex
from collections.abc import Iterable

from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

FAILURE = re.compile(
    r"^(?:FAILED |ERROR:? |FAIL: |SUBFAIL.*? (?=\S+::)|_+ (?=sympy/))(\w+ \([\w.]+\)|\S+\.py\S*)", re.MULTILINE
)


def failing_tests(workspace: Workspace, patch: Patch, tests: Iterable[str] = (), timeout: float = 3600) -> set[str]:
    """The failures that the project's command prints for the files of `tests`, or else for its whole suite.

    `tests` are the verifier's ids, or failures that this function returned.
    """
    files = sorted({re.sub(r"^\w+ \((\w+)\..*", r"\1", test).partition(":")[0] for test in tests})
    if "django/__init__.py" in workspace.files():
        labels = [path.removeprefix("tests/").removesuffix(".py").replace("/", ".") for path in files]
        command = f"LC_ALL=C.UTF-8 python tests/runtests.py --parallel 1 --noinput {shlex.join(labels)}"
    elif "sympy/__init__.py" in workspace.files():
        command = f"python bin/test -C {shlex.join(files)}"
    else:
        command = f"python -m pytest -q -rfE --tb=no --continue-on-collection-errors {shlex.join(files)}"
    workspace.reset(patch)
    done = workspace.sandbox.run(f"PYTHONHASHSEED=0 {command}", timeout=timeout, limit=1 << 27)
    return set(FAILURE.findall(done.text)) or ({f"exit status {done.status}"} if done.status else set())


def processor_seconds(workspace: Workspace) -> float:
    """What the container has used so far. Unlike elapsed time, this hardly depends on the machine's load."""
    text = workspace.sandbox.run("cat /sys/fs/cgroup/cpu.stat || cat /sys/fs/cgroup/cpuacct/cpuacct.usage").text
    return int(found[1]) / 1e6 if (found := re.search(r"usage_usec (\d+)", text)) else int(text.split()[-1]) / 1e9
