"""Which runner a repository needs."""

import re
from collections.abc import Collection

from gating.suite.runners.command import CommandRunner
from gating.suite.runners.protocol import Runner
from gating.suite.runners.python import DJANGO, PYTEST, PYTHON, SYMPY, UNITTEST, launched_by
from gating.workspace.sandbox import Sandbox

TOX = CommandRunner("tox -e py -- --junitxml={junit} {file}")
PYTHON_COMMAND = re.compile(
    r"(?P<prefix>(?:\w+=\S* +)*(?:(?:uv|poetry|pdm|hatch|pipenv) run +)?)"
    r"(?:(?P<python>\S*python[\d.]*) +)?(?:-m +)?"
    r"(?P<tool>pytest|py\.test|unittest|tox|\S*runtests\.py|\S*bin/test)(?: [^;&|{\n]*)?"
)
OTHER_LANGUAGES = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "package.json": "npm test",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
}


def detect_runner(sandbox: Sandbox, files: Collection[str], command: str | None) -> Runner:
    """The runner for a repository of `files`. A `command` that merely starts a known one gets per-test results."""
    known = PYTHON_COMMAND.fullmatch(command.strip()) if command else None
    if command and not known:
        return CommandRunner(command)
    if "tests/runtests.py" in files and "django/__init__.py" in files:
        return DJANGO
    if "bin/test" in files and "sympy/__init__.py" in files:
        return SYMPY
    if known and known["tool"] in ("pytest", "py.test", "unittest"):
        return launched_by(UNITTEST if known["tool"] == "unittest" else PYTEST, known["prefix"], known["python"] or "")
    if command and known and known["tool"] != "tox":
        return CommandRunner(command)
    return _by_layout(sandbox, files)


def _by_layout(sandbox: Sandbox, files: Collection[str]) -> Runner:
    if not any(map(PYTEST.collects, files)):
        for marker, command in OTHER_LANGUAGES.items():
            if marker in files:
                return CommandRunner(command)
    # Where pytest is installed, as under `tox --current-env`, tox would only add seconds to every run.
    if sandbox.run(f"{PYTHON} -c 'import pytest'").status == 0:
        return PYTEST
    if "tox.ini" in files and sandbox.run("grep -q 'pytest.*posargs' tox.ini && command -v tox").status == 0:
        return TOX
    if "manage.py" in files:
        return CommandRunner("python manage.py test")
    return UNITTEST
