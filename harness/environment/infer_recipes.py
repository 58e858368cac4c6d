"""Working out recipes for an ordinary Python project, with no model."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import or_

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.environment.dependencies import (
    Dependencies,
    declared_dependencies,
    locked_versions,
    name_of,
    poetry_specifier,
    runtime_dependencies,
    tox_settings,
    workspace_members,
)
from harness.environment.project import Project, dig
from harness.environment.recipe import Recipe

VENV = "/opt/venv"

PYTHONS = ("3.12", "3.13", "3.11", "3.14", "3.10", "3.9", "3.8", "3.7")
"""In order of preference: first those for which old and new packages alike have wheels."""

_TESTING = re.compile(r"(?:(?:dev|hatch|py|unit)[-_/]?)?test(?:s|ing)?(?:[-_/](?:core|base|unit))?")
_DEVELOPING = re.compile(r"dev|devel|develop|development|ci")
_EVERYTHING = re.compile(r"all|full|base|optionals?")
_NOT_FOR_TESTS = re.compile(
    r"black|build|flake8.*|furo|ipython|isort|jupyter.*|mkdocs.*|mypy|nox|pre-commit.*|pylint|pyright|ruff|sphinx.*"
    r"|tox.*|twine|types-.*"
)

_VERSION_VARIABLES = {
    r"setuptools[-_]scm|hatch[-_]vcs|flit[-_]scm|use_scm_version": "SETUPTOOLS_SCM_PRETEND_VERSION",
    r"pdm-backend": "PDM_BUILD_SCM_VERSION",
    r"poetry-dynamic-versioning": "POETRY_DYNAMIC_VERSIONING_BYPASS",
    r"uv-dynamic-versioning": "UV_DYNAMIC_VERSIONING_BYPASS",
    r"\bpbr\b": "PBR_VERSION",
}


def infer_recipes(project: Project) -> list[Recipe]:
    """Recipes to try in turn, the likeliest first. For another language there is one, which installs nothing."""
    blank = Recipe(base_image=f"python:{_python_version(project)}", test_command=_test_command(project))
    if not project.is_python:
        return [blank]
    testing, developing = _dependencies(project, _TESTING), _without_tooling(_dependencies(project, _DEVELOPING))
    likely = testing if testing != Dependencies() else developing
    wide = likely | developing | _dependencies(project, _EVERYTHING)
    locked = locked_versions(project)
    attempts = [(likely, locked), (wide, locked), (likely, {}), (Dependencies(), {})]
    installs = dict.fromkeys(_install(project, wanted, versions) for wanted, versions in attempts)
    return [replace(blank, install=install, env=_variables(project)) for install in installs]


def _test_command(project: Project) -> str | None:
    """The project's test command, or None if the verifier should find the runner itself."""
    if not project.is_python:
        target = re.search(r"^(test|check) *:", project.text("Makefile"), re.MULTILINE)
        return f"make {target[1]}" if target else None
    # A Django application's tests need its settings. pytest loads those only if the project has configured pytest.
    if not any("pytest" in project.text(path) for path in ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")):
        for script, arguments in (("manage.py", " test"), ("runtests.py", ""), ("tests/runtests.py", "")):
            if "django" in project.text(script):
                return f"python {script}{arguments}"
    return None


def _python_version(project: Project) -> str:
    in_script = re.search(r"""python_requires *= *["']([^"']+)""", project.text("setup.py"))
    required = (
        dig(project.pyproject, "project", "requires-python")
        or poetry_specifier(str(dig(project.pyproject, "tool", "poetry", "dependencies", "python")))
        or project.ini("setup.cfg", "options").get("python_requires")
        or (in_script[1] if in_script else "")
    )
    preferred = [*re.findall(r"^3\.\d\d?\b", project.text(".python-version")), *PYTHONS]
    with suppress(InvalidSpecifier, StopIteration):
        # An image's tag stands for its last patch release.
        return next(version for version in preferred if f"{version}.99" in SpecifierSet(str(required)))
    return preferred[0]


def _dependencies(project: Project, label: re.Pattern[str]) -> Dependencies:
    matching = (group for name, group in declared_dependencies(project) if label.fullmatch(name.lower()))
    return reduce(or_, matching, Dependencies())


def _without_tooling(wanted: Dependencies) -> Dependencies:
    return replace(wanted, packages=tuple(p for p in wanted.packages if not _NOT_FOR_TESTS.fullmatch(name_of(p))))


def _install(project: Project, wanted: Dependencies, locked: dict[str, str]) -> tuple[str, ...]:
    """The install commands.

    Requirements files are installed first and one at a time, because they may carry hashes, conflict with each other,
    or install a release of the project itself.
    """
    if not project.is_installable:
        wanted = runtime_dependencies(project) | _dependencies(project, re.compile("base")) | wanted
    pinned = [package for package in runtime_dependencies(project).packages if name_of(package) in locked]
    packages = dict.fromkeys(_pin(package, locked) for package in [*pinned, *wanted.packages, "pytest"])
    itself = [f".[{','.join(wanted.extras)}]" if wanted.extras else "."] if project.is_installable else []
    editable = [word for folder in itself + workspace_members(project) for word in ("-e", folder)]
    return (
        f"python3 -m venv {VENV}",
        *(shlex.join(["pip", "install", "-r", file]) for file in wanted.files),
        shlex.join(["pip", "install", *editable, *packages]),
    )


def _pin(package: str, locked: dict[str, str]) -> str:
    requirement = Requirement(package)
    with suppress(KeyError, InvalidSpecifier):
        requirement.specifier = SpecifierSet("" if requirement.url else f"=={locked[name_of(package)]}")
    return str(requirement)


def _variables(project: Project) -> dict[str, str]:
    variables = {"PATH": f"{VENV}/bin:$PATH"}
    if not project.is_installable:
        variables["PYTHONPATH"] = ":".join(f"/testbed/{folder}".removesuffix("/.") for folder in project.source_folders)
    for line in tox_settings(project).get("setenv", []):
        if django := re.fullmatch(r"(DJANGO_SETTINGS_MODULE) *= *([\w.]+)", line):
            variables[django[1]] = django[2]
    return variables | _pretended_version(project)


def _pretended_version(project: Project) -> dict[str, str]:
    """Variables that give the build a version, since the tree has no git tags to read one from.

    The default is high, to satisfy plug-ins that need a minimum version of the project.
    """
    released = re.search(r"^Version: *([\w.+!-]+)", project.text("PKG-INFO"), re.MULTILINE)
    build = "".join(map(project.text, ("pyproject.toml", "setup.py", "setup.cfg")))
    version = released[1] if released else "999.0.0"
    return {variable: version for tool, variable in _VERSION_VARIABLES.items() if re.search(tool, build)}
