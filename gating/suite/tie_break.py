"""Evidence among rival patches, which needs no model: what they all do, and what one does alone."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from gating.suite.bench import Test
from gating.suite.changes import Change
from gating.suite.diagnostics import steady
from gating.suite.outcomes import Outcome
from gating.suite.risk import UNFIXED_WEIGHT, risk_of

QUORUM = 3
DOUBT_WEIGHT = 1e-4
"""Small enough that doubt only orders patches that the suite leaves equal."""


@dataclass(frozen=True)
class SuiteRun:
    """A change, and how each test of the suite ended with it."""

    change: Change
    outcomes: Mapping[Test, Outcome]

    @property
    def risk(self) -> float:
        return self.risk_without(frozenset())

    def risk_without(self, tests: Set[Test]) -> float:
        return risk_of({test: outcome.passed for test, outcome in self.outcomes.items() if test not in tests})

    @cached_property
    def behaviour(self) -> frozenset[tuple[Test, str]]:
        """What the checks saw. Even one that expects the wrong value, or asserts nothing, shows what the code did."""
        return frozenset((test, _seen(outcome)) for test, outcome in self.outcomes.items() if test.role != "existing")

    @cached_property
    def places(self) -> frozenset[tuple[str, str]]:
        return frozenset((path, name) for path, names in self.change.symbols.items() for name in ("", *names))

    @cached_property
    def words(self) -> frozenset[tuple[str, str]]:
        """The words that the diff adds and removes, outside comments."""
        lines = re.findall(r"^(?!\+\+\+ |--- )([+-])([^#\n]*)", self.change.patch.text, re.MULTILINE)
        return frozenset((sign, word) for sign, code in lines for word in re.findall(r"\w+", code))


def risks_among(base: SuiteRun, rivals: Sequence[SuiteRun], examined: bool = False) -> list[float]:
    """The suite's risk for each of `rivals`, with its ties broken by `doubts`. These compare only with one another.

    Outdated tests are left out, unless the suite was `examined`, for then a ruling has retired or upheld them.
    A patch that changes nothing has fixed nothing, even if no check says so.
    """
    first = {rival.change.fingerprint: rival for rival in sorted(rivals, key=lambda rival: rival.change.patch.text)}
    first.pop(base.change.fingerprint, None)
    voters = [first[rival.change.fingerprint] for rival in rivals if rival.change.fingerprint in first]
    excused = frozenset() if examined else outdated(voters)
    equals = defaultdict(list)
    for rival in voters:
        equals[rival.risk_without(excused)].append(rival)
    risks = {base.change.fingerprint: max(base.risk, UNFIXED_WEIGHT)}
    for risk, tied in equals.items():
        for rival, doubt in zip(tied, doubts(base, tied, excused), strict=True):
            risks[rival.change.fingerprint] = round(risk + DOUBT_WEIGHT * doubt, 10)
    return [risks[rival.change.fingerprint] for rival in rivals]


def outdated(rivals: Sequence[SuiteRun]) -> frozenset[Test]:
    """Tests that passed on the base, to which many patches give one and the same new answer.

    The issue probably asks for that answer. Many is a quorum that is over a third of `rivals` and not all one patch.
    """
    answers = defaultdict(list)
    for rival in rivals:
        for test, outcome in rival.outcomes.items():
            if test.role != "reproduces" and outcome.refused:
                answers[test, _seen(outcome)].append(rival.change.fingerprint)
    return frozenset(
        test
        for (test, _), votes in answers.items()
        if len(votes) >= QUORUM and len(votes) > len(rivals) / 3 and len(set(votes)) > 1
    )


def doubts(base: SuiteRun, tied: Sequence[SuiteRun], excused: Set[Test]) -> list[float]:
    """How much more doubtful each of these equally risky patches is than the least doubtful, from 0 to 1.

    Independent attempts that are right tend to resemble one another, while each wrong one is wrong in its own way.
    Resemblance is symmetric, so it says nothing about fewer than three.
    """
    totals = [
        fmean(
            [
                _crashes_anew(rival, base),
                any(rival.outcomes[test].passed for test in excused),
                _likeness(rival.behaviour, base.behaviour),
                1 - fmean(_likeness(rival.behaviour, other.behaviour) for other in tied),
                1 - fmean(_likeness(rival.places, other.places) for other in tied),
                1 - fmean(_likeness(rival.words, other.words) for other in tied),
            ]
        )
        for rival in tied
    ]
    return [total - min(totals) for total in totals]


def _crashes_anew(rival: SuiteRun, base: SuiteRun) -> bool:
    """Whether the code raises on an input to which the base gave an answer, right or wrong."""
    return any(outcome.crashed and not base.outcomes[test].crashed for test, outcome in rival.outcomes.items())


def _likeness(one: Set[Hashable], other: Set[Hashable]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _seen(outcome: Outcome) -> str:
    """Without line numbers in tracebacks, which move with any edit."""
    text = f"{outcome.status} {outcome.line} {outcome.error} {outcome.message} {outcome.output}"
    return steady(re.sub(r"(line |\.py:)\d+", "", text))
