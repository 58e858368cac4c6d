"""The check writer turns the issue into tests, blind to the workers' patches."""

from pydantic import BaseModel

from agents.event_log import EventLog
from agents.events import Vetted
from agents.loop.tools import Done, Tool
from agents.roles.context import RoleContext
from agents.stop import Stopped
from gating.suite.types import Check, Vetting
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace

MAX_STEPS = 50
MAX_REPAIRS = 2


class SubmitChecksArgs(BaseModel):
    """Finish, and hand in the tests that you added to the working tree."""


def admit(check: Check, verifier: SuiteVerifier, log: EventLog) -> Vetting:
    vetting = verifier.admit(check)
    log.emit_once(Vetted(check=check, vetting=vetting))
    return vetting


def write_checks(context: RoleContext, workspace: Workspace, verifier: SuiteVerifier) -> None:
    """Add checks to the suite. Tests that fail vetting go back for repair, and are dropped if they still fail."""
    repairs = iter(range(MAX_REPAIRS))

    def vet() -> Vetting | None:
        tests = context.layout.test_changes(workspace)
        return admit(Check("checks", "patch", tests.text), verifier, context.log) if tests else None

    def submit(_: SubmitChecksArgs) -> str | Done[None]:
        vetting = vet()
        if (vetting and vetting.reproduces and not vetting.problems) or next(repairs, None) is None:
            return Done(None)
        return context.prompts.render("vetting", vetting=vetting)

    tool = Tool("submit_checks", SubmitChecksArgs, submit)
    ending = context.run_agent(
        "check-writer", "check", workspace, context.prompts.render("check_writer"), [tool], MAX_STEPS
    )
    if isinstance(ending, Stopped):
        vet()
