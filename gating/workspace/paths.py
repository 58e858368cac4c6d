"""What a path's name says about it. Rules match whole parts: `src/_pytest/` and `django/test/` are product code."""

import re

_TEST_FOLDER = re.compile(r"tests|__tests__|testdata|(unit|integration|functional|js)_?tests")
# Deeper down these names are usually a product's own helpers for its users' tests, as in numpy/testing.
_TOP_TEST_FOLDER = re.compile(r"(test|testing|spec|src/test|.+/src/test)/")
_TEST_FILE = re.compile(
    r"test_.*\.(py|c|cc|cpp|rb|sh)|.*_test\.(py|go|c|cc|cpp|rb|exs)|(conftest|tests)\.py"
    r"|.*\.(test|spec)\.[cm]?[jt]sx?|.*_spec\.rb"
)

_OUTPUT_FOLDER = re.compile(
    r"_?build|dist|target|htmlcov|node_modules|site-packages|\.?venv|\.eggs|.*\.(egg|dist)-info|result_images|\.?te?mp"
)
_LEFTOVER = re.compile(r".*(\.(orig|rej|bak|backup|swp)|~)|nohup\.out|core(\.\d+)?|\.coverage(\..*)?|\.DS_Store")
_OUTPUT_FILE = re.compile(r".*\.(o|a|so|dylib|pyd|class|log|tmp|out|prof|sqlite3?|patch|diff)")

_REPRODUCTION = re.compile(r"(test_)?(repro|reproduce|reproduction|reproducer|scratch)([_\-.\d].*)?", re.I)
_PROJECT_ENTRY = re.compile(
    r"src|lib|docs?|bin|scripts|include|cmd|internal|pkg|\.github|changelog\.d|changes|news(fragments)?"
    r"|(readme|licen[cs]e|changelog|changes|notice|authors|contributing)(\.\w+)?|(make|docker)file|manifest\.in"
    r"|pyproject\.toml|setup\.(py|cfg)|tox\.ini|requirements.*\.txt|(package|tsconfig)\.json|cargo\.toml|go\.(mod|sum)"
    r"|cmakelists\.txt|\.git(ignore|attributes)|\.editorconfig",
    re.I,
)


def is_test(path: str) -> bool:
    """Whether `path` is a test, or data or configuration that lives among tests."""
    *folders, name = path.split("/")
    return bool(_TEST_FILE.fullmatch(name) or _TOP_TEST_FOLDER.match(path) or any(map(_TEST_FOLDER.fullmatch, folders)))


def is_output_folder(name: str) -> bool:
    """Whether a new folder of this name is one that tools fill."""
    return bool(_OUTPUT_FOLDER.fullmatch(name))


def is_output_file(path: str) -> bool:
    """Whether a new file at `path` is one that a tool left. Among tests, a log or a diff may well be a fixture."""
    name = path.rpartition("/")[2]
    return bool(_LEFTOVER.fullmatch(name) or (_OUTPUT_FILE.fullmatch(name) and not is_test(path)))


def is_reproduction(path: str) -> bool:
    """Whether a new file at `path` is named as a throwaway script."""
    return bool(_REPRODUCTION.fullmatch(path.rpartition("/")[2]))


def is_project_entry(name: str) -> bool:
    """Whether projects commonly have a file or folder of this name at their top level."""
    return bool(_PROJECT_ENTRY.fullmatch(name))
