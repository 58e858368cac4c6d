"""The examiner runs unnamed patches side by side, and rules on the behaviour that the issue calls for."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents.events import Vetted
from agents.loop.tools import Done, Tool
from agents.roles.context import RoleContext
from agents.stop import Stopped
from gating.suite.types import Check
from gating.suite.verifier import SuiteVerifier
from gating.workspace.patch import Patch
from gating.workspace.sandbox import Completed
from gating.workspace.workspace import Workspace

MAX_STEPS = 30
MAX_OUTPUT_BYTES = 6000


class CompareArgs(BaseModel):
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
    """One cross-examination of `patches`, which are labelled with letters. Only `contested` tests can be retired."""

    context: RoleContext
    workspace: Workspace
    verifier: SuiteVerifier
    name: str
    patches: Mapping[str, Patch]
    contested: frozenset[str]

    def examine(self, round: int) -> Ruling | Stopped:
        """Run the examiner. The ruling's check, if it has one, is then in the suite."""
        self.workspace.reset()
        verdicts = {label: self.verifier.verify(patch) for label, patch in self.patches.items()}
        brief = self.context.prompts.render(
            "examiner",
            round=round,
            patches=self._sources,
            diagnostics={label: verdict.diagnostic if verdict.risk else "" for label, verdict in verdicts.items()},
            contested=sorted(self.contested),
            checks=self.verifier.suite.checks_with(self.contested),
        )
        tools = [Tool("compare", CompareArgs, self._compare), Tool("rule", RuleArgs, self._rule)]
        return self.context.run_agent(self.name, "examiner", self.workspace, brief, tools, MAX_STEPS)

    @property
    def _sources(self) -> dict[str, Patch]:
        """The patches without their changes to tests."""
        return {label: self.verifier.run_suite(patch).source.patch for label, patch in self.patches.items()}

    def _compare(self, arguments: CompareArgs) -> str | Done[Ruling]:
        tests, timeout = self.context.layout.test_changes(self.workspace), self.context.options.command_timeout
        alike: dict[Completed, list[str]] = {}
        for label, patch in {"unpatched": Patch(), **self._sources}.items():
            self.workspace.reset(patch, tests)
            completed = self.workspace.sandbox.run(arguments.command, timeout=timeout, limit=MAX_OUTPUT_BYTES)
            alike.setdefault(completed, []).append(label)
        self.workspace.reset(tests)
        return self.context.prompts.render("comparison", outcomes=[(labels, run) for run, labels in alike.items()])

    def _rule(self, arguments: RuleArgs) -> str | Done[Ruling]:
        retired = tuple(dict.fromkeys(arguments.retire))
        if unknown := set(retired) - self.contested:
            return self._objection(unknown=sorted(unknown))
        if not arguments.check:
            return Done(Ruling(arguments.reason, retired=retired))
        if not (check := self._read_check(arguments.check.partition("::")[0])):
            return self._objection(missing=arguments.check)
        vetting = self.verifier.admit(check)
        tests = vetting.reproduces + vetting.guards
        failing = {test for patch in self.patches.values() for test in self.verifier.verify(patch).failing}
        if not tests or (failing.isdisjoint(tests) and not retired):
            self.verifier.withdraw(check.name)
            return self._objection(idle=True) if tests else self._objection(problems=vetting.problems)
        self.context.log.emit_once(Vetted(check=check, vetting=vetting))
        return Done(Ruling(arguments.reason, self.name, tests, retired))

    def _read_check(self, path: str) -> Check | None:
        tests = self.context.layout.test_changes(self.workspace)
        if any(f"/{path}".endswith(f"/{changed}") for changed in tests.paths):
            return Check(self.name, "patch", tests.text)
        script = self.workspace.sandbox.run(f"cat -- {shlex.quote(path)}")
        return Check(self.name, "script", script.text) if script.status == 0 else None

    def _objection(self, **fault: object) -> str:
        return self.context.prompts.render("objection", **fault)
