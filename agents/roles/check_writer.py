"""The check writer turns the issue into tests, blind to the workers' patches."""

from pydantic import BaseModel

from agents.docket import Docket
from agents.loop.tools import Done, Tool
from agents.roles.context import RoleContext
from agents.stop import Stopped
from gating.suite.types import Check, Vetting
from gating.workspace.workspace import Workspace

MAX_STEPS = 50
MAX_REPAIRS = 2


class Checks(BaseModel):
    """Finish, and hand in the tests that you added to the working tree."""


def write_checks(context: RoleContext, workspace: Workspace, docket: Docket) -> None:
    """Add checks to the suite. Those that fail vetting go back to their writer for repair, and are then dropped."""
    repairs = iter(range(MAX_REPAIRS))

    def vet() -> Vetting | None:
        tests = workspace.diff("tests")
        return docket.admit(Check("checks", "patch", tests.text)) if tests else None

    def submit(_: Checks) -> str | Done[None]:
        vetting = vet()
        if (vetting and vetting.reproduces and not vetting.problems) or next(repairs, None) is None:
            return Done(None)
        return context.prompts.render("vetting", vetting=vetting)

    tool = Tool("submit_checks", Checks, submit)
    ending = context.run_agent(
        "check-writer", "check", workspace, context.prompts.render("check_writer"), [tool], MAX_STEPS
    )
    if isinstance(ending, Stopped):
        vet()
