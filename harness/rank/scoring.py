"""One contest: every patch is run on the same suite, and then placed."""

from collections.abc import Mapping
from dataclasses import dataclass

from agents.budget import Budget
from agents.docket import Docket
from agents.episode.resources import EpisodeResources
from agents.episode.ties import TieBreaker
from agents.event_log import EventLog
from agents.model.protocol import Models
from agents.roles.check_writer import write_checks
from agents.roles.context import RoleContext
from agents.stop import Stop, Stopped
from agents.task import Task
from gating.suite.tie_break import SuiteRun, risks_among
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
        self._candidate_set, self._settings, self._budget, self._log, self._models = (
            candidate_set,
            settings,
            budget,
            log,
            models,
        )
        self._scope = EpisodeResources(backend_for(settings.sandboxes).opener(candidate_set.instance.image), budget)
        self._task = Task(candidate_set.instance.issue)
        self._runs: CandidateRuns | None = None

    def score(self) -> CandidateRuns:
        """Call this once. Raises Stopped if the cause lay outside, and UserError if the image is unfit."""
        stopped = self._scope.run(self._run_candidates)
        if self._runs is None:
            raise Stopped(stopped.reason, stopped.detail)
        return self._runs

    def _run_candidates(self) -> Stop:
        bench = self._scope.open_workspace()
        patches, refused = _adopt(self._candidate_set.patches, bench)
        verifier = open_verifier(self._settings, bench, self._task)
        docket = Docket(verifier, self._log)
        for check in self._candidate_set.checks:
            docket.admit(check)
        verifier.cover(patches.values())
        if self._models:
            self._ask_models(self._models, docket, patches)
        rivals = {source: verifier.observe(patch) for source, patch in patches.items()}
        self._runs = CandidateRuns(verifier.observe(Patch()), rivals, refused, examined=self._models is not None)
        return Stop.SUBMITTED

    def _ask_models(self, models: Models, docket: Docket, patches: Mapping[str, Patch]) -> None:
        if len(set(map(docket.verifier.fingerprint, patches.values()))) < 2:
            return
        options, workspace = self._settings.episode, self._scope.open_workspace()
        prompts = Prompts(options.prompts)
        context = RoleContext(self._task, options, models, self._budget, self._log, prompts, docket.verifier.how_to_run)
        if not self._candidate_set.checks:
            write_checks(context, workspace, docket)
        TieBreaker(context, workspace, docket).settle(patches)


def rank_patches(candidate_set: CandidateSet, runs: CandidateRuns) -> list[RankedPatch]:
    """The contest's patches, best first, and equals in the order given. One that does not apply has risk 1."""
    risks = dict.fromkeys(candidate_set.patches, 1.0)
    among = risks_among(runs.base, list(runs.rivals.values()), runs.examined)
    risks.update(zip(runs.rivals, among, strict=True))
    ordered = sorted(risks.values())
    ranked_patches = [
        RankedPatch(candidate_set.instance.id, source, risk, 1 + ordered.index(risk)) for source, risk in risks.items()
    ]
    return sorted(ranked_patches, key=lambda ranked_patch: ranked_patch.rank)


def _adopt(diffs: Mapping[str, str], workspace: Workspace) -> tuple[dict[str, Patch], dict[str, str]]:
    patches, refused = {}, {}
    for source, diff in diffs.items():
        try:
            patches[source] = workspace.adopt(diff, "source")
        except PatchError as error:
            refused[source] = str(error)
    return patches, refused
