"""Rust: Cargo's packages and workspaces."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gating.suite.languages.protocol import Installation, Signs
from gating.suite.outcomes import PASSED, SKIPPED, Outcome
from gating.suite.runners.framework import CompilerErrors, FrameworkRunner, failure, json_objects
from gating.suite.runners.job import HUNG, MOST_RESTARTS, Job, Result
from gating.suite.runners.protocol import LONGEST_LOG, Runner
from gating.suite.runners.tree import Tree, folder_of, innermost, is_in, join, named, relative
from gating.workspace.sandbox import Completed

SIGNS = Signs("Rust", sources=r"rs", programs=r"cargo")
ERRORS = CompilerErrors(
    mistake=r": error: (expected|unexpected|unknown start|unterminated|mismatched closing|this file contains)|E0428",
    unknown_name=r"(?:cannot find [\w ,]+|no [\w ]+ named|no field|unresolved import|undeclared \w+) `(?:\w+::)*(\w+)`",
)
DOCTEST = "doctest"

_PLAIN_OUTPUT = "--color never --message-format short"
_COMMAND = re.compile(
    r"cargo test(?P<flags>(?: +(?:--(?:all-features|no-default-features|release|locked|offline|frozen)"
    r"|(?:--features|-F)[= ](?:[\w,/-]+|'[\w ,/-]+'|\"[\w ,/-]+\")))*)"
)
_IMPLIED_FLAGS = re.compile(r" +(--workspace|--all|--no-fail-fast|--quiet|-q|--verbose)(?= |$)")
_RESULT = re.compile(r"^test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (.*)", re.MULTILINE)
_HAS_DOCTESTS = re.compile(r"```|~~~|//[/!] {5}|\bdoc *= *include_str!")
_HAS_TESTS = re.compile(rf"#\[(\w+::)*(rs)?test\b|#\[cfg\(test\)\]\s*mod \w+ \{{|{_HAS_DOCTESTS.pattern}")
_DOCTEST_NAME = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")

# Cargo goes by modification times, and a file that was copied into an image can be older than the image's build.
_TOUCH_CHANGED_SOURCES = r"""known=$SRMA_DIR/rust-sources; : >> "$known"
find . \( -name target -o -name .git \) -prune -o -name '*.rs' -exec cksum {} + | sort > "$known.now"
comm -13 "$known" "$known.now" | while read -r _ _ path; do [[ $path -nt $known ]] || printf '%s\0' "$path"; done |
    xargs -0r touch -c
mv "$known.now" "$known"
"""

# Members are built one by one, as they are tested. Built together, they would ask for other features of a dependency.
_BUILD_MEMBERS = r"""cargo metadata --no-deps --format-version 1 | grep -o '"manifest_path":"[^"]*' | cut -d'"' -f4 |
while read -r manifest; do cargo test --no-run --manifest-path "$manifest" || true; done"""


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    if "Cargo.toml" in tree.files and (found := _COMMAND.fullmatch(_IMPLIED_FLAGS.sub("", command or "cargo test"))):
        yield FrameworkRunner(Cargo(found["flags"]))


def install(tree: Tree) -> Installation | None:
    if "Cargo.toml" not in tree.files:
        return None
    toolchain = tree.text("rust-toolchain.toml") or tree.text("rust-toolchain")
    version = re.search(r"""^(?:channel *= *["'])?(1\.\d+(?:\.\d+)?)""", toolchain, re.MULTILINE)
    ignores_target = re.search(r"^(\*\*)?/?target\b", tree.text(".gitignore"), re.MULTILINE)
    return Installation(
        f"rust:{version[1] if version else 1}",
        ("cargo fetch", _BUILD_MEMBERS),
        named(tree, r"Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/config(\.toml)?"),
        {} if ignores_target else {"CARGO_TARGET_DIR": "/opt/cargo-target"},
    )


@dataclass(frozen=True)
class _Target:
    """A crate of tests. `selector` is Cargo's flag for it, and `root` is its first source file."""

    selector: str
    root: str

    @property
    def is_doc(self) -> bool:
        return self.selector == "--doc"


@dataclass(frozen=True)
class Cargo:
    """Runs each target by itself, so that one that does not compile hides no other.

    A test has the name that Cargo gives it. An item's second doctest is `doctest item[2]`.
    """

    flags: str = ""
    test_name = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b[^{;]{0,2000}?\bfn (?P<name>\w+)")

    @property
    def how_to_run(self) -> str:
        return f"cargo test{self.flags} -p PACKAGE TEST_NAME"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return [path for path in named(tree, r"[^/]*\.rs") if _HAS_TESTS.search(tree.text(path))]

    def run(self, job: Job) -> Iterator[Result]:
        listing = job.prepare(f"{_TOUCH_CHANGED_SOURCES}cargo metadata --no-deps --format-version 1 $OFFLINE")
        packages = {
            relative(package["manifest_path"], job.root): package["targets"]
            for metadata in json_objects(listing.text)
            for package in metadata["packages"]
            if is_in(package["manifest_path"], job.root)
        }
        for manifest in sorted(packages, key=lambda path: (path.count("/"), path)):
            paths = [path for path in job.wanted if innermost(map(folder_of, packages), path) == folder_of(manifest)]
            if job.is_whole or paths:
                yield from self._run_package(job, manifest, list(_targets(packages[manifest], job.root)), paths)

    def _run_package(self, job: Job, manifest: str, targets: list[_Target], paths: Sequence[str]) -> Iterator[Result]:
        files = {target: [path for path in paths if _belongs(path, target, targets)] for target in targets}
        chosen = [target for target in targets if job.is_whole or _is_wanted(job, target, files[target])]
        if not job.may_start(paths):
            return
        cargo = f"cargo test{self.flags} $OFFLINE {_PLAIN_OUTPUT} --manifest-path {shlex.quote(manifest)}"
        selectors = [] if job.is_whole else [target.selector for target in chosen if not target.is_doc]
        build = job.prepare(f"{cargo} --no-run {' '.join(selectors)}")
        if re.search(r'could not compile `\S+` \((example|bin) "[^"]*"\)', build.text):
            yield Result(manifest, "", _compile_failure(build))
        yield from self._unbuilt_programs(job, manifest, targets)
        for target in chosen:
            owned = files[target] or [target.root]
            if re.search(r"could not compile `\S+` \(lib\)|failed to run custom build", build.text):
                yield from (Result(path, "", _compile_failure(build)) for path in owned)
            elif job.may_start(owned):
                yield from _run_target(job, f"{cargo} {target.selector}", target, owned)

    def _unbuilt_programs(self, job: Job, manifest: str, targets: Sequence[_Target]) -> Iterator[Result]:
        """Without integration tests, `cargo test` builds a program only with `cfg(test)` and the dev-dependencies."""
        if programs := [target for target in targets if target.selector.startswith("--bin ")]:
            place = f"--manifest-path {shlex.quote(manifest)}"
            build = job.prepare(f"cargo build --bins{self.flags} $OFFLINE {_PLAIN_OUTPUT} {place}")
            failed = {f"--bin {name}" for name in re.findall(r'could not compile `\S+` \(bin "([^"]*)"', build.text)}
            yield from (Result(each.root, "", _compile_failure(build)) for each in programs if each.selector in failed)


def _targets(described: Iterable[Mapping[str, Any]], root: str) -> Iterator[_Target]:
    """Doctests are last, because each is compiled by itself and is slow."""
    doctests = []
    for target in described:
        kind, path = target["kind"][0], relative(join(target["src_path"]), root)
        is_named = kind in ("bin", "test", "example", "bench")
        if target.get("test", kind not in ("example", "bench", "custom-build")):
            yield _Target(f"--{kind} {shlex.quote(target['name'])}" if is_named else "--lib", path)
        if target.get("doctest") and not is_named:
            doctests.append(_Target("--doc", path))
    yield from doctests


def _belongs(path: str, target: _Target, targets: Sequence[_Target]) -> bool:
    if any(path == other.root for other in targets):
        return path == target.root
    return folder_of(target.root) == innermost((folder_of(other.root) for other in targets), path)


def _is_wanted(job: Job, target: _Target, paths: Sequence[str]) -> bool:
    for path in paths:
        if names := job.wanted[path]:
            if any(name.startswith(f"{DOCTEST} ") == target.is_doc for name in names):
                return True
        elif not target.is_doc or _HAS_DOCTESTS.search(job.tree.text(path)):
            return True
    return False


def _run_target(job: Job, command: str, target: _Target, paths: Sequence[str]) -> Iterator[Result]:
    """A test that aborts ends its process. Then the rest are run one at a time, which shows the test that did it."""
    if target.is_doc:
        done = job.run(command)
        yield from _doctests(job, target, _read_output(done.text))
        return
    finished = {name for path in paths for name in job.left_out(path)}
    wanted = [job.wanted.get(path) for path in paths]
    filters = sorted({name.partition("[")[0] for names in wanted for name in names or ()}) if all(wanted) else []
    for restarts in range(MOST_RESTARTS):
        skips = ["--exact", *(f"--skip={name}" for name in sorted(finished))] if finished else []
        words = skips or [name for name in filters if " " not in name]
        done = job.run(f"{'RUST_TEST_THREADS=1 ' * bool(restarts)}{command} -- {shlex.join(words)}")
        outcomes = _read_output(done.text)
        if not re.search(r"^running \d+ tests?$", done.text, re.MULTILINE):
            yield from _without_a_harness(done, target, paths)
            return
        is_complete = bool(re.search(r"^test result: ", done.text, re.MULTILINE))
        if not is_complete:
            stuck = [name for name, _ in _RESULT.findall(done.text)]
            stuck += re.findall(r"^test (\S+) has been running for over", done.text, re.MULTILINE)
            ending = HUNG if done.timed_out else failure(done.text[-LONGEST_LOG:])
            outcomes = dict.fromkeys(stuck, ending) | outcomes
        yield from (Result(_file_of_test(job.tree, target, name), name, outcome) for name, outcome in outcomes.items())
        if is_complete or (restarts and not outcomes):
            return
        finished |= outcomes.keys()


def _without_a_harness(done: Completed, target: _Target, paths: Sequence[str]) -> Iterator[Result]:
    """The target did not compile, or lacks a feature, or is a program that has only an exit status."""
    if re.search(r"^ +Running ", done.text, re.MULTILINE):
        yield Result(target.root, "whole target", failure(done.text[-LONGEST_LOG:]) if done.status else PASSED)
    elif done.status and "requires the features" not in done.text:
        yield from (Result(path, "", _compile_failure(done)) for path in paths)


def _read_output(output: str) -> dict[str, Outcome]:
    """By Cargo's names. Stable Rust has no report for programs to read."""
    sections = re.findall(r"^---- (.+?) stdout ----\n(?s:(.*?))(?=^---- |^failures:$)", output, re.MULTILINE)
    reasons = {
        name: re.sub(r" \(\d+\)(?= panicked)|note: run with `RUST_BACKTRACE.*", "", text) for name, text in sections
    }
    outcomes = {}
    # When tests run one at a time, what a test's child process prints comes between the name and the verdict.
    for part in re.split(r"^(?=test .+ \.\.\. )", output, flags=re.MULTILINE):
        if (test := _RESULT.match(part)) and (
            verdict := re.search(r"(?:^|\.\.\. )(ok$|FAILED$|ignored\b)", part, re.MULTILINE)
        ):
            outcomes[test[1]] = {"ok": PASSED, "ignored": SKIPPED}.get(verdict[1]) or failure(reasons.get(test[1], ""))
    return outcomes


def _doctests(job: Job, target: _Target, outcomes: Mapping[str, Outcome]) -> Iterator[Result]:
    """A doctest's path is from the workspace or from the package, depending on the version of Cargo."""
    sources = [path for path in job.tree.files if path.endswith(".rs") and is_in(path, folder_of(target.root))]
    found = [(parts, outcome) for name, outcome in outcomes.items() if (parts := _DOCTEST_NAME.fullmatch(name))]
    seen = Counter[tuple[str, str]]()
    for parts, outcome in sorted(found, key=lambda each: (each[0][1], int(each[0][3]))):
        matching = (path for path in sources if f"{job.root}/{path}".endswith(f"/{parts[1]}"))
        key = path, item = min(matching, key=len, default=target.root), parts[2] or "crate"
        seen[key] += 1
        yield Result(path, f"{DOCTEST} {item}[{seen[key]}]", outcome)


def _file_of_test(tree: Tree, target: _Target, name: str) -> str:
    """The file of the innermost module in `name` that has one."""
    modules = name.split("::")[:-1]
    stems = (join(folder_of(target.root), *modules[:depth]) for depth in range(len(modules), 0, -1))
    return next(
        (path for stem in stems for path in (f"{stem}.rs", f"{stem}/mod.rs") if path in tree.files), target.root
    )


def _compile_failure(done: Completed) -> Outcome:
    errors = re.findall(r"^(?:\S+: )?error\b.*", done.text, re.MULTILINE)
    return ERRORS.outcome("\n".join(dict.fromkeys(errors)) or done.text)
