"""Ordering patches of equal risk by comparing them with one another. This needs no model and no further test run."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass
from statistics import fmean

from gating.suite.diagnostics import without_varying_text
from gating.suite.outcomes import PASSED, Outcome
from gating.suite.risk import UNFIXED_WEIGHT, risk_of
from gating.suite.run_suite import SuiteRun
from gating.suite.types import SuiteTest

QUORUM = 3
DOUBT_WEIGHT = 1e-4
"""Small enough that doubt only orders patches of equal risk."""


@dataclass(frozen=True)
class _Features:
    """What the checks saw of a patch, the definitions that it edits, and the words that it adds and removes."""

    behaviour: frozenset[tuple[SuiteTest, str]]
    places: frozenset[tuple[str, str]]
    words: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, run: SuiteRun) -> "_Features":
        lines = re.findall(r"^(?!\+\+\+ |--- )([+-])([^#\n]*)", run.source.patch.text, re.MULTILINE)
        return cls(
            frozenset((test, _answer(outcome)) for test, outcome in run.outcomes.items() if test.role != "existing"),
            frozenset((path, name) for path, names in run.source.symbols.items() for name in ("", *names)),
            frozenset((sign, word) for sign, code in lines for word in re.findall(r"\w+", code)),
        )


def risks_among(base: SuiteRun, rivals: Sequence[SuiteRun], examined: bool = False) -> list[float]:
    """The risk of each of `rivals`, with ties broken by `doubts`. The results compare only with one another.

    Outdated tests do not count, unless the suite was `examined`: then a ruling has retired or upheld them.
    A patch that changes no code has fixed nothing, even if no check shows that.
    """
    # Patches with the same code and the same risk are represented by one of them, so that they get one rank.
    representatives = {_identity(run): run for run in sorted(rivals, key=lambda run: run.source.patch.text)}
    voters = [representatives[_identity(run)] for run in rivals if run.source.fingerprint != base.source.fingerprint]
    excused = frozenset() if examined else outvoted_tests(voters)
    equals = defaultdict(list)
    for run in voters:
        equals[_risk_without(run, excused)].append(run)
    risks = {_identity(run): max(run.evidence.risk, UNFIXED_WEIGHT) for run in rivals}
    for risk, tied in equals.items():
        for run, doubt in zip(tied, doubts(base, tied, excused), strict=True):
            risks[_identity(run)] = min(1, round(risk + DOUBT_WEIGHT * doubt, 10))
    return [risks[_identity(run)] for run in rivals]


def outvoted_tests(rivals: Sequence[SuiteRun]) -> frozenset[SuiteTest]:
    """Tests that passed on the base, and that many patches fail with the same new value.

    The issue probably asks for that value. Many means at least three, over a third of `rivals`, and not all one patch.
    """
    answers = defaultdict(list)
    for run in rivals:
        for test, outcome in run.outcomes.items():
            if test.role != "reproduces" and outcome.failed_an_assertion:
                answers[test, _answer(outcome)].append(run.source.fingerprint)
    return frozenset(
        test
        for (test, _), votes in answers.items()
        if len(votes) >= QUORUM and len(votes) > len(rivals) / 3 and len(set(votes)) > 1
    )


def doubts(base: SuiteRun, tied: Sequence[SuiteRun], excused: Set[SuiteTest]) -> list[float]:
    """How much more doubtful each of these patches is than the least doubtful one, from 0 to 1.

    Independent attempts that are right tend to resemble one another, and wrong ones tend to differ. Resemblance is
    symmetric, so it cannot order fewer than three patches.
    """
    on_base, features = _Features.of(base), list(map(_Features.of, tied))
    totals = [
        fmean(
            [
                _has_a_new_crash(run, base),
                any(run.outcomes.get(test, PASSED).passed for test in excused),
                _likeness(own.behaviour, on_base.behaviour),
                1 - fmean(_likeness(own.behaviour, other.behaviour) for other in features),
                1 - fmean(_likeness(own.places, other.places) for other in features),
                1 - fmean(_likeness(own.words, other.words) for other in features),
            ]
        )
        for run, own in zip(tied, features, strict=True)
    ]
    return [total - min(totals) for total in totals]


def _identity(run: SuiteRun) -> tuple[str, float]:
    return run.source.fingerprint, run.evidence.risk


def _risk_without(run: SuiteRun, excused: Set[SuiteTest]) -> float:
    """A user's own verifier may have changed the risk, so this subtracts from it and does not compute it afresh."""
    counted = {test: passed for test, passed in run.passed.items() if test not in excused}
    return max(0, round(run.evidence.risk - risk_of(run.passed) + risk_of(counted), 10))


def _has_a_new_crash(run: SuiteRun, base: SuiteRun) -> bool:
    """Whether the code raises on an input for which the base returned a value, right or wrong."""
    return any(
        outcome.crashed and not base.outcomes.get(test, PASSED).crashed for test, outcome in run.outcomes.items()
    )


def _likeness(one: Set[Hashable], other: Set[Hashable]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _answer(outcome: Outcome) -> str:
    """What a test saw, without the line numbers in tracebacks, which move with any edit."""
    text = f"{outcome.status} {outcome.line} {outcome.error} {outcome.message} {outcome.output}"
    return without_varying_text(re.sub(r"(line |\.py:)\d+", "", text))
