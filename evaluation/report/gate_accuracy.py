"""Measures the gate after a run, by grading every proposal on the hidden tests."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evaluation.digest import digest
from evaluation.formatting import counted, name_some
from evaluation.grading.grades import Grade, stored_grade
from evaluation.predictions import Prediction
from evaluation.report.document import Section
from evaluation.report.statistics import Rate
from evaluation.run_folder import RunFolder
from evaluation.runs.history import EpisodeHistory
from evaluation.runs.status import InstanceStatus


@dataclass(frozen=True)
class GradedDecision:
    """One gate event: whether the committed state and the proposal really resolve the issue, and what the gate did."""

    state_resolves: bool
    proposal_resolves: bool
    committed: bool


@dataclass(frozen=True)
class GradedEpisode:
    """What the hidden tests say of one instance's proposals."""

    steps: tuple[GradedDecision, ...]
    submitted_resolves: bool
    any_resolves: bool


@dataclass(frozen=True)
class GateAccuracy:
    """How often the gate committed each kind of proposal, and how often the submitted patch was right.

    `helpful` is the commit rate of right proposals over a wrong state, and `harmful` of wrong proposals over a right
    state. `missed` has the instances that had a right proposal but submitted a wrong one. `left_out` has the finished
    instances with an ungraded proposal.
    """

    helpful: Rate
    harmful: Rate
    both_wrong: Rate
    both_right: Rate
    submitted: Rate
    perfect_choice: Rate
    missed: list[str]
    left_out: list[str]

    @classmethod
    def of(cls, instances: Mapping[str, GradedEpisode | None]) -> Self:
        episodes = {instance_id: episode for instance_id, episode in instances.items() if episode}
        steps = [step for episode in episodes.values() for step in episode.steps]

        def committed(state: bool, proposal: bool) -> Rate:
            return Rate.of(s.committed for s in steps if (s.state_resolves, s.proposal_resolves) == (state, proposal))

        return cls(
            helpful=committed(state=False, proposal=True),
            harmful=committed(state=True, proposal=False),
            both_wrong=committed(state=False, proposal=False),
            both_right=committed(state=True, proposal=True),
            submitted=Rate.of(episode.submitted_resolves for episode in episodes.values()),
            perfect_choice=Rate.of(episode.any_resolves for episode in episodes.values()),
            missed=[
                name for name, episode in episodes.items() if episode.any_resolves and not episode.submitted_resolves
            ],
            left_out=[name for name in instances if name not in episodes],
        )

    def section(self) -> Section:
        rates = {
            "Helpful committed (right, over wrong)": self.helpful,
            "Harmful committed (wrong, over right)": self.harmful,
            "Wrong committed over wrong": self.both_wrong,
            "Right committed over right": self.both_right,
            "Resolved by the submitted patch": self.submitted,
            "Resolved by a perfect choice": self.perfect_choice,
        }
        gap = f"The gap to a perfect choice is {counted(len(self.missed), 'instance')}"
        notes = [f"{gap}: {name_some(self.missed)}." if self.missed else f"{gap}."]
        if self.left_out:
            notes.append(f"Left out until --grade-proposals has graded all of theirs: {name_some(self.left_out)}.")
        return Section("The gate in hindsight", [(label, str(rate)) for label, rate in rates.items()], notes=notes)


def grades_folder(run: RunFolder) -> Path:
    """Where proposals' grades are kept. A separate folder keeps them out of the run's summary and submission."""
    return run.path / "proposals"


def to_grade(run: RunFolder, entries: Iterable[InstanceStatus]) -> Iterator[Prediction]:
    """Each distinct patch of the finished instances that has no grade yet."""
    for entry in entries:
        if entry.final:
            grades = _grades(run, entry, EpisodeHistory.of(run.events(entry.id)))
            yield from (_prediction(entry, patch) for patch, grade in grades.items() if grade is None)


def grade_episode(run: RunFolder, entry: InstanceStatus, history: EpisodeHistory) -> GradedEpisode | None:
    """None unless the instance is finished and all of its patches have a grade."""
    grades = _grades(run, entry, history)
    resolves = {patch: grade.resolved for patch, grade in grades.items() if grade}
    if not entry.final or len(resolves) < len(grades):
        return None
    steps, state_resolves, proposals = [], False, history.proposals
    for event in history.gated:
        steps.append(
            GradedDecision(state_resolves, resolves[proposals[event.proposal].patch.text], event.decision.committed)
        )
        if event.decision.committed:
            state_resolves = steps[-1].proposal_resolves
    return GradedEpisode(tuple(steps), resolves[entry.final.patch.text], any(resolves.values()))


def _grades(run: RunFolder, entry: InstanceStatus, history: EpisodeHistory) -> dict[str, Grade | None]:
    """The grade of each of an instance's patches, keyed by the patch's text.

    The submitted patch uses the run's own grade. A patch whose grading failed for infrastructure has None.
    """
    submitted = entry.final.patch.text if entry.final else ""
    grades = {}
    for patch in [submitted, *(proposal.patch.text for proposal in history.proposals.values())]:
        known = [
            entry.grade if patch == submitted else None,
            stored_grade(grades_folder(run), _prediction(entry, patch)),
        ]
        grades[patch] = next((grade for grade in known if grade and not grade.infrastructure), None)
    return grades


def _prediction(entry: InstanceStatus, patch: str) -> Prediction:
    return Prediction(entry.id, f"patch-{digest(patch)[:12]}", patch)
