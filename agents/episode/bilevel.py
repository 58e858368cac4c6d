"""One issue, from top to bottom: scout, then rounds of work, verification, cross-examination and gating."""

from collections.abc import Callable
from dataclasses import replace

from agents.docket import Docket
from agents.episode.resources import EpisodeResources
from agents.episode.selector import ProposalSelector
from agents.episode.ties import TieBreaker
from agents.episode.workers import WorkerPool
from agents.events import Planned
from agents.roles.check_writer import write_checks
from agents.roles.context import RoleContext
from agents.roles.orchestrator import Scouting, replan, scout
from agents.roles.worker import Feedback
from agents.stop import Stop, Stopped
from agents.task import Result, Task
from gating.ascent import Gate
from gating.plan import Plan
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace

OpenVerifier = Callable[[Workspace, Task], SuiteVerifier]
"""Makes the verifier for a task, in a workspace of its own."""


class Episode:
    """The bilevel method. `play` can stop at any point, and `result` then gives the best patch seen.

    There is one sandbox for each worker, one for the verifier that no agent touches, and the study, which the
    orchestrator, the check writer and the examiner use in turn.
    """

    def __init__(self, context: RoleContext, scope: EpisodeResources, gate: Gate, open_verifier: OpenVerifier) -> None:
        self._context, self._scope, self._gate, self._open_verifier = context, scope, gate, open_verifier
        self._workers = WorkerPool(scope, context.options.workers)
        self._standings: ProposalSelector | None = None
        self._with_checks: Patch | None = None
        self._retired: dict[str, str] = {}
        self._lessons: tuple[str, ...] = ()
        self._round = 0

    def play(self) -> Stop:
        options, scope, log = self._context.options, self._scope, self._context.log
        study = scope.open_workspace()
        untouched = scope.start(scope.open_workspace)
        self._workers.open_workspaces()

        scouting = scout(self._context, study)
        verifier = self._share(scouting, untouched.result())
        docket = Docket(verifier, log)
        referee = TieBreaker(self._context, study, docket)
        standings = self._standings = ProposalSelector(verifier, self._gate, options, log)

        plan, feedback = self._begin_round(scouting.plans, self._context.findings), Feedback()
        checks = scope.start(write_checks, self._context, study, docket)
        scope.start(verifier.warm, [path for subtask in plan.subtasks for path in subtask.files])

        while True:
            work = self._workers.work(self._context, self._round, plan, standings.workboard, feedback)
            checks.result()

            verifier.cover([proposal.patch for proposal in work.proposals])
            referee.settle(standings.contenders(work.whole_fixes), self._round)
            risk_before = standings.reanchor(self._round)
            attempts = standings.gate(work.proposals, self._round)

            self._prepare_result(standings, docket, study)
            if standings.risk < risk_before:
                self._learn(plan, standings, verifier)
            if standings.is_settled and not work.conflict:
                return Stop.ZERO_RISK
            self._check_budget()
            if self._round == options.rounds:
                return Stop.ROUND_LIMIT

            plans: tuple[Plan, ...] = (plan,)
            if options.gate != "none":
                failed = docket.checks_failed_by(work.proposals)
                feedback = Feedback(standings.diagnostic, attempts, failed, docket.retired, work.conflict)
                plans = replan(self._context, study, self._round + 1, plan, standings.workboard, feedback)
            plan = self._begin_round(plans)

    def result(self, ending: Stopped) -> Result:
        best = self._standings.best if self._standings else None
        if best is None:
            return replace(Result.of(ending, self._workers.best_draft()), rounds=self._round)
        result = Result.of(
            ending, replace(best.proposal, patch=self._with_checks or best.proposal.patch), best.evidence
        )
        return replace(result, rounds=self._round, retired=self._retired, lessons=self._lessons)

    def _share(self, scouting: Scouting, untouched: Workspace) -> SuiteVerifier:
        """Give what scouting found to the verifier and to every later conversation."""
        task = self._context.task
        verifier = self._open_verifier(
            untouched, replace(task, test_command=task.test_command or scouting.test_command)
        )
        findings = self._context.prompts.render(
            "findings", findings=scouting.findings, excerpts=scouting.excerpts, how_to_run=verifier.how_to_run
        )
        self._context = replace(self._context, findings=findings)
        return verifier

    def _begin_round(self, plans: tuple[Plan, ...], findings: str = "") -> Plan:
        self._round += 1
        self._context.log.emit_once(Planned(round=self._round, findings=findings, plans=plans))
        return plans[0]

    def _prepare_result(self, standings: ProposalSelector, docket: Docket, study: Workspace) -> None:
        """Done each round, while the sandboxes are alive. Outside a benchmark, the checks become part of the patch."""
        self._with_checks, self._retired = None, dict(docket.retired)
        if self._context.task.keep_tests and standings.best:
            self._with_checks = docket.attach_to(standings.best.proposal.patch, study)

    def _learn(self, plan: Plan, standings: ProposalSelector, verifier: SuiteVerifier) -> None:
        """Strategy memory is gated too: only a plan that lowered the committed risk leaves a lesson."""
        lesson = self._context.prompts.render("lesson", plan=plan, proposal=standings.committed, risk=standings.risk)
        self._lessons = tuple(dict.fromkeys([verifier.how_to_run, *self._lessons, lesson]))
        task = self._context.task
        self._context = replace(self._context, task=replace(task, strategy=task.strategy.with_lesson(lesson)))

    def _check_budget(self) -> None:
        """A resumed episode is charged for its later rounds from the start, and must still get as far as those."""
        if all(planned.round <= self._round for planned in self._context.log.recorded(Planned)):
            self._context.budget.check()
