"""Each rerun has a hash seed of its own, which these tests use as a repeatable coin."""

import pytest

from gating.confidence import lower_adaptively
from gating.workspace.patch import Patch
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, TESTS, calc, check, patch

pytestmark = pytest.mark.slow

SEED = "int(__import__('os').environ['PYTHONHASHSEED'])"


def test_a_steady_gain_needs_no_probes(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)

    assert verifier.probe(Patch(), calc(FIXED)) is None


def test_a_fix_that_passed_by_luck_does_not_get_through_the_confidence_gate(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)
    lucky = calc(CALC.replace("n // 2", f"n / 2 if {SEED} == 0 else n // 2"))

    assert verifier.verify(lucky).risk == 0
    assert not lower_adaptively(verifier.probe(Patch(), lucky), cap=9)


def test_probes_sample_both_sides_afresh(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)

    probe = verifier.probe(Patch(), calc(CALC.replace("n // 2", f"n // 2 if {SEED} % 2 else n / 2")))

    assert [probe(), probe()] == [(1, 0), (1, 1)]


def test_an_existing_test_that_fails_once_is_not_broken(open_verifier):
    verifier = open_verifier()
    unlucky = calc(FIXED.replace("a + b", f"a + b if {SEED} else 0"))
    verifier.add_existing_tests([unlucky])

    assert verifier.verify(unlucky).broken == ()


def test_a_test_that_the_base_fails_too_on_its_own_is_not_blamed_on_the_patch(open_verifier):
    unsteady = TESTS.replace("add(1, 2), 3", f"half(1) + {SEED}, 0")
    verifier = open_verifier(FILES | {"tests/test_calc.py": unsteady})
    verifier.add_existing_tests([calc(FIXED)])

    assert verifier.verify(calc(FIXED)).broken == ()


def test_a_test_that_fails_only_after_another_is_broken_although_it_passes_alone(open_verifier):
    tests = "import calc\ndef test_one():\n    assert calc.wrap(1) == [1]\n"
    tests += "def test_two():\n    assert calc.wrap(2) == [2]\n"
    files = {"calc.py": "def wrap(n):\n    return [n]\n", "tests/test_wrap.py": tests}
    leaky = patch({"calc.py": "def wrap(n, into=[]):\n    into.append(n)\n    return into\n"}, files)
    verifier = open_verifier(files)
    verifier.add_existing_tests([leaky])

    assert verifier.verify(leaky).broken == ("tests/test_wrap.py::test_two",)


def test_a_test_that_another_spoils_on_the_base_too_is_not_blamed_on_the_patch(open_verifier):
    spoilt = "import calc\ndef test_a():\n    calc.MARK = 1\ndef test_b():\n    assert not hasattr(calc, 'MARK')\n"
    verifier = open_verifier(FILES | {"tests/test_state.py": spoilt})
    verifier.add_existing_tests([calc(FIXED)])

    assert verifier.verify(calc(FIXED)).risk == 0


def fails_at_first(counter, times):
    """A line of Python that raises the first `times` times that it runs."""
    return f"log = open({str(counter)!r}, 'a'); log.write('.'); log.flush(); assert log.tell() > {times}"


def test_a_chance_failure_on_the_base_does_not_blind_the_verifier(open_verifier, tmp_path):
    unlucky = TESTS.replace("self.assertEqual(add", f"{fails_at_first(tmp_path / 'runs', 1)}; self.assertEqual(add")
    verifier = open_verifier(FILES | {"tests/test_calc.py": unlucky})
    verifier.add_existing_tests([calc(HARMFUL)])

    assert verifier.verify(calc(HARMFUL)).broken


def test_two_chance_failures_of_a_check_last_for_one_round(open_verifier, tmp_path):
    verifier = open_verifier()
    verifier.admit(check(f"self.assertEqual(half(3), 1.5); {fails_at_first(tmp_path / 'runs', 2)}"))
    assert verifier.verify(calc(FIXED)).failing

    verifier.add_existing_tests([calc(FIXED)])

    assert verifier.verify(calc(FIXED)).proves_the_fix
