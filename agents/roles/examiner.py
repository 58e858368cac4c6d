"""The examiner runs unnamed patches side by side, and rules on the behaviour that the issue calls for."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents.docket import Docket
from agents.loop.tools import Done, Tool
from agents.roles.context import RoleContext
from agents.stop import Stopped
from gating.suite.types import Check
from gating.workspace.patch import Patch
from gating.workspace.sandbox import Completed
from gating.workspace.workspace import Workspace

MAX_STEPS = 30
MAX_OUTPUT_BYTES = 6000


class Comparison(BaseModel):
    """Run a shell command on the unpatched code and on each patch. Your changes to anything but tests are undone."""

    command: str


class RuleArgs(BaseModel):
    """Finish with your ruling. Tests in question that you do not retire are upheld."""

    reason: str = Field(description="What you ran, what it showed, and what in the issue or the project decides it.")
    check: str | None = Field(None, description="Path of the test file or script that asserts the right behaviour.")
    retire: list[str] = Field(
        [], description="Ids of tests in question, if any are listed, that should no longer count."
    )


@dataclass(frozen=True)
class Ruling:
    """`tests` are those that the added `check` brought into the suite."""

    reason: str
    check: str | None = None
    tests: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examiner:
    """One cross-examination of `patches`, which go by letters. Only the `contested` tests can be retired."""

    context: RoleContext
    workspace: Workspace
    docket: Docket
    name: str
    patches: Mapping[str, Patch]
    contested: frozenset[str]

    def examine(self, round: int) -> Ruling | Stopped:
        """Hear the case and enter the ruling in the suite."""
        self.workspace.reset()
        verdicts = {label: self.docket.verifier.verify(patch) for label, patch in self.patches.items()}
        brief = self.context.prompts.render(
            "examiner",
            round=round,
            patches=self.patches,
            diagnostics={label: verdict.diagnostic if verdict.risk else "" for label, verdict in verdicts.items()},
            contested=sorted(self.contested),
            checks=self.docket.checks_with(set(self.contested)),
        )
        tools = [Tool("compare", Comparison, self._compare), Tool("rule", RuleArgs, self._rule)]
        return self.context.run_agent(self.name, "examiner", self.workspace, brief, tools, MAX_STEPS)

    def _compare(self, comparison: Comparison) -> str | Done[Ruling]:
        tests, timeout = self.workspace.diff("tests"), self.context.options.command_timeout
        alike: dict[Completed, list[str]] = {}
        for label, patch in {"unpatched": Patch(), **self.patches}.items():
            self.workspace.reset(patch, tests)
            completed = self.workspace.sandbox.run(comparison.command, timeout=timeout, limit=MAX_OUTPUT_BYTES)
            alike.setdefault(completed, []).append(label)
        self.workspace.reset(tests)
        return self.context.prompts.render("comparison", outcomes=[(labels, run) for run, labels in alike.items()])

    def _rule(self, opinion: RuleArgs) -> str | Done[Ruling]:
        if unknown := set(opinion.retire) - self.contested:
            return self._object(unknown=sorted(unknown))
        tests: tuple[str, ...] = ()
        if opinion.check:
            if not (check := self._read_check(opinion.check.partition("::")[0])):
                return self._object(missing=opinion.check)
            vetting = self.docket.admit(check)
            if not (tests := vetting.reproduces + vetting.guards):
                return self._object(problems=vetting.problems)
            failing = {test for patch in self.patches.values() for test in self.docket.verifier.verify(patch).failing}
            if failing.isdisjoint(tests) and not opinion.retire:
                return self._object(idle=True)
        retired = self.docket.retire(opinion.retire, opinion.reason)
        return Done(Ruling(opinion.reason, self.name if tests else None, tests, retired))

    def _read_check(self, path: str) -> Check | None:
        tests = self.workspace.diff("tests")
        if any(f"/{path}".endswith(f"/{changed}") for changed in tests.paths):
            return Check(self.name, "patch", tests.text)
        script = self.workspace.sandbox.run(f"cat -- {shlex.quote(path)}")
        return Check(self.name, "script", script.text) if script.status == 0 else None

    def _object(self, **fault: object) -> str:
        return self.context.prompts.render("objection", **fault)
