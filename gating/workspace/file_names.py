"""What a path's name suggests. Rules match whole path parts, so `src/_pytest/` and `django/test/` are not tests.

A name is only a hint. `gating.suite.edits.layout` decides what is a test, and `patch_filter` what is in a patch.
"""

import re
from fnmatch import translate

TEST_FOLDER = re.compile(
    r"(.*/)?(tests|__(tests|mocks|fixtures)__|testdata|(unit|integration|functional|js)_?tests|src/test)|test"
)
POSSIBLE_TEST_FOLDER = re.compile(r"(.*/)?(test|testing|spec)")
"""These folders can also hold product code, such as the helpers in numpy/testing."""
TEST_FILE = re.compile(
    r"(.*/)?(test_[^/]*\.(py|c|cc|cpp|rb|sh)|[^/]*_test\.(py|go|c|cc|cpp|rb|exs)|(conftest|tests)\.py"
    r"|[^/]*\.(test|spec)\.[cm]?[jt]sx?|[^/]*_spec\.rb)"
)
FRAGMENT_FOLDER = re.compile(
    r"(.*/)?(change(log|s)\.d|news\.d/next|newsfragments|upcoming_changes|releasenotes/notes|changelogs/fragments"
    r"|\.?(changes|changelogs?)/unreleased)"
)
"""A folder with one file for each entry of the next release's changelog."""

CACHE_FOLDERS = ("target", "node_modules", "site-packages", "venv", ".venv", ".eggs", "*.egg-info", "*.dist-info")
OUTPUT_FOLDERS = (*CACHE_FOLDERS, "build", "_build", "dist", "htmlcov", "result_images", "tmp", "temp", ".tmp", ".temp")
COMPILED_FILES = ("*.o", "*.a", "*.so", "*.dylib", "*.pyd", "*.class")

_OUTPUT_FOLDER = re.compile("|".join(map(translate, OUTPUT_FOLDERS)))
_OUTPUT_FILE = re.compile("|".join(map(translate, COMPILED_FILES)) + r"|.*\.(log|tmp|out|prof|sqlite3?|patch|diff)")
_LEFTOVER = re.compile(r".*(\.(orig|rej|bak|backup|swp)|~)|nohup\.out|core(\.\d+)?|\.coverage(\..*)?|\.DS_Store")
_REPRODUCTION = re.compile(r"(test_)?(repro|reproduce|reproduction|reproducer|scratch)([_\-.\d].*)?", re.I)
_DOCUMENTATION = re.compile(r".*\.(md|rst)|docs?/.*\.txt")
_PROJECT_ENTRY = re.compile(
    r"src|lib|docs?|bin|scripts|include|cmd|internal|pkg|\.github|changelog\.d|changes|news(fragments)?"
    r"|(readme|licen[cs]e|changelog|changes|notice|authors|contributing)(\.\w+)?|(make|docker)file|manifest\.in"
    r"|pyproject\.toml|setup\.(py|cfg)|tox\.ini|requirements.*\.txt|(package|tsconfig)\.json|cargo\.toml|go\.(mod|sum)"
    r"|cmakelists\.txt|\.git(ignore|attributes)|\.editorconfig",
    re.I,
)


def folders_of(path: str) -> list[str]:
    """The folders that contain `path`, outermost first: `a` and `a/b` for `a/b/c.py`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def is_named_like_a_test(path: str) -> bool:
    """Whether `path` has the name of a test, or is in a folder that has the name of a folder of tests."""
    in_tests = any(map(TEST_FOLDER.fullmatch, folders_of(path))) or path.startswith(("testing/", "spec/"))
    return in_tests or bool(TEST_FILE.fullmatch(path))


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION.fullmatch(path))


def is_output_folder(name: str) -> bool:
    """Whether build tools make folders of this name."""
    return bool(_OUTPUT_FOLDER.fullmatch(name))


def is_output_file(path: str) -> bool:
    """Whether tools leave files of this name. Among tests or changelog fragments, a name like 12.patch is not one."""
    folder, _, name = path.rpartition("/")
    is_meant = is_named_like_a_test(path) or FRAGMENT_FOLDER.fullmatch(folder)
    return bool(_LEFTOVER.fullmatch(name) or (_OUTPUT_FILE.fullmatch(name) and not is_meant))


def is_reproduction(path: str) -> bool:
    """Whether `path` is named as a throwaway script."""
    return bool(_REPRODUCTION.fullmatch(path.rpartition("/")[2]))


def is_project_entry(name: str) -> bool:
    """Whether projects commonly have a file or folder of this name at their top level."""
    return bool(_PROJECT_ENTRY.fullmatch(name))
