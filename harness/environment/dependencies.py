"""Reads the test dependencies that a Python project declares, in any of the usual files."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.environment.project import Project, array, dig, strings, table

_REQUIREMENTS_FILE = re.compile(r"(?:(?:tests?|testing|ci)/)?(?:[\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.txt")
_USUAL_EXTRAS = ("test", "tests", "testing", "dev", "all")


@dataclass(frozen=True)
class Dependencies:
    """Requirements as pip spells them, the project's own extras, and requirements files."""

    packages: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    def __or__(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(
            _unique(self.packages + other.packages),
            _unique(self.extras + other.extras),
            _unique(self.files + other.files),
        )


Declared = Iterator[tuple[str, Dependencies]]
"""Dependencies, each with the project's own label for them, such as `tests` or `docs`."""


def declared_dependencies(project: Project) -> Declared:
    for source in (_extras, _dependency_groups, _tool_groups, _setup_script, _requirements_files, _tox):
        yield from source(project)


def runtime_dependencies(project: Project) -> Dependencies:
    """The project's run-time dependencies. pip installs these by itself only if the project is installable."""
    poetry = _from_poetry(table(project.pyproject, "tool", "poetry", "dependencies"))
    return Dependencies(valid(strings(project.pyproject, "project", "dependencies") + poetry))


def locked_versions(project: Project) -> dict[str, str]:
    """The locked version of each package that comes from an index and has one version in Poetry's or PDM's lock."""
    versions = defaultdict(set)
    for package in _locked(project):
        if not {"editable", "virtual", "directory", "git", "url", "path"} & set(table(package, "source")):
            versions[canonicalize_name(str(dig(package, "name")))].add(str(dig(package, "version")))
    return {name: found.pop() for name, found in versions.items() if len(found) == 1}


def from_its_source(requirement: str, project: Project) -> str:
    """`requirement` with the address that `tool.uv.sources` gives for it, if any."""
    sources = {canonicalize_name(name): at for name, at in table(project.pyproject, "tool", "uv", "sources").items()}
    source = table(sources, name_of(requirement))
    if not (url := f"git+{source['git']}" if "git" in source else source.get("url")):
        return requirement
    url = f"{url}" + "".join(f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source)
    url += f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    located = Requirement(requirement)
    located.specifier, located.url = SpecifierSet(), url
    return next(iter(valid([str(located)])), requirement)


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def valid(lines: Iterable[str]) -> tuple[str, ...]:
    """The lines that are valid requirements. This keeps a line from being read as an option of pip."""
    return tuple(line.strip() for line in lines if _is_requirement(line.strip()))


def _is_requirement(line: str) -> bool:
    try:
        Requirement(line)
    except (InvalidRequirement, RecursionError):
        return False
    return True


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def _locked(project: Project) -> list[Any]:
    return [package for lock in ("poetry.lock", "pdm.lock") for package in array(project.toml(lock), "package")]


def _extras(project: Project) -> Declared:
    names = [
        *table(project.pyproject, "project", "optional-dependencies"),
        *table(project.pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
        *table(project.pyproject, "tool", "poetry", "extras"),
        *project.ini("setup.cfg", "options.extras_require"),
    ]
    for name in names:
        if project.is_installable:
            yield name, Dependencies(extras=(name,))
        else:
            yield name, Dependencies(valid(strings(project.pyproject, "project", "optional-dependencies", name)))


def _dependency_groups(project: Project) -> Declared:
    for name in table(project.pyproject, "dependency-groups"):
        yield name, _group(project, name)


def _group(project: Project, name: str) -> Dependencies:
    """A dependency group, with those that it includes."""
    groups = {canonicalize_name(key): group for key, group in table(project.pyproject, "dependency-groups").items()}
    lines, waiting = [], [name]
    while waiting:
        entries = array(groups.pop(canonicalize_name(waiting.pop()), None))
        lines += strings(entries)
        waiting += [str(entry.get("include-group")) for entry in entries if isinstance(entry, dict)]
    return Dependencies(valid(lines))


def _tool_groups(project: Project) -> Declared:
    """The tables that uv, PDM, Poetry and Hatch had before there were dependency groups."""
    tool = table(project.pyproject, "tool")
    yield "dev", Dependencies(valid(strings(tool, "uv", "dev-dependencies")))
    yield "dev", Dependencies(valid(_from_poetry(table(tool, "poetry", "dev-dependencies"))))
    for name, lines in table(tool, "pdm", "dev-dependencies").items():
        yield name, Dependencies(valid(strings(lines)))
    for name, group in table(tool, "poetry", "group").items():
        yield name, Dependencies(valid(_from_poetry(table(group, "dependencies"))))
    for name, env in table(tool, "hatch", "envs").items():
        lines = strings(env, "dependencies") + strings(env, "extra-dependencies")
        yield {"default": "dev"}.get(name, name), Dependencies(valid(lines), tuple(strings(env, "features")))


def _from_poetry(dependencies: dict[str, Any]) -> list[str]:
    return [_poetry_requirement(name, spec) for name, spec in dependencies.items() if name != "python"]


def _poetry_requirement(name: str, spec: object) -> str:
    if {"path", "git", "url"} & set(table(spec)):
        return ""  # The index's package of that name may be a stranger's.
    extras = f"[{','.join(names)}]" if (names := strings(spec, "extras")) else ""
    version = poetry_specifier(spec if isinstance(spec, str) else str(dig(spec, "version") or ""))
    python = re.fullmatch(r"([<>]=?) *([\d.]+)", str(dig(spec, "python")))
    marker = f"python_version {python[1]} '{python[2]}'" if python else dig(spec, "markers")
    return f"{name}{extras}{version}" + (f"; {marker}" if marker else "")


def poetry_specifier(constraint: str) -> str:
    """Convert a Poetry version range to pip's syntax. A range that pip cannot express allows any version."""
    if not (short := re.fullmatch(r"([\^~]?) *(\d{1,9}(?:\.\d{1,9})*)", constraint.strip())):
        return constraint if constraint.startswith(("<", ">", "=", "!", "~=")) and "|" not in constraint else ""
    sign, parts = short[1], [int(part) for part in short[2].split(".")]
    if not sign:
        return f"=={short[2]}"
    first_nonzero = next((place for place, part in enumerate(parts) if part), len(parts) - 1)
    held = first_nonzero if sign == "^" else min(1, len(parts) - 1)
    return f">={short[2]},<{'.'.join(map(str, [*parts[:held], parts[held] + 1]))}"


def _setup_script(project: Project) -> Declared:
    """setup.py often computes its extras, so each usual name in it is requested. pip ignores an unknown extra."""
    script = project.text("setup.py")
    if "extras_require" in script:
        words = set(re.findall(r"\w+", script))
        yield from ((name, Dependencies(extras=(name,))) for name in _USUAL_EXTRAS if name in words)
    listed = project.ini("setup.cfg", "options").get("tests_require", "").splitlines()
    yield "test", Dependencies(valid([*listed, *_tests_require(script)]))


def _tests_require(script: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    variables = {getattr(node.targets[0], "id", ""): node.value for node in nodes if isinstance(node, ast.Assign)}
    given = (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "tests_require")
    lists = (variables.get(value.id) if isinstance(value, ast.Name) else value for value in given)
    items = (item for value in lists if isinstance(value, ast.List | ast.Tuple) for item in value.elts)
    return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]


def _requirements_files(project: Project) -> Declared:
    for path in filter(_REQUIREMENTS_FILE.fullmatch, project.files):
        label = path.removesuffix(".txt").replace("requirements", "").strip("-_./")
        yield label or "base", Dependencies(files=(path,))
        if not label and re.search(r"(?m)^pytest\b", project.text(path)):
            yield "dev", Dependencies(files=(path,))


def _tox(project: Project) -> Declared:
    """The dependencies of tox's default environment. Conditional lines, such as `py38: mock`, are skipped."""
    settings = tox_settings(project)
    lines = [line.replace("{toxinidir}/", "").replace("{tox_root}/", "") for line in settings.get("deps", [])]
    files = [line[2:].strip() for line in lines if line.startswith("-r") and project.has(line[2:].strip())]
    extras = [name for line in settings.get("extras", []) if ":" not in line for name in re.findall(r"[\w.-]+", line)]
    yield "test", Dependencies(valid(lines), tuple(extras), tuple(files))
    for group in settings.get("dependency_groups", []):
        yield "test", _group(project, group)


def tox_settings(project: Project) -> dict[str, list[str]]:
    """The lines of each setting of tox's default environment."""
    base = table(project.toml("tox.toml"), "env_run_base") or table(project.pyproject, "tool", "tox", "env_run_base")
    section = project.ini("tox.ini", "testenv") or project.ini("setup.cfg", "testenv")
    lines = {key: [line.strip() for line in value.splitlines()] for key, value in section.items()}
    return lines or {key: strings(value) for key, value in base.items()}
