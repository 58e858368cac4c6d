"""The projects in a repository: each is a folder with tests in one language. The chosen runner may run only one."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from gating.suite.languages import LANGUAGES
from gating.suite.languages.protocol import Signs
from gating.suite.runners.choose import PYTHON_PROJECT_FILES, runner_for
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.framework import FrameworkRunner
from gating.suite.runners.protocol import Runner
from gating.suite.runners.python import PYTEST, TEST_MODULE, UNITTEST
from gating.suite.runners.tree import SandboxTree, Tree, is_in, is_the_projects_own, join, named
from gating.workspace.file_names import folders_of, is_named_like_a_test
from gating.workspace.workspace import Workspace

PYTHON = Signs("Python", sources=r"py", programs=r"python[\d.]*|pytest|py\.test|tox|nox")


@dataclass(frozen=True)
class Project:
    """`runners` are the ways to run `test_files`, the likeliest first. Paths are from the repository's root."""

    language: Signs
    folder: str
    test_files: frozenset[str]
    runners: tuple[Runner, ...]

    def has_source(self, path: str) -> bool:
        return is_in(path, self.folder) and self.language.is_source(path)


class OtherProjects:
    """Finds the projects on the base, except the one that the runner `main` is for."""

    def __init__(self, workspace: Workspace, main: Runner) -> None:
        self._workspace, self._main = workspace, main
        place = re.match(r"cd (?!PACKAGE )('[^']*'|[^\s&]+)", main.how_to_run)
        self._folder = join(place[1].strip("'")) if place else "."
        self._command = main.how_to_run[place.end() if place else 0 :]
        self._in = cache(lambda folder: list(self._find(folder)))

    def around(self, paths: Sequence[str]) -> list[Project]:
        """Those whose folders hold one of `paths`, the outermost first."""
        folders = {folder for path in paths for folder in (".", *folders_of(path))}
        own = (folder for folder in folders if is_the_projects_own(f"{folder}/") and not _is_among_tests(folder))
        return [project for folder in sorted(own, key=lambda each: (each != ".", each)) for project in self._in(folder)]

    def _find(self, folder: str) -> Iterator[Project]:
        tree = _BaseTree(self._workspace, folder)
        detected = {language.SIGNS: language.detect(tree, None) for language in LANGUAGES}
        if folder == "." or any(name in tree.files for name in PYTHON_PROJECT_FILES):
            detected[PYTHON] = iter([PYTEST, UNITTEST])
        for language, runners in detected.items():
            is_main = language in self._main_languages and is_in(f"{self._folder}/", folder)
            is_in_main = language in self._main_languages and is_in(f"{folder}/", self._folder)
            if (is_main and language is PYTHON) or (is_in_main and isinstance(self._main, CommandRunner)):
                continue
            yield from list(_projects(language, folder, tree, list(runners)))[is_main:]

    @cached_property
    def _main_languages(self) -> list[Signs]:
        """A command that names no language's tools, such as `./check`, is taken for the language with most tests."""
        languages = [PYTHON, *(each.SIGNS for each in LANGUAGES)]
        if found := [each for each in languages if re.search(rf"\b({each.programs})\b", self._command)]:
            return found
        files = [path for path in self._workspace.files() if is_in(path, self._folder)]
        tests = list(filter(is_named_like_a_test, files))
        return [max(languages, key=lambda each: [sum(map(each.is_source, paths)) for paths in (tests, files)])]


class _BaseTree(SandboxTree):
    """Reads the snapshot, whatever patch the sandbox holds."""

    def __init__(self, workspace: Workspace, folder: str) -> None:
        super().__init__(workspace.sandbox, workspace.files(), folder)
        self._workspace = workspace

    def _contents(self, paths: Sequence[str]) -> dict[str, bytes]:
        found = self._workspace.contents([join(self._folder, path) for path in paths])
        return {path: found.get(join(self._folder, path), b"") for path in paths}


def _projects(language: Signs, folder: str, tree: Tree, runners: Sequence[Runner]) -> Iterator[Project]:
    """Frameworks with different test files, such as RSpec and Minitest, are each a project."""
    groups: dict[frozenset[str], list[Runner]] = {}
    for runner in runners:
        if isinstance(runner, FrameworkRunner):
            files = frozenset(runner.framework.test_files(tree))
        else:
            files = next(iter(groups)) if groups else frozenset(_likely_tests(language, tree))
        groups.setdefault(files, []).append(_moved(runner, folder))
    for files, own in groups.items():
        if files:
            yield Project(language, folder, frozenset(join(folder, path) for path in files), tuple(own))


def _likely_tests(language: Signs, tree: Tree) -> list[str]:
    if language is PYTHON:
        return [path for path in named(tree, TEST_MODULE) if "def test" in tree.text(path)]
    return [path for path in tree.files if language.is_source(path) and is_named_like_a_test(path)]


def _moved(runner: Runner, folder: str) -> Runner:
    if folder == ".":
        return runner
    if isinstance(runner, FrameworkRunner):
        return replace(runner, folder=folder)
    command = re.sub(r" (\{file\}|PATH/TO/\S+)", "", getattr(runner, "command", runner.how_to_run))
    return runner_for(f"cd {shlex.quote(folder)} && {command}", ())


def _is_among_tests(folder: str) -> bool:
    """A project there is a test's data."""
    return is_named_like_a_test(folder) and "/" in folder
