"""Runs the candidate patches of one instance on the same suite, and ranks them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from agents.budget import Budget
from agents.episode.resources import EpisodeResources
from agents.episode.ties import TieBreaker
from agents.event_log import EventLog
from agents.model.protocol import Models
from agents.roles.check_writer import admit, write_checks
from agents.roles.context import RoleContext
from agents.stop import Stop, Stopped
from agents.task import Task
from gating.common.errors import UserError
from gating.suite.edits.layout import SuiteLayout
from gating.suite.run_suite import SuiteRun
from gating.suite.tie_break import risks_among
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace
from harness.rank.candidates import CandidateSet
from harness.run_episode import open_verifier
from harness.sandboxes.backend import backend_for
from harness.settings import Settings
from prompts import Prompts


@dataclass(frozen=True)
class RankedPatch:
    """Rank 1 is best, and equal risks share a rank. Risks compare only within one instance."""

    instance_id: str
    source: str
    risk: float
    rank: int


@dataclass(frozen=True)
class CandidateRuns:
    """What the base and each patch did, by source. `refused` gives git's reason for those that do not apply."""

    base: SuiteRun
    rivals: Mapping[str, SuiteRun]
    refused: Mapping[str, str]
    examined: bool = False


class CandidateScorer:
    """With `models`, checks are written if there are none, and ties are cross-examined. `budget` is used up."""

    def __init__(
        self,
        candidate_set: CandidateSet,
        settings: Settings,
        budget: Budget,
        log: EventLog,
        models: Models | None = None,
    ) -> None:
        self._candidate_set, self._settings, self._models = candidate_set, settings, models
        self._budget, self._log = budget, log
        self._resources = EpisodeResources(backend_for(settings.sandboxes).opener_for(candidate_set.instance), budget)
        self._task = Task(candidate_set.instance.issue)
        self._runs: CandidateRuns | None = None

    def score(self) -> CandidateRuns:
        """Call this once. Raises Stopped if scoring was cut short, and UserError for a bad image or if no test ran."""
        stopped = self._resources.run(self._run_candidates)
        if self._runs is None:
            raise Stopped(stopped.reason, stopped.detail)
        return self._runs

    def _run_candidates(self) -> Stop:
        workspace = self._resources.open_workspace()
        verifier = open_verifier(self._settings, workspace, self._task)
        patches, refused = _adopt(self._candidate_set.patches, workspace, verifier.layout, self._task.issue)
        for check in self._candidate_set.checks:
            admit(check, verifier, self._log)
        verifier.add_existing_tests(patches.values())
        _confirm_leaders(verifier, patches.values())
        if self._models:
            self._ask_models(self._models, verifier, patches)
            _confirm_leaders(verifier, patches.values())
        if not verifier.has_tests:
            raise UserError(f"No test ran: {verifier.why_no_tests}")
        rivals = {source: verifier.run_suite(patch) for source, patch in patches.items()}
        self._runs = CandidateRuns(verifier.run_suite(Patch()), rivals, refused, examined=self._models is not None)
        return Stop.SUBMITTED

    def _ask_models(self, models: Models, verifier: SuiteVerifier, patches: Mapping[str, Patch]) -> None:
        if len({verifier.run_suite(patch).source.fingerprint for patch in patches.values()}) < 2:
            return
        options, workspace = self._settings.episode, self._resources.open_workspace()
        prompts, findings = Prompts(options.prompts), verifier.how_to_run
        context = RoleContext(self._task, options, models, self._budget, self._log, prompts, findings, verifier.layout)
        if not self._candidate_set.checks:
            write_checks(context, workspace, verifier)
        TieBreaker(workspace, verifier).resolve_ties(context, patches)


def _confirm_leaders(verifier: SuiteVerifier, patches: Collection[Patch]) -> None:
    """Run all the tests that count on each patch of the lowest risk, until that no longer changes the suite."""
    while risks := {patch: verifier.verify(patch).risk for patch in patches if patch}:
        if not any(verifier.confirm(patch) for patch, risk in risks.items() if risk == min(risks.values())):
            return


def rank_patches(candidate_set: CandidateSet, runs: CandidateRuns) -> list[RankedPatch]:
    """The patches, best first, and equals in the order given. One that does not apply has risk 1."""
    risks = dict.fromkeys(candidate_set.patches, 1.0)
    among = risks_among(runs.base, list(runs.rivals.values()), runs.examined)
    risks.update(zip(runs.rivals, among, strict=True))
    ordered = sorted(risks.values())
    ranked_patches = [
        RankedPatch(candidate_set.instance.id, source, risk, 1 + ordered.index(risk)) for source, risk in risks.items()
    ]
    return sorted(ranked_patches, key=lambda ranked_patch: ranked_patch.rank)


def _adopt(
    diffs: Mapping[str, str], workspace: Workspace, layout: SuiteLayout, issue: str
) -> tuple[dict[str, Patch], dict[str, str]]:
    """The patches without their changes to tests, and git's reason for each diff that does not apply."""
    patches, refused = {}, {}
    for source, diff in diffs.items():
        try:
            patch = workspace.adopt(diff, issue)
            patches[source] = workspace.without(patch, layout.tests_in(patch, workspace))
        except PatchError as error:
            refused[source] = str(error)
    return patches, refused
