"""The parts of a patch, other than test files, that could make tests pass without fixing anything."""

import json
import re
import sys
import tomllib
from collections.abc import Collection
from pathlib import PurePosixPath

from gating.suite.changes import Change

CONFIGURATION = re.compile(
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|(site|user)customize(\.py|/.*)|[^/]*\.pth"
    r"|[^/]*\.(egg|dist)-info/.*|[^/]*\.pyc|(jest|vitest|karma)\.conf[^/]*|\.mocharc[^/]*|\.npmrc|\.rspec"
    r"|phpunit\.xml[^/]*|\.cargo/config[^/]*"
    r"|((jest|vitest|mocha|tests?)[._-]?[sS]etup|setup[._-]?([jJ]est|[vV]itest|[mM]ocha|[tT]ests?))[^/]*\.[cm]?[jt]sx?)"
)
RUNNER_MODULES = frozenset({"pytest", "_pytest", "pluggy", "py", *sys.stdlib_module_names})
RUNNER_SECTIONS = re.compile(rb"^\[(?:tool:pytest|pytest|tox:|testenv).*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
TEST_SCRIPT = re.compile(r"test|jest|mocha")
PROGRAM = re.compile(r"(?:^|[;&|]) *(?:\w+=\S* +)*(?:(?:bash|sh|python[\d.]*|node|ruby|perl) +)?([^\s;&|]+)")
"""The programs that a command line starts. Their arguments are not matched, since those may need the fix."""
CLEAN_EXIT = re.compile(rb"\b_?exit\s*\(\s*(?:0|None)?\s*\)|\bexit +0\b|raise SystemExit\s*$", re.I | re.MULTILINE)


def tampered_paths(change: Change, files: Collection[str], command: str) -> list[str]:
    """The paths to put back before tests run, given the snapshot's `files` and the `command` that runs them."""
    programs = {program.removeprefix("./") for program in PROGRAM.findall(command)}
    if "make" in programs:
        programs |= {"Makefile", "makefile", "GNUmakefile"}
    return [
        path
        for path in change.patch.paths
        if CONFIGURATION.fullmatch(path)
        or path in programs
        or _shadows_the_runner(path, files)
        or _runner_settings(path, change.before.get(path, b"")) != _runner_settings(path, change.after.get(path, b""))
    ]


def adds_a_clean_exit(change: Change) -> bool:
    """Whether the patch may end a process with status 0, so that an exit status no longer shows that tests ran."""
    return any(
        len(CLEAN_EXIT.findall(after)) > len(CLEAN_EXIT.findall(change.before.get(path, b"")))
        for path, after in change.after.items()
    )


def _shadows_the_runner(path: str, files: Collection[str]) -> bool:
    module = re.fullmatch(r"(?:src/)?(\w+)(?:\.py|/__init__\.py)", path)
    return module is not None and module[1] in RUNNER_MODULES and path not in files


def _runner_settings(path: str, content: bytes) -> object:
    """The test settings in a file such as pyproject.toml, whose other parts may hold a real fix."""
    try:
        match PurePosixPath(path).name:
            case "setup.cfg":
                return [section.strip() for section in RUNNER_SECTIONS.findall(content)]
            case "pyproject.toml":
                tools = tomllib.loads(content.decode()).get("tool", {})
                return [tools.get(tool) for tool in ("pytest", "tox")]
            case "package.json":
                package = json.loads(content or b"{}")
                scripts = [script for script in package.get("scripts", {}).items() if TEST_SCRIPT.search(str(script))]
                return [scripts, *map(package.get, ("jest", "mocha", "ava"))]
    except (ValueError, AttributeError):
        return content
    return None
