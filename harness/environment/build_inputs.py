"""Finds the files, besides the usual dependency files, on which a recipe's image depends."""

import posixpath
import re
from collections.abc import Iterator

from evaluation.digest import digest
from gating.suite.languages import installations
from gating.workspace.file_names import is_project_entry
from harness.environment.project import Project
from harness.environment.recipe import Recipe

_LIST_SUFFIXES = (".txt", ".in", ".pip")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_WORD = re.compile(r"[\w./@+-]+")


def other_inputs(project: Project, recipe: Recipe) -> list[str]:
    """Digests of the files that change the image, but not the project's fingerprint and so not the recipe."""
    inputs = {path for installation in installations(project) for path in installation.inputs}
    named = set(_named_by_commands(project, recipe))
    inputs |= named | _included_lists(project, [*named, *project.dependency_files])
    return [digest(project.read(path)) for path in sorted(inputs.difference(project.dependency_files))]


def _named_by_commands(project: Project, recipe: Recipe) -> Iterator[str]:
    files = set(project.files)
    for command in recipe.install:
        for folder in (".", *re.findall(rf"\bcd ({_WORD.pattern})", command)):
            paths = (posixpath.normpath(f"{folder}/{word}") for word in _WORD.findall(command))
            yield from files.intersection(paths)


def _included_lists(project: Project, sources: list[str]) -> set[str]:
    """Lists of requirements that `sources` lead to. setup.py may join a path from parts, so only names are compared."""
    unseen = {path for path in project.files if path.endswith(_LIST_SUFFIXES)}
    waiting = [path for path in sources if path.endswith((*_LIST_SUFFIXES, *_PYTHON_MANIFESTS, ".sh"))]
    found: set[str] = set()
    while waiting:
        words = (word for path in waiting for word in _WORD.findall(project.text(path)))
        names = {posixpath.basename(word) for word in words if word.endswith(_LIST_SUFFIXES)}
        names = {name for name in names if not is_project_entry(name)}  # Such as a README or a changelog.
        waiting = [path for path in unseen - found if path.rpartition("/")[2] in names]
        found.update(waiting)
    return found
