"""What a worker is told about its patch: bounded in size, and the same every time that the same thing happens."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from textwrap import indent

from gating.suite.bench import Test
from gating.suite.outcomes import Outcome
from gating.suite.types import Evidence

MOST_DETAILS = 4
MOST_NAMES = 10
LONGEST_NAME = 200
LONGEST_PART = 700
HEADINGS = {"reproduces": "Check still fails", "guards": "Check fails now", "existing": "Existing test broke"}
ACCIDENTS = {
    re.compile(r"\b0x[0-9a-f]{6,}"): "0x…",
    re.compile(r"(/tmp|/var/folders)/[^\s'\"]*"): "/tmp/…",
    re.compile(r"(?<=\bin )\d+\.\d+ ?(s|ms|seconds)\b"): "…s",
}


def diagnose(outcomes: Mapping[Test, Outcome], ignored: Sequence[str] = ()) -> str:
    """A tally, then the first few failures that differ from one another in full, then the others by name."""
    failures = {test: outcome for test, outcome in outcomes.items() if not outcome.passed}
    checks = [test for test in outcomes if test.role != "existing"]
    failing = sum(test.role != "existing" for test in failures)
    existing = len(outcomes) - len(checks)
    lines = [
        f"{len(checks) - failing} of {len(checks)} checks pass. "
        f"{existing - len(failures) + failing} of {existing} existing tests still pass."
    ]
    shown = _examples(failures)
    lines += [describe(f"{HEADINGS[test.role]}: {test.id:.{LONGEST_NAME}}", failures[test]) for test in shown]
    lines += listed("Also not passing", [test.id for test in failures if test not in shown])
    lines += listed("Left out when verifying, as tests or their configuration", ignored)
    return "\n\n".join(lines)


def compare(candidate: Evidence, committed: Evidence) -> str:
    """The candidate's diagnostic, after what it changes from the committed state."""
    now, before = (dict.fromkeys(evidence.failing + evidence.broken) for evidence in (candidate, committed))
    lines = listed("Fails now, but passed in the committed state", [test for test in now if test not in before])
    lines += listed("Passes now, but failed in the committed state", [test for test in before if test not in now])
    return "\n\n".join([*(lines or ["The same tests pass as in the committed state."]), candidate.diagnostic])


def describe(heading: str, outcome: Outcome) -> str:
    reason = ": ".join(filter(None, (outcome.error, outcome.message[:LONGEST_PART])))
    if outcome.status == "skipped":
        reason = f"Skipped. {reason}"
    parts = (outcome.trace[-LONGEST_PART:], reason, outcome.output[-LONGEST_PART:])
    return "\n".join([heading, *(indent(steady(part).rstrip(), "  ") for part in parts if part.strip())])


def steady(text: str) -> str:
    """`text` without the addresses, temporary paths and runners' timings that differ from run to run."""
    for accident, stand_in in ACCIDENTS.items():
        text = accident.sub(stand_in, text)
    return text


def listed(heading: str, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    more = [f"  and {len(names) - MOST_NAMES} more"] if len(names) > MOST_NAMES else []
    return ["\n".join([f"{heading}:", *(f"  {name:.{LONGEST_NAME}}" for name in names[:MOST_NAMES]), *more])]


def _examples(failures: Mapping[Test, Outcome]) -> list[Test]:
    """Failures with different reasons. Roles take turns, so that many failing checks cannot hide a broken test."""
    by_role: dict[str, dict[tuple[str, str], Test]] = defaultdict(dict)
    for test, outcome in failures.items():
        by_role[test.role].setdefault((outcome.error, outcome.message), test)
    turns = zip_longest(*(tests.values() for tests in by_role.values()))
    return [test for turn in turns for test in turn if test][:MOST_DETAILS]
