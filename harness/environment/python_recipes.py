"""Works out recipes for a Python project."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from operator import or_

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.environment.dependencies import (
    Dependencies,
    declared_dependencies,
    name_of,
    poetry_specifier,
    runtime_dependencies,
    tox_settings,
    valid,
)
from harness.environment.hints import Hints
from harness.environment.members import Members, package_name
from harness.environment.project import Project, dig, strings
from harness.environment.python_install import VENV, PythonInstall
from harness.environment.recipe import Recipe, in_folder
from harness.sandboxes.image_layout import DEFAULT_ROOT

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


def python_recipes(project: Project, hints: Hints) -> list[Recipe]:
    """Later recipes add packages, drop the lock file, drop the test dependencies, and at last use pip."""
    package, install = project.main, PythonInstall(project)
    testing, developing = (
        _dependencies(package, _TESTING),
        _without_tooling(_dependencies(package, _DEVELOPING), package),
    )
    likely = testing if testing != Dependencies() else developing
    in_members = (Dependencies(_dependencies(project.inside(at), _TESTING).packages) for at in install.all_members)
    wide = reduce(or_, in_members, likely | developing | _dependencies(package, _EVERYTHING))
    wide |= _without_tooling(hints.python, package)
    always = Dependencies()
    if not package.is_installable:
        always = runtime_dependencies(package) | _dependencies(package, re.compile("base"))
    attempts = [
        install.with_uv(always | likely, is_locked=True),
        hints.system_install + install.with_uv(always | wide, is_locked=True),
        hints.system_install + install.with_uv(always | likely),
        install.with_uv(always),
    ]
    if not install.members.folders:  # pip forgives more in old metadata, but it would look for members on the index.
        attempts.append(install.with_pip(always | likely))
    image, command = base_image_for(project, hints), python_test_command(project)
    variables = _variables(project, install.members)
    return [Recipe(image, commands, command, variables) for commands in dict.fromkeys(attempts)]


def python_test_command(project: Project) -> str | None:
    command = _django_command(project.main)
    return in_folder(project.package, command or "python -m pytest") if project.package else command


def _django_command(project: Project) -> str | None:
    """A Django application's tests need its settings. pytest loads those only if the project has configured pytest."""
    if not any("pytest" in project.text(path) for path in ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")):
        for script, arguments in (("manage.py", " test"), ("runtests.py", ""), ("tests/runtests.py", "")):
            if "django" in project.text(script):
                return f"python {script}{arguments}"
    return None


def base_image_for(project: Project, hints: Hints) -> str:
    """A Python that the package allows: the pinned one, or else one that its dev container or CI uses."""
    pinned = re.findall(r"^3\.\d\d?\b", project.main.text(".python-version") or project.text(".python-version"))
    tested = [version for version in PYTHONS if version in hints.versions.get("python", ())]
    return f"python:{_allowed_python(project.main, [*pinned, *tested, *PYTHONS])}"


def _allowed_python(project: Project, preferred: list[str]) -> str:
    in_script = re.search(r"""python_requires *= *["']([^"']+)""", project.text("setup.py"))
    required = (
        dig(project.pyproject, "project", "requires-python")
        or poetry_specifier(str(dig(project.pyproject, "tool", "poetry", "dependencies", "python")))
        or project.ini("setup.cfg", "options").get("python_requires")
        or (in_script[1] if in_script else "")
    )
    with suppress(InvalidSpecifier, StopIteration):
        # An image's tag stands for its last patch release.
        return next(version for version in preferred if f"{version}.99" in SpecifierSet(str(required)))
    return preferred[0]


def _dependencies(project: Project, label: re.Pattern[str]) -> Dependencies:
    matching = (group for name, group in declared_dependencies(project) if label.fullmatch(name.lower()))
    return reduce(or_, matching, Dependencies())


def _without_tooling(wanted: Dependencies, project: Project) -> Dependencies:
    """An extra that has only tools and the project's other extras is replaced by those extras."""

    def for_tests(packages: Iterable[str]) -> tuple[str, ...]:
        return tuple(package for package in packages if not _NOT_FOR_TESTS.fullmatch(name_of(package)))

    extras: list[str] = []
    for extra in wanted.extras:
        listed = valid(strings(project.pyproject, "project", "optional-dependencies", extra))
        if listed and set(map(name_of, for_tests(listed))) <= {package_name(project)}:
            own = (package for package in listed if name_of(package) == package_name(project))
            extras += sorted(name for package in own for name in Requirement(package).extras)
        else:
            extras.append(extra)
    return Dependencies(for_tests(wanted.packages), tuple(dict.fromkeys(extras)), wanted.files)


def _variables(project: Project, members: Members) -> dict[str, str]:
    variables = {"PATH": f"{VENV}/bin:$PATH"}
    if not project.main.is_installable:
        variables["PYTHONPATH"] = project.import_path(DEFAULT_ROOT, [project.package])
    for line in tox_settings(project.main).get("setenv", []):
        if django := re.fullmatch(r"(DJANGO_SETTINGS_MODULE) *= *([\w.]+)", line):
            variables[django[1]] = django[2]
    return variables | _pretended_version(project, members)


def _pretended_version(project: Project, members: Members) -> dict[str, str]:
    """Variables that give the build a version, since the tree has no git tags to read one from.

    The default is high, to satisfy plug-ins that need a minimum version of the project.
    """
    released = re.search(r"^Version: *([\w.+!-]+)", project.main.text("PKG-INFO"), re.MULTILINE)
    packages = [project.main, *map(project.inside, members.folders.values())]
    build = "".join(package.text(path) for package in packages for path in ("pyproject.toml", "setup.py", "setup.cfg"))
    version = released[1] if released else "999.0.0"
    return {variable: version for tool, variable in _VERSION_VARIABLES.items() if re.search(tool, build)}
