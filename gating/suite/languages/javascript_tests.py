"""Running Jest, Vitest, Mocha and node:test, and reading their results. A test is named `group::title`."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from gating.suite.outcomes import PASSED, SKIPPED, Outcome
from gating.suite.runners.command import by_status
from gating.suite.runners.framework import CompilerErrors, failure, json_objects, run_in_halves
from gating.suite.runners.job import HUNG, MOST_RESTARTS, REPORTS, Job, Result
from gating.suite.runners.tree import Tree, innermost, join, named, nearest, relative
from gating.workspace.sandbox import Completed

ERRORS = CompilerErrors(
    mistake=r"SyntaxError(\[.*?\])?: (?!The requested module|Named export)|ReferenceError|TS1\d{3}\b|Transform failed",
    unknown_name=r"(?:export named|Named export|exported member(?: named)?|Property|Cannot find name) '(\w+)'"
    r"""|(?:Cannot find (?:module|package)|Failed to resolve import) ['"](?:[^'"]*/)?([\w-]+)""",
)
_TEST_FILE = r"((__tests__|tests?|spec)/.*|[^/]*[._-](test|spec)|test([._-][^/]*|s)?)\.[cm]?[jt]sx?"
_DECLARES_A_TEST = re.compile(r"(?<![\w.])(it|test|describe|suite)(\.\w+)*\s*[(`]")
_LOST_WORKER = re.compile(r"[jJ]est worker (encountered|process)|Call retries were exceeded")
_LOCAL_PROGRAMS = """folder=$PWD
while [[ $folder ]]; do programs+=$folder/node_modules/.bin: folder=${folder%/*}; done
PATH=$programs$PATH
"""
_OVERRIDDEN_FLAGS = re.compile(
    r"(?<!\S)(run|watch|-[bwu]|--bail([= ]\d+)?|(-R|--reporter|--outputFile[\w.]*|--test-reporter[\w-]*)[= ]\S+"
    r"|--(ci|json|watch\w*|updateSnapshot|update|(collectC|c)overage[\w.]*|experimental-test-coverage)(=\S+)?)(?!\S)"
)
_NODE_FLAG = re.compile(
    r"(?<!\S)(?:(?:-r|-C|--(?:require|import|(?:experimental-)?loader|conditions|env-file)) \S+|-\S+)"
)


def test_files(tree: Tree) -> list[str]:
    return [path for path in named(tree, _TEST_FILE) if _DECLARES_A_TEST.search(tree.text(path))]


@dataclass(frozen=True)
class Suite:
    """One start of `tool` in `folder`. `arguments` and `variables` are shell text from the project's test script."""

    folder: str
    tool: str
    arguments: str = ""
    variables: str = ""

    @property
    def flags(self) -> str:
        return _OVERRIDDEN_FLAGS.sub("", self.arguments).strip()

    def start(self, job: Job, words: str) -> Completed:
        return job.run(f"{_LOCAL_PROGRAMS}{self.variables} {self.tool} {words}", self.folder)


@dataclass(frozen=True)
class Program:
    """Another step of the test script: one test, judged by its exit status. Suites may need what it `prepares`."""

    folder: str
    command: str
    prepares: bool

    def run(self, job: Job) -> Iterator[Result]:
        manifest = join(self.folder, "package.json")
        if (self.prepares or job.is_whole or manifest in job.wanted) and self.command not in job.left_out(manifest):
            done = job.run(_LOCAL_PROGRAMS + self.command, self.folder)
            failed = HUNG if done.timed_out else failure(_tidy(job, done.text))
            yield Result(manifest, self.command, failed if done.status else by_status(done))


@dataclass(frozen=True)
class NodeTests:
    """`builds` are folders, each with a command that must run there before any test."""

    suites: tuple[Suite, ...]
    builds: tuple[tuple[str, str], ...] = ()
    programs: tuple[Program, ...] = ()
    test_name = re.compile(r"""(?<![\w.])(?:it|test)\(\s*(["'`])(?P<name>(?:(?!\1)[^\\\n$])+)\1""")

    @property
    def how_to_run(self) -> str:
        suite = self.suites[0]
        start = {"node": "node", "vitest": "npx vitest run"}.get(suite.tool, f"npx {suite.tool}")
        line = " ".join(filter(None, [suite.variables, start, *_NODE_FLAG.findall(suite.flags), "PATH/TO/TEST_FILE"]))
        return line if suite.folder == "." else f"cd PACKAGE && {line}"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return test_files(tree)

    def run(self, job: Job) -> Iterator[Result]:
        unbuilt = {result.path: result for result in self._build(job)}
        yield from unbuilt.values()
        yield from (result for program in self.programs if program.prepares for result in program.run(job))
        folders = [suite.folder for suite in self.suites]
        files = [path for path in job.wanted if PurePosixPath(path).name != "package.json"]
        for suite in self.suites:
            paths = [path for path in files if innermost(folders, path) == suite.folder]
            for batch in job.batches(paths):
                if suite.tool in ("node", "tsx"):  # Node is given files and not filters, so it cannot find built ones.
                    results = _run_node(job, suite, None if self.builds or folders.count(suite.folder) > 1 else batch)
                else:
                    results = (_run_mocha if suite.tool == "mocha" else _run_jest)(job, suite, batch)
                yield from (r for r in results if r.path not in unbuilt and (batch is None or r.path in batch))
        yield from (result for program in self.programs if not program.prepares for result in program.run(job))

    def _build(self, job: Job) -> Iterator[Result]:
        """A build's errors count against the test files that they name, or else against the package."""
        for folder, command in self.builds:
            if (done := job.prepare(_LOCAL_PROGRAMS + command, folder)).status:
                blamed = [path for path in test_files(job.tree) if relative(path, folder) in done.text]
                for path in blamed or [join(folder, "package.json")]:
                    yield Result(path, "", ERRORS.outcome(done.text))


def _run_jest(job: Job, suite: Suite, paths: Sequence[str] | None) -> Iterator[Result]:
    """Vitest writes the same report as Jest. Both write it last, so after a crash each file is run by itself."""
    done, results = _start_jest(job, suite, paths)
    paths = list(job.wanted) if paths is None else paths
    if results or not (done.timed_out or done.status > 128 or "process.exit" in done.text):
        lost = [each.path for each in results if not each.name and _LOST_WORKER.search(each.outcome.message)]
        lost = lost if len(paths) > 1 else []
        yield from (result for result in results if result.path not in lost)
        yield from (result for path in lost for result in _run_jest(job, suite, [path]) if result.path == path)
    elif len(paths) > 1:
        yield from (result for path in paths for result in _run_jest(job, suite, [path]) if result.path == path)
    elif paths and not done.timed_out:
        yield from run_in_halves(
            paths[0], _names_in(job, paths[0]), [], lambda names: _start_jest(job, suite, paths, names)[1] or None
        )


def _start_jest(
    job: Job, suite: Suite, paths: Sequence[str] | None, names: Sequence[str] = ()
) -> tuple[Completed, list[Result]]:
    stems, report_file = _stems(paths), f"{REPORTS}/report.json"
    if suite.tool == "vitest":
        words = f"run {suite.flags} --reporter=default --reporter=json --outputFile.json={report_file}"
        words += " --bail=0 --coverage.enabled=false"
    else:
        words = f"{suite.flags} --ci --json --outputFile={report_file} --bail=0 --coverage=false --forceExit"
        stems = list(map(re.escape, stems))
    only = [f"--testNamePattern=(^| ){_any_of(names)}$"] if names else []
    done = suite.start(job, f"{words} {shlex.join(only + stems)}")
    return done, list(_read_jest(job, job.take("report.json")))


def _read_jest(job: Job, report: str) -> Iterator[Result]:
    files = []
    with suppress(ValueError, KeyError):
        files = json.loads(report)["testResults"]
    for file in sorted(files, key=lambda each: each["name"]):
        path, tests = _source_of(job, file["name"]), file["assertionResults"]
        for test in tests:
            outcome = _outcome(job, test["status"], "\n".join(test.get("failureMessages") or ()))
            yield Result(path, "::".join(filter(None, [*test["ancestorTitles"], test["title"]])) or "test", outcome)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Result(path, "", ERRORS.outcome(_tidy(job, file.get("message") or "")))


def _run_mocha(job: Job, suite: Suite, paths: Sequence[str] | None) -> Iterator[Result]:
    """Mocha stops at a file that does not load, and at a test that ends the process. It is started again without it."""
    reporter = job.add_helper("mocha_reporter.cjs")
    left_out = [[_stems([path])[0], name] for path in job.wanted for name in job.left_out(path)]
    unloaded: list[str] = []
    for _ in range(MOST_RESTARTS):
        job.write("request.json", json.dumps({"stems": paths and _stems(paths), "leftOut": left_out}))
        excluded = shlex.join(f"--exclude=**/{relative(path, suite.folder)}" for path in unloaded)
        done = suite.start(job, f"{suite.flags} {excluded} --reporter {reporter} --exit")
        if not (records := list(json_objects(job.take("results")))):
            named_files = [path for path in test_files(job.tree) if f"{job.root}/{path}" in done.text]
            blamed = [path for path in named_files if path not in unloaded] if done.status else []
            for path in blamed or (paths or job.wanted if done.status and not unloaded else ()):
                yield Result(path, "", ERRORS.outcome(_tidy(job, done.text)))
            if not blamed:
                return
            unloaded += blamed
            continue
        tests = {record["number"]: record for record in records if "number" in record}
        for test in tests.values():
            outcome = _outcome(job, test["status"], test.get("message", ""))
            if test["status"] == "started":
                outcome = HUNG if done.timed_out else failure(f"It ended the process.\n{_tidy(job, done.text)}")
            yield Result(_source_of(job, test["file"]), test["name"], outcome)
            left_out.append([_stems([test["file"]])[0], test["name"]])
        if not tests or records[-1].get("ended"):
            return


def _run_node(job: Job, suite: Suite, paths: Sequence[str] | None) -> Iterator[Result]:
    def run_some(file: str, names: Sequence[str]) -> list[Result] | None:
        results, cut_short = _start_node(job, suite, [file], names)
        has_run = any(result.name and result.outcome is not SKIPPED for result in results)
        return None if cut_short and not has_run else results

    results, cut_short = _start_node(job, suite, paths and [f"./{relative(path, suite.folder)}" for path in paths])
    files = {path: file for file in cut_short if _names_in(job, path := _source_of(job, file))}
    results = [result for result in results if result.name or result.path not in files]
    yield from results
    for path, file in files.items():
        yield from run_in_halves(path, _names_in(job, path), results, partial(run_some, file))


def _start_node(
    job: Job, suite: Suite, files: Sequence[str] | None, names: Sequence[str] = ()
) -> tuple[list[Result], list[str]]:
    """The results, and the files in which a test ended the process."""
    words = suite.flags if files is None else " ".join([*_NODE_FLAG.findall(suite.flags), shlex.join(files)])
    own = f"--require {job.add_helper('node_watcher.cjs')} --test-reporter={job.add_helper('node_reporter.mjs')}"
    only = shlex.join([f"--test-name-pattern=^{_any_of(names)}$"] if names else [])
    done = suite.start(job, f"{own} --test-reporter-destination={REPORTS}/results {only} {words}")
    last_events = {record["file"]: record["event"] for record in json_objects(job.take("processes"))}
    cut_short = [file for file, event in last_events.items() if event != "ended" and not done.timed_out]
    return list(_read_node(job)), cut_short


def _read_node(job: Job) -> Iterator[Result]:
    for test in json_objects(job.take("results")):
        path = _source_of(job, test["file"])
        if test["name"] or "node:test" not in job.tree.text(path):  # A plain script is one test.
            outcome = _outcome(job, test["status"], test["message"])
            outcome = replace(outcome, by_status=outcome.passed and not test["name"])
            yield Result(path, test["name"] or "whole file", outcome)
        elif test["status"] == "failed":
            yield Result(path, "", ERRORS.outcome(_tidy(job, test["message"])))


def _names_in(job: Job, path: str) -> list[str]:
    return [found["name"] for found in NodeTests.test_name.finditer(job.tree.text(path))]


def _any_of(names: Sequence[str]) -> str:
    return "(" + "|".join(re.sub(r"[][(){}^$.*+?|/]", r"\\\g<0>", name) for name in names) + ")"


def _outcome(job: Job, status: str, message: str) -> Outcome:
    return failure(_tidy(job, message)) if status == "failed" else PASSED if status == "passed" else SKIPPED


def _tidy(job: Job, message: str) -> str:
    """`message` without colours, the tree's location, and the frames of code outside the project."""
    own = re.sub(r"\x1b\[[\d;]*m|\n +at .*(node_modules|nodejs/|node:|<anonymous>\)).*", "", message)
    return own.replace(f"{job.root}/", "")


def _stems(paths: Sequence[str] | None) -> list[str]:
    """Names without folder and suffix, which a test file shares with what it is compiled to."""
    return [PurePosixPath(path).stem for path in paths or ()]


def _source_of(job: Job, file: str) -> str:
    """The path of the reported `file`, or of the test file that it was compiled from."""
    if (path := relative(file.removeprefix("file://"), job.root)) in job.tree.files:
        return path
    return nearest((other for other in test_files(job.tree) if _stems([other]) == _stems([path])), path) or path
