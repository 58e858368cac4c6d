import pytest

from gating.suite.types import Check, Vetting
from gating.workspace.patch import Patch
from tests.support.suites import FIXED, ODD, ODD_ID, TESTS, calc, check, diff, script

pytestmark = pytest.mark.slow

MIXED = """import os
import unittest

from calc import add, half


def test_reproduces():
    assert half(3) == 1.5


def test_guards():
    assert add(0, 0) == 0


def test_misspelt():
    assert halve(3) == 1.5


def test_needs_a_library():
    import no_such_library


def test_unstable():
    assert os.environ["PYTHONHASHSEED"] == "1"


@unittest.skip("later")
def test_skipped():
    pass
"""


def test_each_test_of_a_check_is_vetted_on_its_own(open_verifier):
    verifier = open_verifier()

    vetting = verifier.admit(Check("new", "patch", diff({"tests/test_new.py": MIXED})))

    assert vetting.reproduces == ("new::tests/test_new.py::test_reproduces",)
    assert vetting.guards == ("new::tests/test_new.py::test_guards",)
    problems = {problem.split()[0].rpartition("::")[2]: problem for problem in vetting.problems}
    assert "NameError" in problems["test_misspelt"]
    assert "mistake of its own" in problems["test_needs_a_library"]
    assert "unstable" in problems["test_unstable"]
    assert "skipped" in problems["test_skipped"]
    assert "left: 1\n  right: 1.5" in verifier.verify(Patch()).diagnostic


def test_checks_that_cannot_run_are_dropped_with_a_reason_and_outvote_nothing(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)
    unfit = {
        "cannot be collected": Check("a", "patch", diff({"tests/test_calc.py": TESTS + "def test_(:\n"})),
        "does not apply": Check("b", "patch", "This is no diff."),
        "adds or changes no test": Check("c", "patch", diff({"calc.py": FIXED})),
        "mistake of its own": script("print('unclosed"),
    }

    for reason, unfit_check in unfit.items():
        vetting = verifier.admit(unfit_check)
        assert vetting == Vetting(problems=vetting.problems)
        assert reason in vetting.problems[0]
    assert verifier.verify(calc(FIXED)).risk == 0


def test_a_module_that_the_issue_asks_for_may_be_missing(open_verifier):
    verifier = open_verifier(issue="Add a module named thirds.")

    assert verifier.admit(script("import thirds")).reproduces == ("script",)


def test_checks_may_change_the_same_file_and_a_name_admitted_again_is_replaced(open_verifier):
    verifier = open_verifier()
    verifier.admit(check("self.assertEqual(half(3), 2)"))
    other = verifier.admit(check("self.assertEqual(half(5), 2.5)", "five"))
    assert verifier.verify(calc(FIXED)).failing == (ODD_ID,)

    verifier.admit(ODD)

    assert verifier.verify(calc(FIXED)).fixed == (ODD_ID, *other.reproduces)


def test_a_script_may_end_itself_with_status_zero(open_verifier):
    verifier = open_verifier()
    verifier.admit(script("import sys\nfrom calc import half\nsys.exit(half(3) != 1.5)\n"))

    assert verifier.verify(calc(FIXED)).fixed == ("script",)


def test_a_script_in_another_language_is_judged_by_its_status_on_the_patched_tree(open_verifier):
    verifier = open_verifier()

    assert verifier.admit(script("#!/bin/sh\n! grep // calc.py", "shell")).reproduces == ("shell",)
    assert verifier.verify(calc(FIXED)).fixed == ("shell",)


@pytest.mark.parametrize(
    ("body", "is_admitted"),
    [("compile('half(', 'output', 'exec')", True), ("raise ConnectionError('no server')", False)],
)
def test_a_syntax_error_in_other_code_reproduces_and_a_missing_network_does_not(open_verifier, body, is_admitted):
    assert bool(open_verifier().admit(check(body)).reproduces) == is_admitted
