"""The patch as the user gets it, with its test changes and the checks."""

import pytest

from gating.suite.types import Check
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, ODD_ID, PYTEST, TESTS, calc, diff, patch

pytestmark = pytest.mark.slow

ADD_ID = "tests/test_calc.py::CalcTests::test_add"
SUBTRACTS = TESTS.replace("add(1, 2), 3", "add(1, 2), -1")


@pytest.fixture
def deliver(open_verifier):
    def deliver(changed, *checks, files=FILES, retired=(), **options):
        verifier = open_verifier(files, keep_tests=True, **options)
        for check in checks or [ODD]:
            verifier.admit(check)
        verifier.add_existing_tests([patch(changed, files)])
        verifier.apply_ruling(retired, (), "The issue asks otherwise.")
        return verifier.deliver(patch(changed, files))

    return deliver


def test_a_check_and_the_patchs_own_test_are_both_added_to_one_file(deliver):
    own = TESTS + "\n    def test_own(self):\n        self.assertEqual(half(1), 0.5)\n"

    delivery = deliver({"calc.py": FIXED, "tests/test_calc.py": own})

    assert delivery.evidence.proves_the_fix
    assert "+    def test_own" in delivery.patch.text
    assert "+    def test_odd" in delivery.patch.text


@pytest.mark.parametrize(
    "tests",
    [
        {"tests/test_calc.py": "import missing\n" + TESTS},
        {"tests/test_calc.py": None},
        {"tests/test_calc.py": TESTS.replace("    def test_add", "    @unittest.skip('')\n    def test_add")},
        {"tests/test_calc.py": TESTS.replace("self.assertEqual(add(1, 2), 3)", "pass")},
        {"tests/test_new.py": "def test_new():\n    assert False\n"},
    ],
    ids=["breaks", "deletes", "skips", "weakens", "adds a failing test"],
)
def test_a_right_fix_is_not_proved_if_its_test_changes_do_harm(deliver, tests):
    evidence = deliver({"calc.py": FIXED, **tests}).evidence

    assert evidence.fixed == (ODD_ID,)
    assert evidence.broken


def test_a_retired_test_must_be_updated_and_an_unretired_one_may_not_be(deliver):
    updated = {"calc.py": HARMFUL, "tests/test_calc.py": SUBTRACTS}

    assert deliver({"calc.py": HARMFUL}, retired=[ADD_ID]).evidence.outdated == (ADD_ID,)
    assert deliver(updated, retired=[ADD_ID]).evidence.proves_the_fix
    renamed = updated | {"tests/test_calc.py": SUBTRACTS.replace("test_add", "test_subtract")}
    assert deliver(renamed, retired=[ADD_ID]).evidence.proves_the_fix
    assert deliver(updated).evidence.broken == (ADD_ID,)


def test_a_retired_test_that_is_merely_no_longer_collected_is_not_updated(deliver):
    hidden = {"calc.py": HARMFUL, "tests/test_calc.py": TESTS.replace("test_add", "old_add")}

    assert deliver(hidden, retired=[ADD_ID]).evidence.outdated == (ADD_ID,)


def test_an_updated_case_may_change_its_id(deliver):
    cases = (
        "import pytest, calc\n@pytest.mark.parametrize('n', [3])\ndef test_sum(n):\n    assert calc.add(1, 2) == n\n"
    )
    files = {"calc.py": CALC, "tests/test_sum.py": cases}
    check = Check("c", "patch", diff({"tests/test_odd.py": "import calc\ndef test_odd():\n    assert calc.half(1)\n"}))
    changed = {"calc.py": HARMFUL, "tests/test_sum.py": cases.replace("[3]", "[-1]")}

    assert (
        deliver(changed, check, files=files, retired=["tests/test_sum.py::test_sum[3]"], command=PYTEST).evidence.risk
        == 0
    )


def test_a_check_that_overwrites_existing_tests_judges_the_patch_but_is_not_delivered(deliver):
    overwriting = Check(
        "c", "patch", diff({"tests/test_calc.py": "import calc\ndef test_odd():\n    assert calc.half(1)\n"})
    )

    delivery = deliver({"calc.py": FIXED}, overwriting)

    assert (delivery.patch.paths, delivery.evidence.proves_the_fix) == (("calc.py",), True)
    assert delivery.evidence.undelivered == ("c would change existing tests in tests/test_calc.py",)


def test_only_the_sound_tests_of_a_check_are_delivered(deliver):
    tests = "import calc\n\n\ndef test_odd():\n    assert calc.half(1)\n\n\ndef test_typo():\n    assert clac\n"

    delivery = deliver({"calc.py": FIXED}, Check("c", "patch", diff({"tests/test_odd.py": tests})))

    assert delivery.patch.text.endswith("+def test_odd():\n+    assert calc.half(1)\n")


def test_a_check_that_spoils_a_later_test_is_left_out_and_named(deliver):
    leaky = "import calc\ncalc.add = None\ndef test_odd():\n    assert calc.half(1)\n"

    delivery = deliver({"calc.py": FIXED}, Check("c", "patch", diff({"tests/test_a.py": leaky})))

    assert (delivery.patch.text, delivery.evidence.proves_the_fix) == (calc(FIXED).text, True)
    assert ADD_ID in delivery.evidence.undelivered[0]


def test_falling_below_the_projects_required_coverage_is_a_gap(deliver):
    as_pytest_cov_does = "print('FAIL Required test coverage of 100% not reached. Total coverage: 90.00%')\n"

    [gap] = deliver({"calc.py": FIXED + as_pytest_cov_does}).evidence.gaps

    assert gap.endswith("Required test coverage of 100% not reached")
