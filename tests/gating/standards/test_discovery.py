import random
import shlex

import pytest

from gating.standards.discovery import find_standards
from gating.standards.packages import python_packages

SOURCES = dict.fromkeys(["src/app.py", "src/gen/pb.py", "tests/test_app.py", "docs/conf.py"], "")
WORKFLOW = ".github/workflows/ci.yml"
PRE_COMMIT = ".pre-commit-config.yaml"


def standards(files, *commands):
    files = SOURCES | files
    return {each.tool.name: each for each in find_standards(files, lambda path: files.get(path, ""), *commands)}


def covered(standard):
    return list(standard.covered(SOURCES))


def workflow(*steps):
    return {WORKFLOW: "jobs:\n  lint:\n    steps:\n" + "".join(f"      - {step}\n" for step in steps)}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({}, []),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["ruff", "mypy"]\n'}, []),
        ({"pyproject.toml": "\ufeff[tool.ruff]\r\n[tool.black]\r\n[tool.mypy]\r\n"}, ["ruff check", "mypy", "black"]),
        ({"ruff.toml": "[format]\n"}, ["ruff check", "ruff format"]),
        ({"setup.cfg": "[flake8]\n[tool:isort]\n[mypy-six.*]\n"}, ["flake8", "mypy", "isort"]),
        ({"pyproject.toml": "[tool.black]\n", **workflow("run: uvx ruff format --check")}, ["ruff format"]),
        (workflow("run: pip install ruff black", "run: mypy --version", "name: flake8"), []),
        (workflow("run: flake8 . --exit-zero", "run: mypy || true", "{run: black ., continue-on-error: true}"), []),
        (workflow("{run: mypy, working-directory: other}", "run: cd other && flake8"), []),
        (workflow("uses: astral-sh/ruff-action@v3", "uses: psf/black@stable"), ["ruff check", "black"]),
        (workflow("run: cargo +nightly fmt --check && cargo clippy -- -D warnings"), ["clippy", "rustfmt"]),
        (workflow('run: test -z "$(gofmt -l .)"', "run: go vet ./..."), ["go vet", "gofmt"]),
        ({".pylintrc": "[MAIN]\n", **workflow("run: pyflakes src; pycodestyle")}, ["pyflakes", "pycodestyle"]),
        (workflow("run: python -m pylint -E src"), ["pylint"]),
        ({"Makefile": 'lint:\n\ttest -z "$$(gofmt -s -l .)"\n'}, ["gofmt"]),
        ({"go.mod": "module example.com/a\n"}, ["vet of go test", "gofmt"]),
        (
            {"package.json": '{"scripts": {"lint": "eslint . && npx tsc"}, "prettier": {}}'},
            ["eslint", "tsc", "prettier"],
        ),
        ({"tox.ini": "[testenv]\ndeps =\n  black\ncommands =\n  {envpython} -m flake8\n  - mypy\n"}, ["flake8"]),
        ({"tox.toml": '[env.a]\ndeps = ["black"]\ncommands = [["mypy", "src"]]\n'}, ["mypy"]),
        ({"noxfile.py": 'session.install("black")\nsession.run(\n"ruff", "check", ".")\n'}, ["ruff check"]),
        ({"Makefile": "mypy: x\n\t@$(BIN)/isort -c .\n\tuv run --group dev black .\n"}, ["isort", "black"]),
        ({"scripts/check": "${PREFIX}ruff format --diff\n# mypy\n"}, ["ruff format"]),
    ],
)
def test_only_tools_that_the_project_uses_are_found(files, names):
    assert list(standards(files)) == names


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        (workflow("run: black --check src/ tests"), ["src/app.py", "src/gen/pb.py", "tests/test_app.py"]),
        (workflow("run: flake8 --exclude docs,gen"), ["src/app.py", "tests/test_app.py"]),
        ({"Makefile": "CODE := docs\nlint:\n\truff check --fix src\n\truff check $(CODE)\n"}, ["docs/conf.py"]),
        ({"tox.ini": "[testenv]\ncommands = mypy {posargs:src/gen}\n"}, ["src/gen/pb.py"]),
        ({".flake8": "[flake8]\nextend_exclude =\n  src/gen/\n  test*\n"}, ["src/app.py", "docs/conf.py"]),
        ({"pyproject.toml": "[tool.black]\nexclude = '''\n/( gen\n | docs | tests )/\n'''"}, ["src/app.py"]),
        ({"mypy.ini": "[mypy]\nexclude = ^docs/\n"}, ["src/app.py", "src/gen/pb.py"]),
        ({PRE_COMMIT: "exclude: gen\nrepos: [{hooks: [{id: ruff, files: ^src/}]}]"}, ["src/app.py"]),
        ({PRE_COMMIT: "exclude: ^(?!src/)\nrepos: [{hooks: [{id: ruff, exclude: /src/|/gen/}]}]"}, ["src/app.py"]),
    ],
)
def test_a_tool_covers_the_files_that_the_project_runs_it_on(files, paths):
    [standard] = standards(files).values()
    assert covered(standard) == paths


@pytest.mark.parametrize(
    ("files", "has", "lacks"),
    [
        (workflow("run: flake8 . --count --select=E9,F63"), "--select E9,F63", "--count"),
        ({PRE_COMMIT: "repos: [{hooks: [{id: ruff, args: [--fix, --select, I]}]}]"}, "--select I", "--fix "),
        (workflow("run: eslint -c docs/conf.py -- src"), "-c docs/conf.py", "-- "),
        ({PRE_COMMIT: "repos: [{hooks: [{id: mypy}]}]"}, "--ignore-missing-imports", "src"),
        ({PRE_COMMIT: "repos: [{hooks: [{id: a, entry: uv run mypy --strict src}]}]"}, "--strict", "a b.py"),
        ({"pyproject.toml": '[tool.mypy]\nfiles = ["src"]\n'}, "mypy", "a b.py"),
        (workflow("run: cargo clippy --all-targets -- -D warnings -W clippy::pedantic"), "-- -W clippy::ped", "-D"),
    ],
)
def test_the_projects_options_are_kept_unless_they_fix_or_only_shape_output(files, has, lacks):
    [standard] = standards(files).values()
    command = standard.command(standard.tool.check, ["a b.py"])
    assert has in command
    assert lacks not in command


@pytest.mark.parametrize(
    "files",
    [
        workflow("run: mypy src/gen", "run: mypy tests", "run: mypy src/gen", "run: mypy --python-version 3.8 docs"),
        {PRE_COMMIT: "repos: [{hooks: [{id: ruff, files: gen}, {id: ruff, files: tests, args: [--select, I]}]}]"},
    ],
)
def test_a_tool_may_run_once_for_each_part_of_the_project(files):
    found = find_standards(SOURCES | files, lambda path: files.get(path, ""))
    assert list(map(covered, found)) == [["src/gen/pb.py"], ["tests/test_app.py"]]


def test_given_commands_replace_the_tools_of_their_kind_and_file_names_stay_text():
    found = standards({"pyproject.toml": "[tool.ruff]\n[tool.black]\n"}, "make lint\n\npylint {files:src/*.py}")

    assert list(found) == ["make lint", "pylint {files:src/*.py}", "black"]
    pylint = found["pylint {files:src/*.py}"]
    assert covered(pylint) == ["src/app.py", "src/gen/pb.py"]
    assert shlex.split(pylint.command(pylint.tool.check, ["$(id).py", "-x.py"])) == ["pylint", "$(id).py", "./-x.py"]


HOOKS = """repos:
  - rev: 0123abc  # frozen: v0.6.9
    hooks: [{id: ruff}, {id: ruff-format}]
  - rev: v1.11.2
    hooks: [{id: mypy, additional_dependencies: [types-six, --index-url=x, "a @ https://example.invalid/a.zip"]}]
"""


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({PRE_COMMIT: HOOKS}, [("ruff==0.6.9",), ("mypy==1.11.2", "types-six")]),
        ({"ruff.toml": "", "uv.lock": '[[package]]\nname = "ruff"\nversion = "0.9.1"\n'}, [("ruff==0.9.1",)]),
        ({"pyproject.toml": 'dev = ["black >= 23, <24"]\n[tool.black]\n'}, [("black>=23,<24",)]),
        (
            {".flake8": "", "requirements/dev.txt": "flake8-bugbear==24.1\r\nflake8\r\nflake8-noqa\r\n"},
            [("flake8", "flake8-bugbear==24.1", "flake8-noqa")],
        ),
        ({"go.mod": "module a\n"}, []),
    ],
)
def test_packages_have_the_projects_versions(files, packages):
    assert python_packages(files, lambda path: files.get(path, "")) == packages


def test_no_configuration_is_too_odd_to_read():
    names = [PRE_COMMIT, WORKFLOW, "pyproject.toml", "tox.ini", "package.json", "Makefile", "noxfile.py", "mypy.ini"]
    parts = ["repos: [{hooks: [{id: mypy, files: '(', ", "args: 1", "entry: ''", "}]}]", "run: ", "mypy ", "--exclude"]
    parts += ["[tool.black]\n", "[mypy]\n", "exclude = ", "commands = ", "1: 2", "\n", "\t", "'", "[", "{a,b}*", "\0"]
    parts += ["&a [*a]", "2001-13-45", "uses: psf/black", "with: 3", "flake8 ", "-p"]
    for seed in range(300):
        choose = random.Random(seed).choices
        files = {name: "".join(choose(parts, k=6)) for name in choose(names, k=3)}
        for standard in standards(files).values():
            assert set(covered(standard)) <= SOURCES.keys()
        assert all(python_packages(files, lambda path, files=files: files.get(path, "")))
