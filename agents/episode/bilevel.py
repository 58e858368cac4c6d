"""The bilevel method on one issue: scout, then rounds of work, verification, cross-examination, review and gating."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from agents.episode.earlier_attempt import check_budget
from agents.episode.resources import EpisodeResources
from agents.episode.review import Reviewer
from agents.episode.selector import ProposalSelector
from agents.episode.settle import SuiteSettler
from agents.episode.status import result_of, unverified_draft
from agents.episode.ties import TieBreaker
from agents.episode.workers import RoundWork, WorkerPool
from agents.events import Planned, RunnerChosen
from agents.roles.check_writer import Coverage, admit, write_checks
from agents.roles.context import RoleContext
from agents.roles.orchestrator import Scouting, replan, scout, unscouted
from agents.roles.shared_tools import shared_tools
from agents.roles.worker import Feedback
from agents.stop import Stop, Stopped
from agents.task import Result, Task
from gating.gates import GatePolicy
from gating.memory import Proposal
from gating.plan import Plan
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace

OpenVerifier = Callable[[Workspace, Task], SuiteVerifier]


class BilevelEpisode:
    """`play` can be stopped at any point, and `result` then gives the best patch seen.

    Each worker has a sandbox, and the verifier has one that no agent touches. The other roles take turns in one more.
    A frugal episode, and a revision, starts with one worker and no scouting.
    """

    def __init__(
        self, context: RoleContext, resources: EpisodeResources, policy: GatePolicy, open_verifier: OpenVerifier
    ) -> None:
        self._context = replace(context, shared_tools=shared_tools())
        self._resources, self._policy, self._open_verifier = resources, policy, open_verifier
        self._is_frugal = context.options.frugal or context.task.revision is not None
        self._workers = WorkerPool(resources)
        self._settler: SuiteSettler | None = None
        self._coverage = Coverage()
        self._lessons: tuple[str, ...] = ()
        self._round = 0

    def play(self) -> Stop:
        resources, policy, options = self._resources, self._policy, self._context.options
        numbers = range(1, (1 if self._is_frugal else options.workers) + 1)
        shared_workspace = resources.open_workspace()
        opened = resources.start(lambda: self._open_verifier(resources.open_workspace(), self._context.task))
        baselines = [resources.start(lambda: opened.result().run_baseline())]
        self._workers.open_workspaces(numbers)

        scouting = self._scout(shared_workspace, opened)
        if (verifier := opened.result()).suggest_runner(scouting.test_command):
            baselines.append(resources.start(verifier.run_baseline))
        self._announce_runner(verifier)
        self._share_findings(scouting, verifier)
        selector = ProposalSelector(verifier, policy, self._context.log, self._context.task)
        ties = TieBreaker(shared_workspace, verifier)
        reviewer = Reviewer(shared_workspace, verifier, ties)
        settler = self._settler = SuiteSettler(verifier, selector, ties, reviewer, self._workers)

        plan = self._begin_first_round(scouting)
        # In a revision, it is not known yet which failures are the earlier change's.
        feedback = Feedback(failing_on_base=() if self._context.task.revision else verifier.failing_on_base)
        checks = resources.start(self._write_checks, self._context, shared_workspace, verifier)

        while True:
            work = self._workers.work(self._context, self._round, plan, selector.workboard, feedback, numbers)
            resources.gather([checks, *baselines])

            proposals = self._settle(settler, work)
            if concerns := self._concerns_for_other_workers(settler, proposals):
                told, others = replace(feedback, concerns=concerns), range(2, options.workers + 1)
                rivals = self._workers.work(self._context, self._round, plan, selector.workboard, told, others)
                proposals = self._settle(settler, RoundWork(proposals + rivals.proposals, proposals + rivals.proposals))
            risk_before = selector.reanchor(self._round)
            attempts = selector.gate(proposals, self._round)
            if policy.consults_tests and selector.committed and selector.risk < risk_before:
                self._learn(selector.committed, verifier)

            is_last_round = self._round == options.rounds
            stop = selector.stop(self._round, is_last_round, bool(work.conflict), self._coverage.untestable)
            if not (stop and stop.reason in (Stop.ZERO_RISK, Stop.UNTESTABLE)):
                check_budget(self._context, self._round)
            if stop:
                raise stop

            plans: tuple[Plan, ...] = (plan,)
            if policy.keeps_memory:
                self._share_findings(replace(scouting, excerpts=()), verifier)  # The quoted code is out of date by now.
                feedback = selector.feedback(attempts, work.conflict)
                plans = replan(self._context, shared_workspace, self._round + 1, plan, selector.workboard, feedback)
            plan = self._begin_round(plans)
            numbers = range(1, len(plan.subtasks) + 1)

    def result(self, ending: Stopped) -> Result:
        if self._settler and (result := self._settler.selector.result(ending)):
            result = replace(self._settler.reviewer.annotate(result), uncovered=self._coverage.uncovered)
        else:
            result = result_of(ending, unverified_draft(self._workers.drafts))
        return replace(result, rounds=self._round, lessons=self._lessons)

    def _scout(self, workspace: Workspace, opened: Future[SuiteVerifier]) -> Scouting:
        """A frugal episode scouts only if it needs a test command, and its one worker gets the whole fix."""
        if not self._is_frugal:
            return scout(self._context, workspace)
        plain = unscouted(self._context)
        if opened.result().trial.ran_a_test:
            return plain
        return replace(scout(self._context, workspace), plans=plain.plans)

    def _announce_runner(self, verifier: SuiteVerifier) -> None:
        trial = verifier.trial
        problem = "" if trial.ran_a_test else trial.last_words
        event = RunnerChosen(command=trial.runner.how_to_run, tests=len(trial.report.collected), problem=problem)
        self._context.log.emit_once(event)

    def _share_findings(self, scouting: Scouting, verifier: SuiteVerifier) -> None:
        """Give the scout's findings and the proved runner to every later conversation."""
        findings = self._context.prompts.render(
            "findings", findings=scouting.findings, excerpts=scouting.excerpts, how_to_run=verifier.how_to_run
        )
        self._context = replace(self._context, findings=findings, layout=verifier.layout, format_patch=verifier.format)

    def _begin_first_round(self, scouting: Scouting) -> Plan:
        """A frugal episode announces only the worker that starts. Its plan keeps subtasks for those that may join."""
        if not self._is_frugal:
            return self._begin_round(scouting.plans, self._context.findings)
        plan = scouting.plans[0]
        self._begin_round((replace(plan, subtasks=plan.subtasks[:1]),), scouting.findings)
        return plan

    def _begin_round(self, plans: tuple[Plan, ...], findings: str = "") -> Plan:
        self._round += 1
        self._context.log.emit_once(Planned(round=self._round, findings=findings, plans=plans))
        return plans[0]

    def _write_checks(self, context: RoleContext, workspace: Workspace, verifier: SuiteVerifier) -> None:
        revision = context.task.revision
        for check in revision.checks if revision else ():
            admit(replace(check, name=f"earlier-{check.name}"), verifier, context.log)
        self._coverage = write_checks(context, workspace, verifier)
        if revision:
            verifier.answer_for_earlier_change(revision.undo, revision.broken)

    def _settle(self, settler: SuiteSettler, work: RoundWork) -> list[Proposal]:
        settler.verifier.add_existing_tests(proposal.patch for proposal in work.proposals)
        if not self._policy.consults_tests:
            return work.proposals
        return settler.settle(self._context, work, self._round, self._coverage.uncovered)

    def _concerns_for_other_workers(self, settler: SuiteSettler, proposals: list[Proposal]) -> tuple[str, ...]:
        """A frugal episode's other workers join the first round if the reviewer has concerns about a passing patch."""
        if not (self._is_frugal and self._round == 1 and self._context.options.workers > 1):
            return ()
        leader = settler.selector.leader(proposals)
        passes = leader is not None and settler.verifier.verify(leader.patch).risk == 0
        return settler.reviewer.concerns_about(leader) if leader and passes else ()

    def _learn(self, committed: Proposal, verifier: SuiteVerifier) -> None:
        """Strategy memory is gated too: only a proposal that lowered the committed risk leaves its lesson."""
        self._lessons = tuple(dict.fromkeys(filter(None, [verifier.how_to_run, *self._lessons, committed.lesson])))
        if committed.lesson:
            task = self._context.task
            strategy = task.strategy.with_lesson(committed.lesson)
            self._context = replace(self._context, task=replace(task, strategy=strategy))
