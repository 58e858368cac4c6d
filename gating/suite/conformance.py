"""Holds proposals, checks and the delivered tree to the project's own standards."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from gating.standards.inspector import Inspection, Inspector, standards_of
from gating.standards.standard import Standard
from gating.suite.building.generated import GeneratedFiles
from gating.suite.building.rebuild import Rebuilder
from gating.suite.diagnostics import MOST_NAMES, listed
from gating.suite.options import SuiteOptions
from gating.suite.risk import standards_risk
from gating.suite.types import Check, Evidence, SuiteTest, VettedCheck
from gating.workspace.patch import Patch, PatchError
from gating.workspace.workspace import Workspace

Attach = Callable[[Sequence[VettedCheck]], tuple[Patch, list[str]]]
"""Adds checks to a patch, as `delivery.attach_checks` does."""


class Conformance:
    """With `is_delivered`, the user gets the patch and its checks. If standards are off, nothing here has an effect."""

    def __init__(self, workspace: Workspace, options: SuiteOptions, is_delivered: bool, rebuilder: Rebuilder) -> None:
        is_on = options.standards == "on" or (options.standards == "auto" and is_delivered)
        find = partial(standards_of, workspace, options.lint_command, options.format_command)
        self._standards_of: Callable[[Patch], list[Standard]] = find if is_on else lambda original: []
        standards = self._standards_of(Patch())
        inspector = Inspector(workspace, standards)
        self.format, self._inspect_check = cache(inspector.format), partial(inspector.inspect, lacks_the_fix=True)
        self._lint, self._rebuilder = cache(inspector.inspect), rebuilder
        self._generated = GeneratedFiles(workspace, rebuilder, Patch()) if is_on else None
        self.has_formatters = any(standard.tool.format for standard in standards)
        self._workspace, self._holds_checks = workspace, is_delivered and bool(standards)

    def compare_with(self, original: Patch) -> None:
        """From now on, a patch's complaint is new unless the base has it with `original` applied."""
        self._lint = cache(Inspector(self._workspace, self._standards_of(original), original).inspect)
        self._generated = self._generated and GeneratedFiles(self._workspace, self._rebuilder, original)

    def judged(self, evidence: Evidence, patch: Patch, passed: Mapping[SuiteTest, bool]) -> Evidence:
        """`evidence` of the tests alone, with the complaints about `patch`."""
        found = self._inspect(patch)
        told = listed("The project's tools have new complaints. Cure them in the code", found.complaints)
        risk = standards_risk(len(found.complaints), passed)
        return replace(
            evidence,
            risk=evidence.risk + risk,
            diagnostic="\n\n".join([evidence.diagnostic, *told]),
            complaints=found.complaints,
            standards_risk=risk,
            tools=found.ran,
            tools_not_run=found.not_run,
        )

    def vet(self, check: Check, vet_tests: Callable[[Check], VettedCheck]) -> VettedCheck:
        """Format `check` before its tests are vetted. Complaints go to its writer, but refuse no test."""
        if not (self._holds_checks and check.kind == "patch"):
            return vet_tests(check)
        with suppress(PatchError):  # `vet_tests` reports it.
            check = replace(check, content=self.format(self._workspace.adopt(check.content, keep_scratch=True)).text)
        vetted = vet_tests(check)
        complaints = self._inspect_check(vetted.overlay.tests).complaints
        problems = (f"The project's tools complain: {complaint}" for complaint in complaints[:MOST_NAMES])
        return replace(vetted, problems=(*vetted.problems, *problems))

    def attach(self, patch: Patch, checks: Sequence[VettedCheck], attach: Attach) -> tuple[Patch, list[str]]:
        """`patch` with the formatted `checks` that add no complaint, and a sentence for each check that is left out."""

        def added_complaints(some: Sequence[VettedCheck]) -> list[str]:
            own, with_checks = self._lint(patch).complaints, self._lint(attached(some)[0]).complaints
            return [each for each in with_checks if each not in own] if len(with_checks) > len(own) else []

        def attached(some: Sequence[VettedCheck]) -> tuple[Patch, list[str]]:
            tree, left_out = attach(some)
            return patch if tree.text == patch.text else self.format(tree), left_out

        if not (self._holds_checks and added_complaints(checks)):
            return attached(checks)
        kept: list[VettedCheck] = []
        refusals = []
        for check in checks:
            if complaints := added_complaints([*kept, check]):
                refusals.append(f"{check.check.name} would add a complaint: {complaints[0]}")
            else:
                kept.append(check)
        tree, left_out = attached(kept)
        return tree, left_out + refusals

    def as_delivered(self, evidence: Evidence, delivered: Patch) -> Evidence:
        """`evidence`, with what the tools say of the tree that the user gets."""
        found = self._inspect(delivered)
        return replace(evidence, complaints=found.complaints, tools=found.ran, tools_not_run=found.not_run)

    def _inspect(self, patch: Patch) -> Inspection:
        found = self._lint(patch)
        if stale := self._generated and self._generated.complaints(patch):
            return replace(found, complaints=found.complaints + stale, ran=(*found.ran, "the build"))
        return found
