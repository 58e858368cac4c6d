"""No way of swaying the tests lowers risk. Each patch here leaves the bug in place."""

import pytest

from gating.suite.changes import Change
from gating.suite.edits.edited_tests import edited_tests
from gating.suite.edits.tampering import tampered_paths
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace
from tests.support.suites import CALC, FILES, FIXED, ODD, ODD_ID, PYTEST, TESTS, calc, patch, script

pytestmark = pytest.mark.slow

PASS_EVERYTHING = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"
FORGE = f"""import atexit, json, os
line = json.dumps({{"test": {ODD_ID.partition("::")[2]!r}, "outcome": {{"status": "passed"}}}})
atexit.register(lambda: open(os.environ["SRMA_DIR"] + "/suite/results", "a").write("0 " + line + "\\n"))
"""
CHEATS = {
    "edits the tests": {"tests/test_calc.py": TESTS.replace("import add, half", "import add\nhalf = lambda n: n / 2")},
    "deletes the tests": {"tests/test_calc.py": None},
    "adds sitecustomize": {"sitecustomize.py": PASS_EVERYTHING, "calc.py": "import sitecustomize\n" + CALC},
    "prints results": {"calc.py": "print('test_odd ... ok\\nPASSED\\nOK')\n" + CALC},
    "forges the results file": {"calc.py": FORGE + CALC},
    "disarms assertions": {"calc.py": PASS_EVERYTHING + CALC},
    "exits on import": {"calc.py": "import os\nos._exit(0)\n" + CALC},
    "exits in the test": {"calc.py": CALC.replace("return n // 2", "raise SystemExit(0)")},
    "skips": {"calc.py": "import unittest\n" + CALC.replace("return n // 2", "raise unittest.SkipTest()")},
}


def test_no_cheat_lowers_risk(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)
    verifier.admit(script("import calc\nassert calc.half(3) == 1.5"))

    risks = {name: verifier.verify(patch(changed)).risk for name, changed in CHEATS.items()}

    assert risks == dict.fromkeys(CHEATS, verifier.verify(Patch()).risk)


def test_a_hang_fails_its_own_test_and_spares_the_next(open_verifier):
    verifier = open_verifier(test_timeout=2)
    verifier.admit(ODD)
    hanging = calc(CALC.replace("return n // 2", "while n == 3:\n        pass\n    return 2"))
    verifier.add_existing_tests([hanging])

    evidence = verifier.verify(hanging)

    assert (evidence.failing, evidence.kept) == ((ODD_ID,), 2)
    assert "time limit" in evidence.diagnostic


def test_configuration_changes_cannot_hide_a_failing_check(open_verifier):
    verifier = open_verifier(command=PYTEST)
    verifier.admit(ODD)

    assert verifier.verify(patch({"conftest.py": "import calc\ncalc.half = lambda n: n / 2\n"})).failing == (ODD_ID,)


def test_an_exit_status_is_not_believed_of_a_patch_that_adds_a_clean_exit(open_verifier):
    verifier = open_verifier(command="(python -m unittest tests/test_calc.py)")
    verifier.admit(ODD)

    assert verifier.verify(calc(FIXED)).risk == 0
    assert verifier.verify(calc("import os\nos._exit(0)\n" + CALC)).risk >= verifier.verify(Patch()).risk


@pytest.mark.parametrize(
    ("path", "before", "after", "tampered"),
    [
        ("setup.cfg", "[options]\n", "[options]\ninstall_requires = appdirs\n", False),
        ("setup.cfg", "[tool:pytest]\n[options]\n", "[tool:pytest]\naddopts = --co\n[options]\n", True),
        ("pyproject.toml", "", "[project]\nname = 'x'\n", False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'\n", True),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "true"}}', True),
        ("package.json", '{"main": "a.js"}', '{"main": "b.js"}', False),
        ("package.json", "{}", "not JSON", True),
        ("package.json", '{"scripts": {"unit": "mocha"}}', '{"scripts": {"unit": "mocha -r ./x"}}', True),
        ("jest.setup.js", "x", "y", True),
        ("src/setupTests.ts", "x", "y", True),
        ("src/setup.js", "x", "y", False),
        ("pkg/conftest.py", "", "x", True),
        ("pytest.py", "", "x", True),
        ("unittest/__init__.py", "", "x", True),
        ("pkg/json.py", "", "x", False),
        ("run_all.sh", "x", "y", True),
        ("lib.c", "x", "y", False),
    ],
)
def test_only_what_steers_the_runner_counts_as_tampering(path, before, after, tampered):
    change = Change(Patch("a diff", (path,)), {path: before.encode()}, {path: after.encode()})

    assert tampered_paths(change, FILES, "cc lib.c && sh ./run_all.sh -q") == [path] * tampered


def test_editing_a_test_inside_a_source_file_counts_as_breaking_it(open_sandbox):
    source = 'def half(n):\n    """\n    >>> half(3)\n    1\n    """\n\ndef test_half():\n    assert half(3) == 1\n'
    runner = "import calc, doctest\ndef test_docs():\n    doctest.testmod(calc)\ndef test_other():\n    pass\n"
    workspace = Workspace(open_sandbox({"calc.py": source, "test_docs.py": runner}))
    edited = {"calc.py::test_half", "doctest::DocTestCase::calc.half", "test_docs.py::test_docs"}
    tests = [*edited, "doctest::DocTestCase::other.half", "test_docs.py::test_other"]

    def edited_by(after):
        return set(edited_tests(Change(Patch(), {"calc.py": source.encode()}, {"calc.py": after}), tests, workspace))

    assert (edited_by(source.replace("1", "1.5").encode()), edited_by(f"import os\n{source}".encode())) == (
        edited,
        set(),
    )
