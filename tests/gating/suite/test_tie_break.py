from hypothesis import given, settings
from hypothesis import strategies as st

from gating.suite.changes import Change
from gating.suite.outcomes import Outcome
from gating.suite.risk import risk_of
from gating.suite.run_suite import SuiteRun
from gating.suite.tie_break import risks_among
from gating.suite.types import Evidence, SuiteTest
from tests.support.suites import CALC, calc

CHECK = SuiteTest("check", "check", "reproduces", "check")
SCRIPT = SuiteTest("script", "script", "guards", "script")
OLD = SuiteTest("old", "old", "existing", "tests.py")
PASSED, REFUSED = Outcome("passed"), Outcome("failed", error="AssertionError", own=True)
CRASHED = Outcome("failed", error="TypeError")


def run_of(change, outcomes):
    return SuiteRun(change, outcomes, Evidence(risk_of({test: outcome.passed for test, outcome in outcomes.items()})))


BASE = run_of(Change(), {CHECK: REFUSED, SCRIPT: Outcome("passed", output="1"), OLD: PASSED})


def rival(expression, check=PASSED, printed="1.5", old=PASSED, replacing="n // 2"):
    source = CALC.replace(replacing, expression)
    change = Change(calc(source), {"calc.py": CALC.encode()}, {"calc.py": source.encode()})
    return run_of(change, {CHECK: check, SCRIPT: Outcome("passed", output=printed), OLD: old})


def is_last(risks):
    return risks[-1] > max(risks[:-1])


def test_two_patches_that_behave_alike_tie_whatever_their_size():
    assert risks_among(BASE, [rival("n / 2"), rival("float(n) / float(1 + 1) + 0 * n")]) == [0, 0]


def test_a_new_crash_loses_to_a_wrong_answer():
    assert is_last(risks_among(BASE, [rival("x", check=REFUSED), rival("y", check=CRASHED)]))


def test_a_patch_that_leaves_a_scripts_output_as_it_was_loses():
    assert is_last(risks_among(BASE, [rival("x"), rival("y", printed="1")]))


def test_the_odd_one_out_of_three_loses():
    assert is_last(risks_among(BASE, [rival("x"), rival("y"), rival("z", printed="2")]))
    assert is_last(risks_among(BASE, [rival("x"), rival("y"), rival("z", replacing="a + b")]))


def test_agreement_never_outweighs_a_test():
    assert is_last(risks_among(BASE, [rival("y"), *[rival("x", check=REFUSED)] * 4])[:2])


def test_an_old_assertion_that_three_patches_fail_alike_is_excused_unless_an_examiner_had_its_say():
    rivals = [*(rival(name, old=REFUSED) for name in "xyz"), rival("w")]

    assert is_last(risks_among(BASE, rivals))
    assert risks_among(BASE, rivals, examined=True)[0] > 0.01
    assert risks_among(BASE, rivals[1:])[0] > 0.01


def test_changing_nothing_is_no_fix_even_without_checks():
    base = run_of(Change(), {OLD: PASSED})

    assert is_last(risks_among(base, [run_of(rival("x").source, {OLD: REFUSED}), base]))


ways = st.tuples(st.sampled_from([PASSED, REFUSED, CRASHED]), st.sampled_from("12"), st.sampled_from([PASSED, REFUSED]))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(ways, min_size=1, max_size=6))
def test_risks_are_in_range_and_depend_on_neither_order_nor_comments(conducts):
    rivals = [rival(f"n / {number}", *conduct) for number, conduct in enumerate(conducts)]
    rivals.append(rival("(n/0)  # A twin of the first.", *conducts[0]))

    risks = risks_among(BASE, rivals)

    assert all(0 <= risk <= 1 for risk in risks)
    assert risks[0] == risks[-1]
    assert risks_among(BASE, rivals[::-1]) == risks[::-1]
