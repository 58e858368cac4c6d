"""The bilevel method on one issue: scout, then rounds of work, verification, cross-examination and gating."""

from collections.abc import Callable
from dataclasses import replace

from agents.episode.earlier_attempt import check_budget
from agents.episode.resources import EpisodeResources
from agents.episode.selector import ProposalSelector
from agents.episode.status import result_of, unverified_draft
from agents.episode.ties import TieBreaker
from agents.episode.workers import RoundWork, WorkerPool
from agents.events import Planned, RunnerChosen
from agents.roles.check_writer import write_checks
from agents.roles.context import RoleContext
from agents.roles.orchestrator import Scouting, replan, scout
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

    Each worker has a sandbox, and the verifier has one that no agent touches. The orchestrator, the check writer and
    the examiner take turns in one more.
    """

    def __init__(
        self, context: RoleContext, resources: EpisodeResources, policy: GatePolicy, open_verifier: OpenVerifier
    ) -> None:
        self._context, self._resources, self._policy, self._open_verifier = context, resources, policy, open_verifier
        self._workers = WorkerPool(resources, context.options.workers)
        self._selector: ProposalSelector | None = None
        self._lessons: tuple[str, ...] = ()
        self._round = 0

    def play(self) -> Stop:
        resources, policy = self._resources, self._policy
        shared_workspace = resources.open_workspace()
        opened = resources.start(lambda: self._open_verifier(resources.open_workspace(), self._context.task))
        baselines = [resources.start(lambda: opened.result().run_baseline())]
        self._workers.open_workspaces()

        scouting = scout(self._context, shared_workspace)
        if (verifier := opened.result()).suggest_runner(scouting.test_command):
            baselines.append(resources.start(verifier.run_baseline))
        self._share_findings(scouting, verifier)
        ties = TieBreaker(self._context, shared_workspace, verifier)
        selector = self._selector = ProposalSelector(verifier, policy, self._context.log)

        plan, feedback = self._begin_round(scouting.plans, self._context.findings), Feedback()
        checks = resources.start(write_checks, self._context, shared_workspace, verifier)

        while True:
            work = self._workers.work(self._context, self._round, plan, selector.workboard, feedback)
            resources.gather([checks, *baselines])

            verifier.add_existing_tests(proposal.patch for proposal in work.proposals)
            proposals = self._settle_suite(work, verifier, ties, selector) if policy.consults_tests else work.proposals
            risk_before = selector.reanchor(self._round)
            attempts = selector.gate(proposals, self._round)
            if policy.consults_tests and selector.risk < risk_before:
                self._learn(plan, selector, verifier)

            stop = selector.stop(
                is_last_round=self._round == self._context.options.rounds, has_conflict=bool(work.conflict)
            )
            if not (stop and stop.reason is Stop.ZERO_RISK):
                check_budget(self._context, self._round)
            if stop:
                raise stop

            plans: tuple[Plan, ...] = (plan,)
            if policy.keeps_memory:
                feedback = selector.feedback(attempts, work.conflict)
                plans = replan(self._context, shared_workspace, self._round + 1, plan, selector.workboard, feedback)
            plan = self._begin_round(plans)

    def result(self, ending: Stopped) -> Result:
        result = self._selector.result(ending) if self._selector else None
        result = result or result_of(ending, unverified_draft(self._workers.drafts))
        return replace(result, rounds=self._round, lessons=self._lessons)

    def _settle_suite(
        self, work: RoundWork, verifier: SuiteVerifier, ties: TieBreaker, selector: ProposalSelector
    ) -> list[Proposal]:
        """Finish changing the suite before the gate: apply rulings, and add tests that the best proposal breaks.

        Returns the round's proposals, plus one more if a worker had to update the outdated tests of a fix.
        """
        updated: list[Proposal] = []
        while True:
            ties.resolve_ties(selector.contenders([*work.whole_fixes, *updated]), self._round)
            if not updated and (fix := selector.needs_updated_tests(work.proposals)):
                outdated = {test: verifier.suite.retired[test] for test in fix.evidence.outdated}
                updated = [self._workers.update_tests(self._context, fix.proposal, outdated, fix.evidence.diagnostic)]
            leader = selector.leader([*work.proposals, *updated])
            if not (leader and verifier.confirm(leader.patch)):
                return [*work.proposals, *updated]

    def _share_findings(self, scouting: Scouting, verifier: SuiteVerifier) -> None:
        """Give the scout's findings and the proved runner to every later conversation."""
        trial = verifier.trial
        self._context.log.emit_once(
            RunnerChosen(
                command=trial.runner.how_to_run,
                tests=len(trial.report.collected),
                problem="" if trial.ran_a_test else trial.last_words,
            )
        )
        findings = self._context.prompts.render(
            "findings", findings=scouting.findings, excerpts=scouting.excerpts, how_to_run=verifier.how_to_run
        )
        self._context = replace(self._context, findings=findings, layout=verifier.layout)

    def _begin_round(self, plans: tuple[Plan, ...], findings: str = "") -> Plan:
        self._round += 1
        self._context.log.emit_once(Planned(round=self._round, findings=findings, plans=plans))
        return plans[0]

    def _learn(self, plan: Plan, selector: ProposalSelector, verifier: SuiteVerifier) -> None:
        """Strategy memory is gated too: only a plan that lowered the committed risk leaves a lesson."""
        lesson = self._context.prompts.render("lesson", plan=plan, proposal=selector.committed, risk=selector.risk)
        self._lessons = tuple(dict.fromkeys([verifier.how_to_run, *self._lessons, lesson]))
        task = self._context.task
        self._context = replace(self._context, task=replace(task, strategy=task.strategy.with_lesson(lesson)))
