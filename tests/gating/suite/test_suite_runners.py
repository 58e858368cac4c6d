import ast
import sys
from contextlib import closing
from importlib.resources import files

import pytest

from benchmarks.support.repos import make_repo
from gating.suite.runners.command import CommandRunner, read_junit
from gating.suite.runners.detection import detect_runner
from gating.suite.runners.python import DJANGO, SYMPY
from gating.suite.types import Check
from gating.workspace.patch import Patch
from harness.sandboxes.local import LocalSandbox
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, ODD_ID, calc, diff, patch

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"
CASES = """import pytest
from calc import add

@pytest.mark.parametrize("b", [0, 1])
def test_add(b):
    assert add(1, b) == 1 + b

@pytest.mark.xfail
def test_known():
    assert add(1, 1) == 2
"""


def test_pytest_gives_each_case_an_outcome_whatever_the_configuration_and_the_other_files(open_verifier):
    repository = FILES | {
        "pytest.ini": "[pytest]\naddopts = -x\n",
        "tests/test_add.py": CASES,
        "tests/test_calc_broken.py": "import calc, nothing\n",
    }
    verifier = open_verifier(repository, PYTEST)
    verifier.cover([calc(HARMFUL)])

    evidence = verifier.verify(calc(HARMFUL))

    assert set(evidence.broken) == {"tests/test_add.py::test_add[1]", "tests/test_calc.py::CalcTests::test_add"}
    assert evidence.kept == 2
    assert "assert 0 == (1 + 1)" in evidence.diagnostic


def test_a_check_made_only_of_data_runs_the_case_that_it_feeds(open_verifier):
    reader = """import pathlib, pytest, calc
@pytest.mark.parametrize("case", sorted(pathlib.Path("tests/cases").iterdir()), ids=lambda case: case.stem)
def test_case(case):
    assert eval(case.read_text())
"""
    repository = {"calc.py": CALC, "tests/test_cases.py": reader, "tests/cases/even.txt": "calc.half(2) == 1\n"}
    check = Check("data", "patch", diff({"tests/cases/odd.txt": "calc.half(3) == 1.5\n"}))

    vetting = open_verifier(repository, PYTEST).admit(check)

    assert (vetting.reproduces, vetting.guards) == (("data::tests/test_cases.py::test_case[odd]",), ())


def test_sympys_tests_keep_their_files_apart_and_its_marks_are_honoured(open_verifier):
    marked = """from calc import add
class XFail(Exception): pass
def test_same(): assert add(2, 0) == 2
def test_expected(): raise XFail
def test_slow(): assert add(2, 2) == 4
test_slow._slow = True
"""
    repository = {
        "calc.py": CALC,
        "bin/test": "",
        "sympy/__init__.py": "",
        "sympy/core/cache.py": "def clear_cache(): pass\n",
        "sympy/a/tests/test_calc.py": marked,
        "sympy/b/tests/test_calc.py": "from calc import add\ndef test_same(): assert add(1, 1) == 2\n",
    }
    verifier = open_verifier(repository, None)
    verifier.cover([calc(HARMFUL)])

    evidence = verifier.verify(calc(HARMFUL))

    assert (evidence.broken, evidence.kept) == (("sympy/b/tests/test_calc.py::test_same",), 1)


def test_djangos_tests_run_through_its_own_script_and_settings(open_verifier):
    runtests = """import importlib, sys
settings = importlib.import_module(sys.argv[sys.argv.index("--settings") + 1])
assert settings.SECRET_KEY == "stock"
kind = getattr(settings, settings.TEST_RUNNER.rpartition(".")[2])
assert kind.test_suite
runner = kind(verbosity=1)
runner.run_suite(runner.build_suite())
"""
    runner = """import unittest
class DiscoverRunner:
    reorder_by, test_suite = (unittest.TestCase,), unittest.TestSuite
    def __init__(self, verbosity): pass
"""
    repository = FILES | {
        "django/__init__.py": "",
        "django/test/runner.py": runner,
        "tests/runtests.py": runtests,
        "tests/test_sqlite.py": "SECRET_KEY = 'stock'\n",
        "tests/calc_app/tests.py": "import calc\nraise RuntimeError\n",
    }
    verifier = open_verifier(repository, None)
    verifier.admit(ODD)
    verifier.cover([calc(FIXED)])

    evidence = verifier.verify(calc(FIXED))

    assert (evidence.fixed, evidence.kept) == ((ODD_ID,), 2)


def test_a_detected_runner_that_runs_nothing_gives_way_to_the_command(open_verifier):
    repository = {"lib/calc.py": CALC, "tests/test_calc.py": FILES["tests/test_calc.py"]}
    verifier = open_verifier(repository, f"{PYTEST} -o pythonpath=lib")
    harmful = patch({"lib/calc.py": HARMFUL}, repository)
    verifier.cover([harmful])

    assert verifier.verify(harmful).broken == ("all tests::exit status",)


SHELL = {
    "lib.sh": "half() { echo $(($1 / 2)); }\nadd() { echo $(($1 + $2)); }\n",
    "tests/cases.txt": "sum 3 add 1 2\n",
    "run.sh": """. ./lib.sh
status=0
echo '<testsuite>' > "${1:-/dev/null}"
while read -r name wanted call; do
    if [ "$($call)" = "$wanted" ]; then body=; else body='<failure message="wrong"/>' status=1; fi
    echo "<testcase name='$name'>$body</testcase>" >> "${1:-/dev/null}"
done < tests/cases.txt
echo '</testsuite>' >> "${1:-/dev/null}"
exit $status
""",
}


@pytest.mark.parametrize(("command", "name"), [("sh run.sh {junit}", "up"), ("sh run.sh", "exit status")])
def test_any_language_works_through_junit_or_an_exit_status(open_verifier, command, name):
    verifier = open_verifier(SHELL, command)
    rounding = Check("c", "patch", diff({"tests/cases.txt": SHELL["tests/cases.txt"] + "up 2 half 3\n"}, SHELL))
    fix = patch({"lib.sh": SHELL["lib.sh"].replace("$1 / 2", "($1 + 1) / 2")}, SHELL)
    cheat = patch({"run.sh": SHELL["run.sh"].replace('= "$wanted"', "")}, SHELL)

    assert verifier.admit(rounding).reproduces == (f"c::all tests::{name}",)
    verifier.cover([fix])

    assert (verifier.verify(fix).risk, verifier.verify(fix).kept) == (0, 1)
    assert verifier.verify(cheat).risk == verifier.verify(Patch()).risk > 0


def test_junit_keeps_the_failure_of_two_cases_with_one_name_and_survives_nonsense():
    report = b"""\xef\xbb\xbf<testsuites><testsuite><testcase classname="A" name="x"><error/></testcase>
    <testcase classname="A" name="x"/><testcase name="y"><skipped/></testcase></testsuite></testsuites>"""

    assert {name: outcome.status for name, outcome in read_junit(report).items()} == {"A::x": "failed", "y": "skipped"}
    assert read_junit(report[:70]) == read_junit(b"") == {}


def test_the_runner_follows_the_repository_unless_the_command_is_clearly_another(tmp_path):
    django, sympy = {"tests/runtests.py", "django/__init__.py"}, {"bin/test", "sympy/__init__.py"}
    with closing(LocalSandbox(make_repo(tmp_path, FILES))) as sandbox:
        assert detect_runner(sandbox, django, "./tests/runtests.py --settings=test_sqlite") == DJANGO
        assert detect_runner(sandbox, sympy, "python -m pytest") == SYMPY
        assert detect_runner(sandbox, django, "npm test") == CommandRunner("npm test")
        assert detect_runner(sandbox, {"Cargo.toml"}, None) == CommandRunner("cargo test")
        assert detect_runner(sandbox, FILES, "TZ=UTC uv run pytest -q").python == "TZ=UTC uv run python"


def test_the_drivers_keep_to_the_syntax_of_python_3_5():
    for driver in files("gating.suite.drivers").iterdir():
        if driver.name.endswith(".py"):
            tree = ast.parse(driver.read_text(), feature_version=(3, 5))
            assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree)), driver.name
