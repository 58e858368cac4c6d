"""An episode's decisions in words, the same for a terminal and a log file."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agents.events import (
    Anchored,
    AnyEvent,
    Closed,
    Gated,
    GateOutcome,
    Planned,
    Proposed,
    Reviewed,
    Ruled,
    RunnerChosen,
    Started,
    Vetted,
    Voted,
)
from agents.stop import Stop
from evaluation.formatting import counted, headline, one_line, short_test_name, words
from evaluation.runs.history import describe_vote

LABEL_WIDTH = 10
MOST_NAMED = 3

Tone = Literal["heading", "plain", "good", "bad", "warning", "quote", "aside"]

_OUTCOMES: dict[GateOutcome, tuple[str, Tone]] = {
    "committed": ("", "good"),
    "merged": (", a part of the committed patch", "good"),
    "tied": (", no better and no worse", "plain"),
    "rejected": ("", "bad"),
}


@dataclass(frozen=True)
class Line:
    """`text` may be untrusted and of any length. Show it through `one_line`."""

    label: str
    text: str
    tone: Tone = "plain"

    def __str__(self) -> str:
        return f"{self.label:<{LABEL_WIDTH}} {one_line(self.text)}".rstrip()


class DecisionFormatter:
    """Remembers the committed risk, to say when a change to the suite moves it, and the examiner's last reason."""

    def __init__(self) -> None:
        self._risk: float | None = None
        self._reason = ""
        self._began = time.time()

    def lines_for(self, event: AnyEvent) -> list[Line]:
        """The lines for `event`. An agent's ordinary step has none."""
        match event:
            case Started():
                return [Line("Issue", headline(event.issue), "heading")]
            case Planned() | RunnerChosen() | Vetted() | Proposed() | Voted():
                return list(_FORMATTERS[event.kind](event))
            case Ruled():
                self._reason = event.reason
                return list(_ruling(event))
            case Reviewed():  # A review by the examiner has the reason of its ruling, which has been quoted.
                return [line for line in _review(event) if line.tone != "quote" or event.reason != self._reason]
            case Anchored():
                return list(self._anchor(event))
            case Gated():
                return list(self._decision(event))
            case Closed() if event.at < self._began and not event.stop.is_final:
                return []  # The conversation was cut off in an earlier attempt, and goes on in this one.
            case Closed(stop=Stop.REFUSED) if event.detail:  # The detail has the provider's reason and the remedy.
                return [Line("Stopped", f"{event.agent}: {event.detail}", "warning")]
            case Closed() if event.stop is not Stop.SUBMITTED:
                return [Line("Stopped", f"{event.agent}: {words(event.stop)}", "warning")]
        return []

    def _anchor(self, event: Anchored) -> Iterator[Line]:
        if self._risk not in (None, event.risk):
            yield Line("Anchored", f"the suite changed: committed risk {self._risk:.3f} -> {event.risk:.3f}")
        self._risk = event.risk

    def _decision(self, event: Gated) -> Iterator[Line]:
        decision, evidence = event.decision, event.evidence
        change = f"{event.proposal}: risk {decision.before:.3f} -> {decision.after:.3f}"
        if decision.committed:
            self._risk = decision.after
        remark, tone = _OUTCOMES[event.label]
        if event.label == "tied" and decision.after == 0 and not evidence.fixed:
            remark = ", it breaks no test, and no test shows the issue"
        yield Line(event.label.title(), change + remark, tone)
        yield from _tests("now fails", event.new_failures)
        failing = [test for test in (*evidence.broken, *evidence.failing) if test not in event.new_failures]
        yield from _tests("still fails" if event.outcome else "fails", failing)
        yield from _some([f"complaint: {complaint}" for complaint in evidence.complaints])


def _plan(event: Planned) -> Iterator[Line]:
    plan = event.plans[0]
    if event.findings:
        yield Line("Scouted", event.findings.strip().partition("\n\n")[0])
    yield Line("", "")
    kind = "as rivals, each on the whole fix" if plan.kind == "rivals" else "on parts that will be merged"
    workers = f"{len(plan.subtasks)} workers {kind}" if len(plan.subtasks) > 1 else "1 worker"
    yield Line(f"Round {event.round}", workers, "heading")
    for number, subtask in enumerate(plan.subtasks, 1):
        yield Line("", f"w{number}: {subtask.goal}")


def _runner(event: RunnerChosen) -> Iterator[Line]:
    if event.problem:
        yield Line("Tests", f"none of the project's tests can run: {event.problem}", "warning")
    else:
        yield Line("Tests", f"{counted(event.tests, 'test')} in the project, run as: {event.command}")


def _checks(event: Vetted) -> Iterator[Line]:
    vetting = event.vetting
    if vetting.reproduces or vetting.guards:
        reproduces, guards = len(vetting.reproduces), len(vetting.guards)
        tests = counted(reproduces + guards, "test")
        yield Line("Checks", f"{tests} admitted: {reproduces} reproducing the issue, {guards} guarding what works")
    else:
        yield Line("Checks", f"nothing admitted from {event.check.name}", "warning")
    for problem in vetting.problems[:MOST_NAMED]:
        yield Line("", f"problem: {headline(problem)}", "aside")


def _proposal(event: Proposed) -> Iterator[Line]:
    proposal = event.proposal
    paths = proposal.patch.paths
    changed = counted(len(paths), "file") if len(paths) > MOST_NAMED else ", ".join(paths)
    yield Line("Proposed", f"{proposal.name}: {changed or 'no change'}")
    if proposal.reflection and not proposal.is_merge:
        yield Line("", f'"{proposal.reflection.strip()}"', "quote")


def _ruling(event: Ruled) -> Iterator[Line]:
    changes = ["added a check"] * bool(event.check)
    changes += [f"retired {counted(len(event.retired), 'test')}"] * bool(event.retired)
    outcome = " and ".join(changes) or "no test added or retired"
    yield Line("Examined", f"{', '.join(sorted(event.proposals))}: {outcome}")
    yield Line("", f'"{event.reason.strip()}"', "quote")
    yield from _tests("retired", event.retired)


def _vote(event: Voted) -> Iterator[Line]:
    yield Line("Voted", f"{', '.join(sorted(event.proposals))}: {describe_vote(event)}")


def _review(event: Reviewed) -> Iterator[Line]:
    findings = ["added a check that it fails"] * bool(event.check)
    findings += [counted(len(event.concerns), "concern")] * bool(event.concerns)
    tone: Tone = "warning" if findings else "plain"
    yield Line("Reviewed", f"{event.proposal}: {' and '.join(findings) or 'no concerns'}", tone)
    yield Line("", f'"{event.reason.strip()}"', "quote")
    yield from _some([f"concern: {concern}" for concern in event.concerns])


def _tests(verb: str, tests: Sequence[str]) -> Iterator[Line]:
    return _some([f"{verb} {short_test_name(test)}" for test in tests])


def _some(asides: Sequence[str]) -> Iterator[Line]:
    yield from (Line("", text, "aside") for text in asides[:MOST_NAMED])
    if len(asides) > MOST_NAMED:
        yield Line("", f"and {len(asides) - MOST_NAMED} more", "aside")


_FORMATTERS: dict[str, Callable[[Any], Iterator[Line]]] = {
    "planned": _plan,
    "runner_chosen": _runner,
    "vetted": _checks,
    "proposed": _proposal,
    "voted": _vote,
}
