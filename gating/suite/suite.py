"""The state of the suite: its checks, its existing tests, and the rulings on them."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from gating.suite.existing.selection import TestIds
from gating.suite.types import Check, SuiteTest, VettedCheck


@dataclass(frozen=True, eq=False)
class Suite:
    """A change makes a new Suite, so a verdict holds for as long as the verifier has the same object.

    `existing` are the existing tests that every proposal faces. `retired` gives the reason for each test that a ruling
    took out, and `upheld` tests were confirmed by a ruling, so they are not put in question again.
    In a revision, `inherited` are the existing tests that the earlier change broke.
    """

    checks: Mapping[str, VettedCheck] = field(default_factory=dict)
    existing: TestIds = frozenset()
    retired: Mapping[str, str] = field(default_factory=dict)
    upheld: frozenset[str] = frozenset()
    inherited: tuple[str, ...] = ()

    @property
    def check_tests(self) -> list[SuiteTest]:
        return [test for check in self.checks.values() for test in check.tests if test.id not in self.retired]

    @property
    def has_a_reproduction(self) -> bool:
        return bool(self.inherited) or any(test.role == "reproduces" for test in self.check_tests)

    def checks_with(self, test_ids: Set[str]) -> list[Check]:
        return [vetted.check for vetted in self.checks.values() if any(test.id in test_ids for test in vetted.tests)]

    def with_check(self, vetted: VettedCheck) -> "Suite":
        """The check replaces an earlier one of the same name."""
        return replace(self, checks={**self.checks, vetted.check.name: vetted})

    def without_check(self, name: str) -> "Suite":
        return replace(self, checks={other: vetted for other, vetted in self.checks.items() if other != name})

    def with_existing(self, tests: Iterable[str] | None) -> "Suite":
        existing = None if tests is None or self.existing is None else self.existing.union(tests)
        return self if existing == self.existing else replace(self, existing=existing)

    def with_ruling(self, retired: Iterable[str], upheld: Iterable[str], reason: str) -> "Suite":
        retired = {**self.retired, **dict.fromkeys(retired, reason)}
        return replace(self, retired=retired, upheld=self.upheld.union(upheld).difference(retired))
