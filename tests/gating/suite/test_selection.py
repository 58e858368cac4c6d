import pytest

from gating.suite.changes import Change
from gating.suite.existing import selection
from gating.suite.existing.relevance import WordIndex, interleave
from gating.suite.existing.selection import WHOLE_FILE, changed_regions
from gating.suite.symbols import changed_symbols
from tests.support.suites import FILES, HARMFUL, calc, patch

pytestmark = pytest.mark.slow

SOURCES = {
    "shop/money.py": b"def _round_up(x):\n    return x\n\ndef invoice_total(lines):\n    return _round_up(lines)\n",
    "shop/mail.py": b"def send(): pass\n",
    "tests/accounts/tests.py": b"def test_login(): login()\n",
    "tests/billing/tests.py": b"from shop import api\ndef test_sums(): api.invoice_total([])\n",
    "tests/templates/tests.py": b"def test_footer(): render('unsubscribe_link')\n",
    "tests/test_mail.py": b"def test_it(): pass\n",
}


def best(touched, issue=""):
    tests = [path for path in SOURCES if path.startswith("tests/")]
    return WordIndex(lambda paths: SOURCES, tests).rank(touched, issue)[0]


def test_a_file_is_found_by_its_name():
    assert best({"shop/mail.py": []}) == "tests/test_mail.py"


def test_a_private_helper_is_found_through_its_caller():
    assert best({"shop/money.py": ["_round_up"]}) == "tests/billing/tests.py"


def test_a_file_that_is_not_code_is_found_through_the_issue():
    assert best({"shop/page.html": []}, "The unsubscribe_link is lost") == "tests/templates/tests.py"


def test_every_patch_gets_its_best_file_before_any_gets_its_second():
    assert interleave([["a", "b", "c"], ["d", "a"]]) == ["a", "d", "b", "c"]


def test_changed_symbols_are_the_definitions_whose_meaning_changed():
    before = b"LIMIT = 1\nclass A:\n    def f(self): return 1\n    def g(self): return 1\ndef gone(): pass\n"
    after = b"LIMIT = 2\nclass A:\n    def f(self): return (1)  # Same.\n    def g(self): return 2\n"

    assert changed_symbols(before, after) == {"LIMIT", "A.g", "gone"}


MODULE = "import os\nLIMIT = 1\nclass A:\n    SIZE = 1\n    def f(self):\n        return 1\n"


@pytest.mark.parametrize(
    ("after", "lines", "is_confined"),
    [
        (MODULE.replace("return 1", "return 2"), {range(5, 7)}, True),
        ("import re\n" + MODULE + "def new(): pass  # Unused.\n", set(), True),
        (MODULE + "    def g(self): pass\n", {range(3, 7)}, False),
        (MODULE.replace("SIZE = 1", "SIZE = 2"), {range(3, 7)}, False),
        (MODULE.replace("LIMIT = 1", "LIMIT = 2"), {WHOLE_FILE}, False),
        (MODULE.replace("import os", "import posix as os"), {WHOLE_FILE}, False),
        (MODULE + "A.SIZE += 1\n", {WHOLE_FILE}, False),
        (MODULE + "(", {WHOLE_FILE}, False),
    ],
)
def test_only_a_change_inside_functions_is_confined_to_the_tests_that_execute_them(after, lines, is_confined):
    change = Change(patch({"m.py": after}, {"m.py": MODULE}), {"m.py": MODULE.encode()}, {"m.py": after.encode()})

    regions, confined = changed_regions(change)

    assert (set(regions["m.py"]), confined) == (lines, is_confined)


# Only the last test executes `add`, and none of its words say so.
MANY = {
    "calc.py": FILES["calc.py"] + "\n\nTABLE = {'z': add}\n",
    **{f"tests/test_calc_{n}.py": "import calc\ndef test_add():\n    assert calc.half(4) == 2\n" for n in range(10)},
    "tests/test_z.py": "def test_z():\n    assert getattr(__import__('c' 'alc'), 'T' 'ABLE')['z'](1, 2) == 3\n",
}
SUBTRACTS = patch({"calc.py": MANY["calc.py"].replace("a + b", "a - b")}, MANY)


def test_a_small_suite_runs_whole_however_many_files_it_has(open_verifier):
    verifier = open_verifier(MANY)
    verifier.add_existing_tests([SUBTRACTS])

    evidence = verifier.verify(SUBTRACTS)

    assert (evidence.broken, evidence.coverage) == (("tests/test_z.py::test_z",), "11 of 11 existing tests ran.")


def test_a_cap_on_files_holds_and_is_stated(open_verifier):
    verifier = open_verifier(MANY, test_files=2)
    verifier.add_existing_tests([SUBTRACTS])

    assert verifier.deliver(SUBTRACTS).evidence.coverage == "2 of 11 existing tests ran: 9 are beyond --test-files."


def burn(seconds):
    return f"end = time.process_time() + {seconds}\n    while time.process_time() < end: pass"


def test_a_suite_beyond_the_budget_is_chosen_by_what_its_tests_execute(open_verifier):
    slow = "import time\n" + "".join(f"def test_{n}():\n    {burn(0.1)}\n" for n in range(100))
    verifier = open_verifier(MANY | {"tests/test_zz.py": slow}, test_budget=1)
    verifier.add_existing_tests([SUBTRACTS])

    evidence = verifier.deliver(SUBTRACTS).evidence

    assert evidence.broken == ("tests/test_z.py::test_z",)
    assert evidence.ran < evidence.total == 111
    assert "beyond --test-budget" in evidence.not_run


def test_the_best_patch_gets_the_whole_of_a_slow_suite_and_what_it_breaks_then_counts(open_verifier, monkeypatch):
    monkeypatch.setattr(selection, "QUICK_SECONDS", 0)
    hidden = f"import subprocess, time\ndef test_cli():\n    {burn(0.3)}\n"
    hidden += "    assert subprocess.getoutput('python -c \"import calc; print(calc.add(1, 2))\"') == '3'\n"
    verifier = open_verifier({"calc.py": FILES["calc.py"], "tests/test_cli.py": hidden})
    verifier.add_existing_tests([calc(HARMFUL)])
    assert verifier.verify(calc(HARMFUL)).risk == 0

    assert verifier.confirm(calc(HARMFUL))
    assert verifier.verify(calc(HARMFUL)).broken == ("tests/test_cli.py::test_cli",)
