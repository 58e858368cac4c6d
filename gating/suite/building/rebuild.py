"""Rebuilding compiled and generated files, so that tests run on a patch's code and not on the base's products."""

import fnmatch
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial

from gating.suite.building.makefile import MAKEFILES, Rule, read_rules
from gating.suite.runners.protocol import LONGEST_LOG
from gating.workspace.file_names import is_named_like_a_test
from gating.workspace.patch import Patch
from gating.workspace.sandbox import Completed
from gating.workspace.workspace import Workspace

COMPILED_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|pyx|pxd|pxi|f|f90|rs)(\.tp|\.in)?")
BUILD_TIMEOUT = 3600
NO_BUILD = "true"
"""The build command for a file that the tests compile by themselves."""

_PIP_BUILD = "-m pip install --quiet --no-index --no-build-isolation --no-deps --editable ."
_BUILD_RULES = re.compile(r"setup\.py|(.*/)?(meson\.build|CMakeLists\.txt)")


class Rebuilder:
    """Puts a patched tree in `workspace`, and builds it with the user's `command` or with one that it finds.

    A command is trusted with a compiled source only if it passes on the base and fails once that file is corrupted.
    `tests_fail` runs a few tests that pass on the base, on the tree as it is, and says whether one of them fails.
    Files with `own_suffixes` are in the language of the tests, and the runner builds them by itself.
    """

    def __init__(
        self,
        workspace: Workspace,
        command: str | None,
        python: str,
        tests_fail: Callable[[], bool],
        own_suffixes: tuple[str, ...],
    ) -> None:
        self._own_suffixes = own_suffixes
        self._workspace, self.given_command, self._python, self._tests_fail = workspace, command, python, tests_fail
        self._command_for = cache(self._find_command)
        self._works = cache(self._works_on_base)
        self._built: dict[str, str] = {}
        """The changed inputs from which the products now on disk were built, each with its build command."""
        self._built_by_rules: dict[str, bytes] | None = {}

    @cached_property
    def rules(self) -> list[Rule]:
        return read_rules(self._workspace)

    def unbuilt(self, patch: Patch) -> list[str]:
        """The compiled sources, and the rules for compiling them, that `patch` changes and no known command uses."""
        commands, has_code = self._commands(patch), partial(self._code_to_compile, self._workspace.files())
        unbuilt = (path for path in self._to_build(patch) if path not in commands)
        return [path for path in unbuilt if not _BUILD_RULES.fullmatch(path) or has_code()]

    def lay_out(self, *patches: Patch) -> Completed | None:
        """Reset the workspace to `patches` and rebuild. Returns the build that failed, if any. Raises PatchError."""
        needed, rules = self._commands(patches[0]), self._changed_rules(patches[0])
        self._workspace.reset(*patches)
        return self._rebuild(needed, rules)

    def _to_build(self, patch: Patch) -> list[str]:
        return self._code_to_compile(patch.paths) + list(filter(_BUILD_RULES.fullmatch, self._changed_rules(patch)))

    def _code_to_compile(self, paths: Iterable[str]) -> list[str]:
        return [path for path in _compiled_sources(paths) if not path.endswith(self._own_suffixes)]

    def _changed_rules(self, patch: Patch) -> dict[str, bytes]:
        """The Makefile and a Python package's build scripts, where `patch` edits them."""
        files = self._workspace.files()
        scripts = (path for path in filter(_BUILD_RULES.fullmatch, patch.paths) if "pyproject.toml" in files)
        edited = [path for path in {*scripts, *{"setup.py", *MAKEFILES}.intersection(patch.paths)} if path in files]
        return self._workspace.contents(edited, patch)

    def _commands(self, patch: Patch) -> dict[str, str]:
        if self.given_command:
            return dict.fromkeys(patch.paths or ["."], self.given_command)
        existing = set(self._workspace.files()).intersection(patch.paths)
        compiled = self._to_build(patch)
        commands = {path: command for path in compiled if path in existing and (command := self._command_for(path))}
        for path in patch.paths:
            if path in compiled and path not in existing:
                commands[path] = next(iter(commands.values()), None) or next(
                    filter(self._works, self._candidates()), ""
                )
            elif path not in compiled and self._make_products and self._works(self._make):
                commands[path] = self._make
        return {path: command for path, command in commands.items() if command}

    def _rebuild(self, needed: dict[str, str], rules: dict[str, bytes]) -> Completed | None:
        """Also rebuilds from the inputs that the previous patch changed, so that none of its products remain."""
        stale = {path: command for path, command in (self._built | needed).items() if command != NO_BUILD}
        inputs = [path for path in stale if path != "." and not _BUILD_RULES.fullmatch(path)]
        inputs += self._all_inputs() if stale and rules != self._built_by_rules else ()
        if inputs:  # Build tools compare times, and all but make may do so in whole seconds.
            pause = 0.01 if all(command.startswith("make ") for command in stale.values()) else 1
            self._workspace.sandbox.run(f"sleep {pause}; xargs -0 touch -c --", stdin="\0".join(inputs).encode())
        failed = next((done for done in map(self._run, dict.fromkeys(stale.values())) if done.status), None)
        self._built, self._built_by_rules = (stale, None if rules else {}) if failed else (needed, rules)
        return failed

    def _all_inputs(self) -> list[str]:
        """Build tools do not notice that their own rules have changed, so then every source must look new."""
        files, patterns = self._workspace.files(), {name for rule in self.rules for name in rule.sources}
        named = (path for pattern in patterns for path in fnmatch.filter(files, pattern.replace("%", "*")))
        return [*self._code_to_compile(files), *named]

    def _find_command(self, path: str) -> str | None:
        pause = 0 if _BUILD_RULES.fullmatch(path) else 1
        for command in (NO_BUILD, *self._candidates()):
            if command == NO_BUILD or self._works(command):
                self.lay_out(Patch())
                self._workspace.sandbox.run(f"sleep {pause}; echo ') ] }}' > {shlex.quote(path)}")
                if self._tests_fail() if command == NO_BUILD else self._run(command).status:
                    self._built[path] = command
                    return command
        return None

    def _candidates(self) -> Iterator[str]:
        """The forced builds come after the plain ones, for headers on which no rule depends."""
        files = self._workspace.files()
        make = [self._make] if self._make_products else []
        setup = [f"{self._python} setup.py build_ext --inplace"] if "setup.py" in files else []
        yield from make + setup
        yield from [f"{command} --always-make" for command in make] + [f"{command} --force" for command in setup]
        if "pyproject.toml" in files and not setup:
            yield f"{self._python} {_PIP_BUILD}"

    def _works_on_base(self, command: str) -> bool:
        self.lay_out(Patch())
        return self._run(command).status == 0

    @property
    def _make(self) -> str:
        """Products are named one by one, because a Makefile's default target may do anything, such as publish."""
        return f"make {shlex.join(self._make_products)}"

    @cached_property
    def _make_products(self) -> list[str]:
        """The files outside the snapshot that a rule of the Makefile makes."""
        globs = " ".join(rule.target.replace("%", "*") for rule in self.rules if rule.sources)
        if not globs:
            return []
        existing = self._workspace.sandbox.run(f'for file in {globs}; do [[ ! -f $file ]] || echo "$file"; done')
        return sorted(set(existing.text.splitlines()).difference(self._workspace.files()))

    def _run(self, command: str) -> Completed:
        return self._workspace.sandbox.run(command, timeout=BUILD_TIMEOUT, limit=LONGEST_LOG)


def command_for_missing_modules(workspace: Workspace) -> str | None:
    """A make command for the Python modules and libraries that the Makefile generates and the tree lacks, if any.

    A copy of a checkout has no ignored files. Without these, the tests that need them would fail on the base.
    """
    names = {name for rule in read_rules(workspace) for name in (rule.target, *rule.sources)}
    named = sorted(name for name in names if name.endswith((".py", ".so")) and "%" not in name)
    script = f'for file in {shlex.join(named)}; do [[ -e $file ]] || git check-ignore -- "$file"; done'
    missing = workspace.sandbox.run(script).text.split() if named else []
    leaves_code_unbuilt = _compiled_sources(workspace.files()) and not any(path.endswith(".so") for path in missing)
    if not missing or leaves_code_unbuilt:
        return None
    command = f"make {shlex.join(missing)}"
    return None if workspace.sandbox.run(command, timeout=BUILD_TIMEOUT, limit=LONGEST_LOG).status else command


def _compiled_sources(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if COMPILED_SOURCE.fullmatch(path) and not is_named_like_a_test(path)]
