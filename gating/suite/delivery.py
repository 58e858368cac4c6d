"""Adding the checks to the patch that the user gets."""

import shlex
from collections.abc import Iterable, Set
from dataclasses import replace

from gating.suite.outcomes import file_of, function_of
from gating.suite.symbols import functions
from gating.suite.types import VettedCheck
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace


def attach_checks(
    patch: Patch, checks: Iterable[VettedCheck], passing: Set[str], workspace: Workspace
) -> tuple[Patch, list[str]]:
    """`patch` with the tests of `checks` whose ids are `passing`, and a sentence for each check that is left out."""
    attached, left_out = patch, []
    for vetted in checks:
        name = vetted.check.name
        if not any(test.id in passing for test in vetted.tests):
            continue
        if vetted.overlay.script:
            left_out.append(f"{name} is a script, not a test of the project")
        elif vetted.weakens:
            left_out.append(f"{name} would change existing tests in {', '.join(vetted.weakens)}")
        elif (tests := _passing_part(vetted, passing, workspace)) is None:
            left_out.append(f"{name} holds tests that do not pass, and they cannot be taken out")
        else:
            try:
                attached = workspace.merge(Patch(), attached, tests, keep_both=True)
            except PatchError:
                left_out.append(f"{name} conflicts with the patch")
    return replace(attached, dropped=patch.dropped), left_out


def _passing_part(vetted: VettedCheck, passing: Set[str], workspace: Workspace) -> Patch | None:
    """The check without its refused, retired and failing tests. None if one of those is not a new Python function."""
    tests = vetted.overlay.tests
    if not (unwanted := [*vetted.refused, *(test.name for test in vetted.tests if test.id not in passing)]):
        return tests
    paths = set(map(file_of, unwanted))
    before, after = workspace.contents(paths), workspace.contents(paths, tests)
    wanted = {(file_of(test.name), function_of(test.name)) for test in vetted.tests if test.id in passing}
    lines_to_cut: dict[str, set[int]] = {path: set() for path in paths}
    for path, name in ((file_of(test), function_of(test)) for test in unwanted):
        new = functions(after.get(path, b""))
        if name not in new or name in functions(before.get(path, b"")) or (path, name) in wanted:
            return None
        lines_to_cut[path].update(new[name].lines)
    workspace.reset(tests)
    for path, numbers in lines_to_cut.items():
        if not functions(source := _without_lines(after[path], numbers)):
            return None
        workspace.sandbox.run(f"cat > {shlex.quote(path)}", stdin=source)
    return workspace.diff(keep=tests.paths)


def _without_lines(source: bytes, numbers: Set[int]) -> bytes:
    """The blank lines before a cut go with it."""
    kept: list[bytes] = []
    for number, line in enumerate(source.splitlines(keepends=True), 1):
        while number in numbers and kept and not kept[-1].strip():
            kept.pop()
        if number not in numbers:
            kept.append(line)
    return b"".join(kept)
