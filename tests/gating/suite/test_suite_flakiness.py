"""Each rerun has a hash seed of its own, which these tests use as a repeatable coin."""

from gating.confidence import lower_adaptively
from gating.workspace.patch import Patch
from tests.support.suites import CALC, FILES, FIXED, ODD, TESTS, calc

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
    verifier.cover([unlucky])

    assert verifier.verify(unlucky).broken == ()


def test_a_test_that_the_base_fails_too_on_its_own_is_not_blamed_on_the_patch(open_verifier):
    unsteady = TESTS.replace("add(1, 2), 3", f"half(1) + {SEED}, 0")
    verifier = open_verifier(FILES | {"tests/test_calc.py": unsteady})
    verifier.cover([calc(FIXED)])

    assert verifier.verify(calc(FIXED)).broken == ()
