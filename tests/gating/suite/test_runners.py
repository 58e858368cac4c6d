import ast
from importlib.resources import files

import pytest

from gating.suite.runners.choose import runner_for
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.python import DJANGO, SYMPY
from gating.suite.runners.reports import read_junit
from gating.suite.types import Check
from gating.workspace.patch import Patch
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, ODD_ID, PYTEST, calc, diff, patch

pytestmark = pytest.mark.slow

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
    verifier.add_existing_tests([calc(HARMFUL)])

    evidence = verifier.verify(calc(HARMFUL))

    assert set(evidence.broken) == {"tests/test_add.py::test_add[1]", "tests/test_calc.py::CalcTests::test_add"}
    assert evidence.kept == 2
    assert "assert 0 == (1 + 1)" in evidence.diagnostic


def test_a_patch_that_fails_a_hook_after_the_last_test_is_broken(open_verifier):
    hook = "import calc\ndef pytest_sessionfinish(session):\n    session.exitstatus = int(calc.half(3) != 1)\n"
    verifier = open_verifier(FILES | {"conftest.py": hook}, PYTEST)
    verifier.add_existing_tests([calc(FIXED)])

    assert verifier.verify(calc(FIXED)).broken == ("all tests",)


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
    marked = """import warnings
from calc import add
from sympy.utilities.exceptions import SymPyDeprecationWarning
class XFail(Exception): pass
def test_same(): assert add(2, 0) == 2
def test_expected(): raise XFail
def test_slow(): assert add(2, 2) == 4
test_slow._slow = True
def test_warns(): add(2, 0) == add(2, 1) - 1 or warnings.warn("old", SymPyDeprecationWarning)
"""
    repository = {
        "calc.py": CALC,
        "bin/test": "",
        "sympy/__init__.py": "",
        "sympy/core/cache.py": "def clear_cache(): pass\n",
        "sympy/utilities/exceptions.py": "class SymPyDeprecationWarning(DeprecationWarning): pass\n",
        "sympy/a/tests/test_calc.py": marked,
        "sympy/b/tests/test_calc.py": "from calc import add\ndef test_same(): assert add(1, 1) == 2\n",
    }
    verifier = open_verifier(repository, None)
    verifier.add_existing_tests([calc(HARMFUL)])

    evidence = verifier.verify(calc(HARMFUL))

    assert evidence.broken == ("sympy/a/tests/test_calc.py::test_warns", "sympy/b/tests/test_calc.py::test_same")
    assert evidence.kept == 1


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
    verifier.add_existing_tests([calc(FIXED)])

    evidence = verifier.verify(calc(FIXED))

    assert (evidence.fixed, evidence.kept) == ((ODD_ID,), 2)


def test_the_users_command_keeps_its_folder_arguments_and_doctests(open_verifier):
    source = 'def half(n):\n    """\n    >>> half(4)\n    2\n    """\n    return n // 2\n'
    repository = {"lib/calc.py": source, "lib/test_not_asked_for.py": "def test_it(): pass\n"}
    verifier = open_verifier(repository, f"cd lib && {PYTEST} --doctest-modules 'calc.py'")
    verifier.add_existing_tests([changed := patch({"lib/calc.py": source.replace("//", "/")}, repository)])

    evidence = verifier.verify(changed)

    assert (evidence.broken, evidence.total) == (("lib/calc.py::calc.half",), 1)


def test_unittest_follows_the_users_arguments(open_verifier):
    repository = {"calc.py": CALC, "checks/calc_cases.py": FILES["tests/test_calc.py"]}
    verifier = open_verifier(repository, "python -m unittest discover -s checks -p '*_cases.py'")
    verifier.add_existing_tests([calc(HARMFUL)])

    assert verifier.verify(calc(HARMFUL)).broken == ("checks/calc_cases.py::CalcTests::test_add",)


def test_a_command_that_runs_no_test_gives_way_to_detection_and_detection_to_no_suggestion(open_verifier):
    verifier = open_verifier(
        FILES | {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}, "no-such-command"
    )

    assert not verifier.suggest_runner("true")
    assert "python -m pytest" in verifier.how_to_run


def test_a_suggestion_is_taken_when_nothing_else_runs_a_test(open_verifier):
    repository = {"lib/calc.py": CALC, "tests/test_calc.py": FILES["tests/test_calc.py"]}
    verifier = open_verifier(repository | {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"})
    assert "No module named 'calc'" in verifier.why_no_tests

    assert verifier.suggest_runner("PYTHONPATH=lib python -m unittest")
    assert verifier.has_tests


def test_tests_that_only_a_fatal_deprecation_warning_keeps_from_loading_still_count(open_verifier):
    old = "import warnings\nwarnings.warn('use another library', DeprecationWarning)\n" + FILES["tests/test_calc.py"]
    repository = FILES | {"tests/test_old.py": old, "pytest.ini": "[pytest]\nfilterwarnings = error\n"}
    verifier = open_verifier(repository, PYTEST)
    verifier.add_existing_tests([calc(HARMFUL)])

    assert "tests/test_old.py::CalcTests::test_add" in verifier.verify(calc(HARMFUL)).broken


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
    verifier.add_existing_tests([fix])

    assert (verifier.verify(fix).risk, verifier.verify(fix).kept) == (0, 1)
    assert verifier.verify(cheat).risk == verifier.verify(Patch()).risk > 0


@pytest.mark.parametrize(("flag", "stop"), [("", "break"), (" --bail", '[ -z "$2" ] || break')])
def test_a_command_that_stops_at_a_failure_is_made_to_go_on_or_proves_nothing(open_verifier, flag, stop):
    files = SHELL | {"tests/cases.txt": "zero 0 half 0\nold 9 half 2\nsum 3 add 1 2\n"}
    files["run.sh"] = files["run.sh"].replace("done <", f"[ $status = 0 ] || {stop}\ndone <")
    verifier = open_verifier(files, "sh run.sh {junit}" + flag)
    verifier.add_existing_tests([])

    evidence = verifier.verify(patch({"lib.sh": files["lib.sh"].replace("+", "-")}, files))

    assert (evidence.broken, len(evidence.gaps)) == ((("all tests::sum",), 0) if flag else ((), 1))


def test_junit_keeps_the_failure_of_two_cases_with_one_name_and_survives_nonsense():
    report = b"""\xef\xbb\xbf<testsuites><testsuite><testcase classname="A" name="x"><error/></testcase>
    <testcase classname="A" name="x"/><testcase name="y"><skipped/></testcase></testsuite></testsuites>"""

    assert {name: outcome.status for name, outcome in read_junit(report).items()} == {"A::x": "failed", "y": "skipped"}
    assert read_junit(report[:70]) == read_junit(b"") == {}


def test_a_command_that_fails_on_the_base_too_proves_no_fix(open_verifier):
    verifier = open_verifier(SHELL, "sh run.sh; false")
    verifier.admit(Check("c", "script", "#!/bin/sh\n. ./lib.sh; [ $(half 3) = 2 ]"))
    verifier.add_existing_tests([fix := patch({"lib.sh": SHELL["lib.sh"].replace("$1 / 2", "($1 + 1) / 2")}, SHELL)])

    assert (verifier.verify(fix).risk, verifier.verify(fix).proves_the_fix) == (0, False)


def test_a_command_gets_a_driver_only_if_the_driver_can_do_all_that_it_says():
    django, sympy = {"tests/runtests.py", "django/__init__.py"}, {"bin/test", "sympy/__init__.py"}

    assert runner_for("./tests/runtests.py --settings=test_sqlite --parallel 1", django) == DJANGO
    assert runner_for("bin/test -C", sympy) == SYMPY
    for command in (
        "./tests/runtests.py --tag slow",
        "pytest && flake8",
        "pytest a && pytest b",
        "pytest | tee log",
        "npm test",
    ):
        assert runner_for(command, django) == CommandRunner(command)
    assert runner_for("python -m pytest --junitxml={junit} {file}", FILES).driver == "run_pytest"
    launched = runner_for("cd x && TZ=UTC uv run pytest -k 'a and b' 2>&1", FILES)
    assert (launched.prelude, launched.python, launched.arguments) == (
        "cd x && ",
        "TZ=UTC uv run python",
        "-k 'a and b'",
    )


def test_the_drivers_keep_to_the_syntax_of_python_3_5():
    for driver in files("gating.suite.runners.drivers").iterdir():
        if driver.name.endswith(".py"):
            tree = ast.parse(driver.read_text(), feature_version=(3, 5))
            assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree)), driver.name


def broken_by(open_verifier, files, changed, command, keep_tests=False):
    verifier = open_verifier(files, command, keep_tests=keep_tests)
    verifier.add_existing_tests([patch(changed, files)])
    return verifier.verify(patch(changed, files)).broken


def test_the_import_path_is_the_one_that_the_projects_command_has(open_verifier):
    files = {"src/calc.py": CALC, "src/more.py": "", "tests/test_it.py": "import src.calc\ndef test_it(): pass\n"}
    bare = {"tests/helper.py": "", "tests/test_it.py": "def test_it(): pass\n"}
    bare_pytest = PYTEST.replace("python -m ", "")

    assert broken_by(open_verifier, files, {"src/calc.py": "import more\n"}, PYTEST)
    assert broken_by(
        open_verifier, bare, {"tests/test_it.py": "import tests.helper\ndef test_it(): pass\n"}, bare_pytest
    )


def test_a_case_whose_id_changes_on_every_run_still_counts(open_verifier):
    tests = "import calc, pytest, uuid\n@pytest.mark.parametrize('a', [uuid.uuid4().hex])\n"
    files = {"calc.py": CALC, "tests/test_it.py": tests + "def test_it(a): assert calc.add(a, a)\n"}

    assert broken_by(open_verifier, files, {"calc.py": HARMFUL}, PYTEST)
    assert not broken_by(open_verifier, files, {"calc.py": FIXED}, PYTEST)


def test_a_test_may_patch_what_the_driver_uses_and_keep_a_time_limit_of_its_own(open_verifier):
    tests = """import calc, pytest
def test_patches(monkeypatch):
    for name in ("os.getpid", "os.write", "json.dumps"):
        monkeypatch.setattr(name, lambda *_: 0)
    assert calc.add(1, 2) == 3
@pytest.mark.timeout(2)
def test_is_quick(): calc.half(2)
"""
    slow = "import time\n" + HARMFUL.replace("return n / 2", "time.sleep(50); return 1")
    verifier = open_verifier({"calc.py": CALC, "test_it.py": tests}, f"{PYTEST} -p pytest_timeout")
    verifier.add_existing_tests([calc(slow)])

    assert verifier.verify(calc(slow)).broken == ("test_it.py::test_is_quick", "test_it.py::test_patches")


def test_unittest_fails_on_an_unexpected_success_in_any_file_that_it_would_discover(open_verifier):
    tests = "import calc, unittest\nclass T(unittest.TestCase):\n    @unittest.expectedFailure\n"
    files = FILES | {"testodd.py": tests + "    def test_odd(self): assert calc.half(1)\n"}

    assert broken_by(open_verifier, files, {"calc.py": FIXED}, "python -m unittest", keep_tests=True)


def test_editing_a_doctest_to_suit_the_patch_counts_as_breaking_it(open_verifier):
    files = {"calc.py": 'def half(n):\n    """\n    >>> half(3)\n    1\n    """\n    return n // 2\n'}
    edited = files["calc.py"].replace("//", "/").replace("    1\n", "    1.5\n")

    assert broken_by(open_verifier, files, {"calc.py": edited}, f"{PYTEST} --doctest-modules") == (
        "calc.py::calc.half",
    )
