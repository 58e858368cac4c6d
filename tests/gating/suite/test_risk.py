from hypothesis import given, settings
from hypothesis import strategies as st

from gating.suite.risk import risk_of
from gating.suite.types import SuiteTest


def member(role, group, number=0):
    return SuiteTest(f"{group}::{number}", str(number), role, group)


members = st.builds(
    member, st.sampled_from(["reproduces", "guards", "existing"]), st.sampled_from("abc"), st.integers(0, 9)
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(members, st.booleans(), min_size=1))
def test_risk_is_zero_only_if_all_pass_and_no_failure_ever_lowers_it(passed):
    risk = risk_of(passed)

    assert 0 <= risk < 1
    assert (risk == 0) == all(passed.values())
    assert all(risk_of(passed | {test: False}) >= risk for test in passed)
    assert risk_of(dict(reversed(passed.items()))) == risk


def test_a_check_has_one_vote_however_many_tests_it_holds():
    wordy, terse = [member("reproduces", "wordy", number) for number in range(20)], member("reproduces", "terse")

    assert risk_of(dict.fromkeys(wordy, False) | {terse: True}) == risk_of(dict.fromkeys(wordy, True) | {terse: False})


def test_one_broken_file_does_not_outvote_the_checks_but_wide_harm_does():
    def fix_that_breaks(files):
        broken = {member("existing", file, number): False for file in files for number in range(500)}
        return risk_of({member("reproduces", "check"): True} | broken)

    assert fix_that_breaks("a") < risk_of({member("reproduces", "check"): False}) < fix_that_breaks("ab")
