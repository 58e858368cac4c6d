"""Ruby: Bundler, with RSpec, Minitest or test-unit."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gating.suite.languages.protocol import Installation, Signs
from gating.suite.outcomes import PASSED, SKIPPED
from gating.suite.runners.framework import CompilerErrors, FrameworkRunner, failure, json_objects
from gating.suite.runners.job import ENDED, HUNG, MOST_RESTARTS, REPORTS, Job, Result
from gating.suite.runners.protocol import Runner
from gating.suite.runners.tree import Tree, join, named

SIGNS = Signs("Ruby", sources=r"rb", programs=r"rspec|ruby|rake|rails")
ERRORS = CompilerErrors(
    "SyntaxError", r"uninitialized constant (?:\w+::)*(\w+)|cannot load such file -- (?:\S*/)?(\w+)"
)


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    launcher = "bundle exec " if "Gemfile" in tree.files else ""
    if command:
        if found := re.fullmatch(r"(bundle exec )?rspec", command):
            yield FrameworkRunner(RSpec(found[1] or ""))
    elif _is_a_project(tree):
        yield from (FrameworkRunner(each) for each in (RSpec(launcher), Minitest(launcher)) if each.test_files(tree))


def install(tree: Tree) -> Installation | None:
    if "Gemfile" not in tree.files or not _is_a_project(tree):
        return None
    version = re.search(r"\d\.\d+", tree.text(".ruby-version"))
    inputs = named(tree, r"Gemfile(\.lock)?|[^/]*\.gemspec|\.ruby-version")
    return Installation(f"ruby:{version[0] if version else 3}", ("bundle install",), inputs)


def _is_a_project(tree: Tree) -> bool:
    """A Gemfile alone may be there only to build a web site."""
    return any(re.fullmatch(r"(spec|test)/.*\.rb", path) for path in tree.files)


@dataclass(frozen=True)
class RSpec:
    launcher: str
    test_name = re.compile(r"""^\s*(?:it|specify)[ (](["'])(?P<name>[^"'#\\\n]+)\1""", re.MULTILINE)

    @property
    def how_to_run(self) -> str:
        return f"{self.launcher}rspec PATH/TO/file_spec.rb"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return [path for path in named(tree, r"[^/]*_spec\.rb") if "spec/" in path]

    def run(self, job: Job) -> Iterator[Result]:
        for batch in job.batches(list(job.wanted)):
            yield from self._run_files(job, batch or list(job.wanted))

    def _run_files(self, job: Job, paths: Sequence[str]) -> Iterator[Result]:
        """RSpec runs nothing if one file does not load, so it is started again without such files."""
        report = self._report(job, paths)
        messages = report.get("messages", [])
        unloaded = {path: text for text in messages for path in paths if f"loading ./{path}" in text}
        yield from (Result(path, "", ERRORS.outcome(text)) for path, text in unloaded.items())
        if unloaded and (rest := [path for path in paths if path not in unloaded]):
            yield from self._run_files(job, rest)
            return
        for example in report.get("examples", []):
            group = example["full_description"].removesuffix(example["description"]).strip()
            outcome = PASSED if example["status"] == "passed" else SKIPPED
            if example["status"] == "failed":
                outcome = failure(example.get("exception", {}).get("message", ""))
            path, _, place = example["id"].rpartition("[")
            # An example with no description of its own is described by its last expectation, or by its line.
            is_described = example["description"] in job.tree.text(join(path))
            yield Result(join(path), f"{group}::{example['description'] if is_described else f'[{place}'}", outcome)

    def _report(self, job: Job, paths: Sequence[str]) -> dict[str, Any]:
        """An example that calls `exit` would be reported as passed, and would hide the later ones."""
        flags = f"--no-fail-fast --order defined --format progress --format json --out {REPORTS}/rspec.json"
        flags += f" --require {job.add_helper('rspec_watcher.rb')}"
        ended: list[str] = []
        for _ in range(MOST_RESTARTS):
            job.write("ended", "\n".join(ended))
            done = job.run(f"{self.launcher}rspec {flags} {shlex.join(paths)}")
            report, running = job.take("rspec.json"), job.take("running").splitlines()[-1:]
            if done.timed_out or not any(running):
                return next(json_objects(report), {})
            ended += running
        return {}


@dataclass(frozen=True)
class Minitest:
    """Also runs test-unit."""

    launcher: str
    test_name = re.compile(r"^\s*def (?P<name>test_\w+)", re.MULTILINE)

    @property
    def how_to_run(self) -> str:
        return f"{self.launcher}ruby -Ilib -Itest PATH/TO/test_file.rb"

    def test_files(self, tree: Tree) -> Iterable[str]:
        paths = named(tree, r"test_(?!helper)[^/]*\.rb|[^/]*_test\.rb")
        return [path for path in paths if path.startswith("test/")]

    def run(self, job: Job) -> Iterator[Result]:
        for path in job.wanted:
            if job.may_start([path]):
                yield from self._run_file(job, path, job.add_helper("minitest_reporter.rb"))

    def _run_file(self, job: Job, path: str, reporter: str) -> Iterator[Result]:
        """After a test that ends the process, the file is started again for the tests that have no result."""
        finished = job.left_out(path)
        for _ in range(MOST_RESTARTS):
            job.write("request.json", json.dumps(sorted(finished)))
            done = job.run(f"{self.launcher}ruby -Ilib -Itest {reporter} {shlex.quote(path)} -v")
            tests = {record["number"]: record for record in json_objects(job.take("results"))}.values()
            if done.status and not tests:
                yield Result(path, "", ERRORS.outcome(done.text))
            outcomes = {"passed": PASSED, "skipped": SKIPPED, "started": HUNG if done.timed_out else ENDED}
            for test in tests:
                yield Result(path, test["name"], outcomes.get(test["status"]) or failure(test["message"]))
                finished.add(test["name"])
            if all(test["status"] != "started" for test in tests):
                return
