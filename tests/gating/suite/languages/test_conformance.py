"""What every test framework must do, on the real toolchains of this machine."""

from contextlib import closing
from itertools import count

import pytest

from benchmarks.support.repos import make_repo
from gating.suite.outcomes import COMPILE_ERROR, RunRequest, targets_of
from gating.suite.runners.choose import candidate_runners
from harness.sandboxes.local import LocalSandbox
from tests.support.languages import EXAMPLES, USUAL_TESTS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_a_framework_conforms(example, tmp_path):
    """The steps share a sandbox, and edits get old modification times. So they also show that no build is stale."""
    example.require()
    with closing(LocalSandbox(make_repo(tmp_path, example.files))) as sandbox:
        project = Project(example, sandbox)
        project.a_failing_test_hides_no_other()
        project.some_tests_run_alone_and_one_of_a_missing_function_fails_until_an_edit_adds_it()
        project.no_test_passes_on_code_that_does_not_compile()
        if example.crash:
            project.a_test_that_ends_the_process_hides_no_other()


class Project:
    def __init__(self, example, sandbox):
        self.example, self.sandbox, self.years = example, sandbox, count(1980)
        self.runner = next(candidate_runners(sandbox, example.files, None))

    def run(self, changed, tests=None):
        for path, text in (self.example.code() | self.example.with_tests() | changed).items():
            self.sandbox.run(f"cat > {path} && touch -t {next(self.years)}01010000 {path}", stdin=text.encode())
        return self.runner.run(self.sandbox, RunRequest(tests and targets_of(tests)), self.example.files)

    def assert_results(self, report, **statuses):
        found = {test: outcome.status for test, outcome in report.outcomes.items()}
        assert found == {self.example.id_of(name): status for name, status in statuses.items()}, report.log

    def a_failing_test_hides_no_other(self):
        report = self.run({})

        self.assert_results(report, already="failed", sum="passed", even="passed")
        assert set(report.collected) == set(report.outcomes) == set(report.seconds)
        assert report.modules == {self.example.tests}
        assert "2" in report.outcomes[self.example.id_of("already")].message

    def some_tests_run_alone_and_one_of_a_missing_function_fails_until_an_edit_adds_it(self):
        example = self.example
        check = example.with_tests(last=[("twice", "triple(2, 0)", 6), ("thrice", "triple(3, 0)", 9)])
        names = self.runner.written_tests(example.files[example.tests].encode(), check[example.tests].encode())
        twice, thrice = tests = [f"{example.tests}::{name}" for name in names]

        before = self.run(check, tests)
        after = self.run(check | example.code("a * b", triple="a + 4"), [*tests, old := example.id_of("sum")])

        assert before.outcome_of(twice).status == "failed"
        if example.imports_by_name:
            assert (before.outcome_of(twice).error, before.outcome_of(twice).unknown_names) == (
                COMPILE_ERROR,
                ("triple",),
            )
        statuses = {test: each.status for test, each in after.outcomes.items()}
        assert statuses == {twice: "passed", thrice: "failed", old: "failed"}

    def no_test_passes_on_code_that_does_not_compile(self):
        report = self.run(self.example.code(add="a + )"))

        assert not any(outcome.passed for outcome in report.outcomes.values())
        assert report.outcome_of(self.example.id_of("even")).error == "SyntaxError", report.log

    def a_test_that_ends_the_process_hides_no_other(self):
        report = self.run(self.example.with_tests(first=[("aborts", self.example.crash, 0)], usual=USUAL_TESTS[1:2]))

        (aborted,) = (test for test in report.outcomes if test.endswith("aborts"))  # Its groups may be unknown.
        assert report.outcomes.pop(aborted).status == "failed"
        self.assert_results(report, sum="passed")
