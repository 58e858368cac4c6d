"""A worker changes the code in its own sandbox, and ends with a proposal."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, Field

from agents.loop.tools import Done, Tool
from agents.roles.context import RoleContext
from agents.stop import Stopped
from gating.memory import Proposal, Workboard
from gating.plan import Plan
from gating.suite.types import Check
from gating.workspace.workspace import Workspace

MAX_STEPS = 200


class Submission(BaseModel):
    """Finish, and hand in your working tree."""

    reflection: str = Field(
        "", description="For a colleague, in a few sentences: the cause, your fix, and what any failed attempt taught."
    )


SUBMIT: Tool[str] = Tool("submit", Submission, lambda submission: Done(submission.reflection))


@dataclass(frozen=True)
class Attempt:
    """A proposal that has been through the gate."""

    proposal: Proposal
    committed: bool
    diagnostic: str


@dataclass(frozen=True)
class Feedback:
    """What a round leaves to the next. `diagnostic` is the committed tree's, and `retired` gives each test's reason."""

    diagnostic: str = ""
    attempts: Sequence[Attempt] = ()
    failed_checks: Sequence[Check] = ()
    retired: Mapping[str, str] = field(default_factory=dict)
    conflict: str = ""


@dataclass(frozen=True)
class Assignment:
    """One worker's turn in one round. Workers are numbered from 1."""

    number: int
    round: int
    plan: Plan
    workboard: Workboard
    feedback: Feedback

    @property
    def name(self) -> str:
        return f"r{self.round}-w{self.number}"

    @property
    def rejected(self) -> Attempt | None:
        """This worker's last attempt, unless that was committed."""
        own = replace(self, round=self.round - 1).name
        return next((a for a in self.feedback.attempts if a.proposal.name == own and not a.committed), None)


@dataclass(frozen=True)
class WorkerResult:
    """A worker's proposal, and why it stopped if it did not submit."""

    proposal: Proposal
    stopped: Stopped | None

    def raise_if_cut_short(self) -> None:
        """A turn that was stopped from outside is not over: a resume goes on with it."""
        if self.stopped and not self.stopped.reason.is_final:
            raise self.stopped


def work(context: RoleContext, workspace: Workspace, assignment: Assignment) -> WorkerResult:
    """Take one turn, starting from the committed tree."""
    workspace.reset(assignment.workboard.patch)
    handouts = {check.name: check.content for check in assignment.feedback.failed_checks}
    if assignment.rejected:
        handouts["rejected"] = assignment.rejected.proposal.patch.text
    for name, text in handouts.items():
        workspace.sandbox.run(f'cat > "$SRMA_DIR"/{shlex.quote(name)}', stdin=text.encode())
    brief = context.prompts.render(
        "worker",
        number=assignment.number,
        round=assignment.round,
        kind=assignment.plan.kind,
        subtask=assignment.plan.subtasks[assignment.number - 1],
        workboard=assignment.workboard,
        feedback=assignment.feedback,
        rejected=assignment.rejected,
        keep_tests=context.task.keep_tests,
    )
    return _propose(context, workspace, assignment.name, assignment.round, brief, MAX_STEPS, assignment.number)


def work_alone(context: RoleContext, workspace: Workspace) -> WorkerResult:
    """The baseline: one worker with the issue, the whole budget, and nothing else."""
    brief = context.prompts.render("single", keep_tests=context.task.keep_tests, test_command=context.task.test_command)
    return _propose(context, workspace, "r1-w1", 1, brief, max_steps=0)


def _propose(
    context: RoleContext, workspace: Workspace, name: str, round: int, brief: str, max_steps: int, number: int = 1
) -> WorkerResult:
    """Takes the diff however the conversation ends, so that no limit or outage loses the edits."""
    try:
        ending = context.run_agent(name, "worker", workspace, brief, [SUBMIT], max_steps, number)
    except Stopped as stopped:
        ending = stopped
    patch = workspace.diff("all" if context.task.keep_tests else "source")
    if isinstance(ending, Stopped):
        return WorkerResult(Proposal(name, round, patch, "", submitted=False), ending)
    return WorkerResult(Proposal(name, round, patch, ending), None)
