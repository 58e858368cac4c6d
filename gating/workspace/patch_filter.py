"""Which new files belong in a patch, and which are an agent's scratch files or a tool's output.

A new file stays if the project keeps such files in that place, the patch's code uses it, or the issue asks for it.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from gating.workspace.file_names import (
    folders_of,
    is_named_like_a_test,
    is_output_file,
    is_output_folder,
    is_project_entry,
    is_reproduction,
)

# In these languages a file joins its folder's package without being imported.
_JOINS_ITS_FOLDER = (".go", ".java", ".cs", ".swift", ".c", ".cc", ".cpp")
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".rb")
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) +)?(?:import|(?:pub )?mod) +(\([^)]{0,5000}\)|.*)", re.MULTILINE)
_QUOTED_PATH = re.compile(r"""(?<=["'])[^"'\s]{1,300}(?=["'])""")


class PatchFilter:
    """Judges new paths against the `paths` of the snapshot."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._folders = {folder for path in paths for folder in folders_of(path)}
        top_files = [path for path in paths if "/" not in path]
        self._top_suffixes = {PurePosixPath(path).suffix for path in top_files}
        self._has_top_tests = any(is_named_like_a_test(path) and path != "conftest.py" for path in top_files)

    def output_at(self, new_path: str) -> str | None:
        """The folder of build output that holds `new_path`, or the path itself if it is output, or else None."""
        for folder in folders_of(new_path):
            if folder not in self._folders and is_output_folder(folder.rpartition("/")[2]):
                return f"{folder}/"
        return new_path if is_output_file(new_path) else None

    def has_a_place_for(self, new_path: str) -> bool:
        """Whether the project keeps files like `new_path` in that place. Agents leave their experiments at the top."""
        top, is_nested, _ = new_path.partition("/")
        if self.output_at(new_path):
            return False
        if is_named_like_a_test(new_path):
            return top in self._folders or is_named_like_a_test(f"{top}/") if is_nested else self._has_top_tests
        if is_reproduction(new_path):
            return False
        suffix = PurePosixPath(top).suffix
        joins_package = suffix in _JOINS_ITS_FOLDER and suffix in self._top_suffixes
        return top in self._folders or is_project_entry(top) or joins_package

    def used_by(self, code: str, new_paths: Collection[str]) -> list[str]:
        """Those of `new_paths` that `code` imports or names in a string."""
        imports = imported_modules(code)
        strings = {tail for path in _QUOTED_PATH.findall(code) for tail in _tails(path)}
        string_parts = {part for path in strings for part in path.split("/")}

        def is_imported(path: str) -> bool:
            module = re.sub(r"^(src|lib)/|(/__init__)?\.\w+$", "", path).replace("/", ".")
            return module in imports or any(f".{tail}" in imports for tail in _tails(module, "."))

        def is_used(path: str) -> bool:
            new_folder = next((folder for folder in folders_of(path) if folder not in self._folders), None)
            stem = str(PurePosixPath(path).with_suffix(""))
            if is_imported(path) or f"./{stem}" in strings or f"../{stem}" in strings:
                return True
            if new_folder is None:
                return path.rpartition("/")[2] in strings
            if self.output_at(path):  # A word such as "build" is too common to show that a whole folder is used.
                is_named = not strings.isdisjoint("/".join(name.split("/")[-2:]) for name in (path, stem))
                return is_named or (f"{new_folder}/__init__.py" in new_paths and is_imported(new_folder))
            return is_imported(new_folder) or new_folder.rpartition("/")[2] in string_parts

        candidates = (path for path in new_paths if not is_output_file(path))
        return [path for path in candidates if (is_imported(path) if is_reproduction(path) else is_used(path))]


def is_asked_for(new_path: str, issue: str) -> bool:
    """Whether `issue` names the file. A script may be only a reproduction, so the issue must ask to add it."""
    if new_path not in issue or is_reproduction(new_path) or is_output_file(new_path):
        return False
    request = r"\b(add|provide|ship|new)\b[^.\n]{0,80}" if new_path.endswith(_SCRIPTS) else ""
    return bool(re.search(rf"{request}(?<![\w./-]){re.escape(new_path)}(?![\w/-])", issue, re.IGNORECASE))


def imported_modules(code: str) -> set[str]:
    """The dotted names that `code` imports, with their packages. A relative name starts with one dot."""
    modules: set[str] = set()
    for package, names in _IMPORT.findall(code):
        prefix = re.sub(r"^\.+", ".", f"{package}.") if package else ""
        for name in re.findall(r"(?<!\bas )\b[\w.]+|^\*", names):
            parts = (prefix + name).split(".")
            modules.update(".".join(parts[:end]) for end in range(1, len(parts) + 1))
    return modules


def _tails(name: str, separator: str = "/") -> list[str]:
    """`a/b/c`, `b/c` and `c` for `a/b/c`."""
    parts = name.split(separator)
    return [separator.join(parts[start:]) for start in range(len(parts))]
