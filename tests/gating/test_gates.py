import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gating.ascent import State
from gating.common.errors import UserError
from gating.confidence import MAX_PROBES
from gating.gates import gate_named
from gating.verifier import Verdict, Verifier


class Probed(Verifier):
    """Every probe draws `pair`. Without one, a single run settles a comparison."""

    def __init__(self, pair=None):
        self.pair, self.probes = pair, 0

    def verify(self, output):
        raise AssertionError("a gate is given both verdicts")

    def probe(self, committed, candidate):
        return self.pair and self._draw

    def _draw(self):
        self.probes += 1
        return self.pair


def no_judge(kept, candidate):
    raise AssertionError("only the self gate may ask the judge")


def decide(name, before, after, verifier=None, judge=no_judge):
    states = State("old text", "old output", Verdict(before)), State("new text", "new output", Verdict(after))
    return gate_named(name, judge)(*states, verifier or Probed())


@settings(derandomize=True)
@given(st.floats(0, 1), st.floats(0, 1))
def test_only_the_grounded_gates_follow_the_risk(before, after):
    assert decide("grounded", before, after) == decide("grounded-fixed", before, after) == (after < before)
    assert decide("free-form", before, after)
    assert not decide("none", before, after)


@pytest.mark.parametrize("name", ["grounded", "grounded-fixed"])
def test_a_noisy_drop_is_committed_only_if_probes_bear_it_out(name):
    assert decide(name, 1, 0, Probed((1, 0)))
    assert not decide(name, 1, 0, Probed((0.5, 0.5)))


def test_a_tie_is_rejected_without_spending_a_probe():
    verifier = Probed((1, 0))
    assert not decide("grounded", 0.5, 0.5, verifier)
    assert verifier.probes == 0


def test_the_fixed_gate_spends_all_its_probes_and_the_adaptive_gate_stops_when_it_knows():
    fixed, adaptive = Probed((1, 0)), Probed((1, 0))
    decide("grounded-fixed", 1, 0, fixed)
    decide("grounded", 1, 0, adaptive)
    assert (fixed.probes, adaptive.probes) == (MAX_PROBES, 9)


def test_the_self_gate_shows_its_judge_two_texts_and_obeys_it_whatever_the_risk():
    shown = []
    assert decide("self", 0, 1, judge=lambda *texts: not shown.append(texts))
    assert not decide("self", 1, 0, judge=lambda *texts: False)
    assert shown == [("old text", "new text")]


def test_a_gate_loads_from_a_file_as_an_editor_on_windows_saves_it(tmp_path):
    source = (
        "def ties(committed, candidate, verifier):\r\n    return candidate.verdict.risk <= committed.verdict.risk\r\n"
    )
    (tmp_path / "my gates.py").write_bytes(source.encode("utf-8-sig"))
    assert decide(f"{tmp_path}/my gates.py:ties", 0.5, 0.5)
    assert not decide(f"{tmp_path}/my gates.py:ties", 0.5, 0.6)


def test_a_gate_loads_from_a_module():
    assert decide("gating.gates:free_form", 0, 1)


def test_an_unknown_gate_is_refused_with_the_choices():
    with pytest.raises(UserError, match=r"grounded.*free-form.*FILE\.py:NAME"):
        gate_named("strict", no_judge)


@pytest.mark.parametrize("source", [None, "def other(): ...", "def gate(:", "raise RuntimeError('a\\nb')", "gate = 3"])
def test_a_broken_plugin_is_refused_in_one_line_that_names_it(tmp_path, source):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=r"mine\.py:gate") as refusal:
        gate_named(f"{tmp_path}/mine.py:gate", no_judge)
    assert "\n" not in str(refusal.value)
