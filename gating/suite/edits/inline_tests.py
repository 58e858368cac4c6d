"""Tests that live in source files, as Rust's do. A patch's changes to them are told apart from its changes to code."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from gating.suite.languages import rust_source
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace


def may_have_inline_tests(path: str) -> bool:
    return path.endswith(".rs")


def is_only_for_tests(path: str, patch: Patch, workspace: Workspace) -> bool:
    """Whether `path` is in a module that is declared with `#[cfg(test)]`. An existing file is judged on the base."""
    if not may_have_inline_tests(path):
        return False
    stem = PurePosixPath(path).with_suffix("")
    declared_in = [
        (module.name, parent)
        for module in (stem, *stem.parents[:-1])
        for parent in (f"{module.parent}.rs", *(str(module.with_name(f"{n}.rs")) for n in ("lib", "main", "mod")))
    ]
    sources = workspace.contents({parent for _, parent in declared_in}, Patch() if path in workspace.files() else patch)
    modules = {parent: rust_source.test_modules(text.decode(errors="replace")) for parent, text in sources.items()}
    return any(name in modules.get(parent, ()) for name, parent in declared_in)


def with_tests_of(tests: bytes, code: bytes) -> bytes:
    """The file `code`, with the inline tests of `tests`, another version of that file, in place of its own."""
    texts = (source.decode(errors="surrogateescape") for source in (tests, code))
    return rust_source.with_tests_of(*texts).encode(errors="surrogateescape")


def without_inline_changes(patch: Patch, workspace: Workspace) -> Patch:
    """`patch` with the inline tests of the base. Raises PatchError."""
    before, after = _versions(patch, workspace)
    restored = {path: with_tests_of(before.get(path, b""), source) for path, source in after.items()}
    return workspace.rewrite(patch, {path: source for path, source in restored.items() if source != after[path]})


def inline_changes(patch: Patch, workspace: Workspace) -> dict[str, bytes]:
    """The base's source files whose inline tests `patch` changes, with only those changes. Raises PatchError."""
    before, after = _versions(patch, workspace)
    changed = {path: with_tests_of(after[path], source) for path, source in before.items() if path in after}
    return {path: source for path, source in changed.items() if source != before[path]}


def combine(source: Patch, tests: Patch, workspace: Workspace) -> tuple[Patch, Patch]:
    """The two patches, made to apply in turn even where both change one file. Raises PatchError."""
    shared = [path for path in tests.paths if path in source.paths and may_have_inline_tests(path)]
    code, checks = workspace.contents(shared, source), workspace.contents(shared, tests)
    joined = {path: with_tests_of(checks.get(path, b""), content) for path, content in code.items()}
    return workspace.rewrite(source, joined), workspace.without(tests, shared)


def _versions(patch: Patch, workspace: Workspace) -> tuple[Mapping[str, bytes], Mapping[str, bytes]]:
    paths = list(filter(may_have_inline_tests, patch.paths))
    return workspace.contents(paths), workspace.contents(paths, patch)
