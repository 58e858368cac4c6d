"""Which new files belong to a project, judged by their names and by what the project already holds."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from gating.workspace.paths import is_output_file, is_output_folder, is_project_entry, is_reproduction, is_test

# In these languages a file joins its folder's package without being imported.
_JOINS_ITS_FOLDER = (".go", ".java", ".cs", ".swift", ".c", ".cc", ".cpp")


class Layout:
    """The shape of the snapshot."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._folders = {""}
        for path in paths:
            while (path := path.rpartition("/")[0]) not in self._folders:
                self._folders.add(path)
        top_files = [path for path in paths if "/" not in path]
        self._top_suffixes = {PurePosixPath(path).suffix for path in top_files}
        self._has_top_tests = any(is_test(path) and path != "conftest.py" for path in top_files)

    def output_at(self, new_path: str) -> str | None:
        """The folder of build output that holds `new_path`, or the path itself if it is output, or else None."""
        parts = new_path.split("/")
        for depth, name in enumerate(parts[:-1], start=1):
            folder = "/".join(parts[:depth])
            if is_output_folder(name) and folder not in self._folders:
                return f"{folder}/"
        return new_path if is_output_file(new_path) else None

    def has_a_place_for(self, new_path: str) -> bool:
        """Whether `new_path` is where this project keeps such files. Agents leave their experiments at the top."""
        top, is_nested, _ = new_path.partition("/")
        if is_nested and is_test(new_path):
            return top in self._folders or is_test(f"{top}/")
        if is_reproduction(new_path):
            return False
        if is_test(new_path):
            return self._has_top_tests
        suffix = PurePosixPath(top).suffix
        joins_package = suffix in _JOINS_ITS_FOLDER and suffix in self._top_suffixes
        return top in self._folders or is_project_entry(top) or joins_package


def is_used_by(code: str, new_path: str) -> bool:
    """Whether `code` imports the top-level module or package of `new_path`, or names it as a file."""
    if is_reproduction(new_path) or is_test(new_path):
        return False
    top = new_path.partition("/")[0]
    module = re.escape(PurePosixPath(top).stem)
    imported = rf"^[ \t]*(from\s+\.?|(from\s+\.\s+)?import\s+([\w. ]+,\s*)*|(pub\s+)?mod\s+){module}\b"
    named = rf"""["'/]{re.escape(top)}["'/]|["']\.\.?/{module}["']"""
    return bool(re.search(f"{imported}|{named}", code, re.M))
