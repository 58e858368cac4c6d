"""What is worked out from text alone: runners, installations, reports and inline tests."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gating.suite.languages import LANGUAGES, installations
from gating.suite.languages.javascript_tests import Suite
from gating.suite.languages.rust_source import with_tests_of
from gating.suite.outcomes import PASSED
from gating.suite.runners.choose import candidate_runners
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.framework import run_in_halves
from gating.suite.runners.job import Result
from gating.suite.runners.reports import read_tap
from gating.suite.runners.tree import MemoryTree
from tests.support.languages import EXAMPLES, GO, RUST, package

quickly = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def tree(files):
    return MemoryTree({path: text.encode() for path, text in files.items()})


def detected(files, command=None):
    return [runner for language in LANGUAGES for runner in language.detect(tree(files), command)]


@pytest.mark.parametrize(
    ("files", "image", "command"),
    [
        ({"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\r\nchannel = "1.75.0"'}, "rust:1.75.0", "cargo fetch"),
        ({"go.mod": "module m\n\ngo 1.13\n"}, "golang:1.22", "go mod download"),
        ({"go.work": "go 1.23\n", "a/go.mod": "go 1.21\ntoolchain go1.24.2\n"}, "golang:1.24", "cd a &&"),
        ({"pom.xml": "<maven.compiler.source>1.6</maven.compiler.source>"}, "maven:3-eclipse-temurin-8", "mvn"),
        ({"pom.xml": "<release>21</release>"}, "maven:3-eclipse-temurin-21", "mvn"),
        ({"build.gradle.kts": "JavaLanguageVersion.of(11)"}, "gradle:jdk11", "testClasses"),
        (package("", engines={"node": ">=12"}) | {"package-lock.json": ""}, "node:22", "npm ci"),
        (package("", engines={"node": "^16.3 || ^18"}) | {"yarn.lock": ""}, "node:18", "yarn install --pure"),
        (package("") | {".nvmrc": "\ufeffv20.1.0\r\n", "yarn.lock": "__metadata:"}, "node:20", "corepack enable"),
        (package("") | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "node:22", "pnpm@8"),
    ],
)
def test_lock_and_version_files_choose_the_image_and_the_commands(files, image, command):
    (found,) = installations(tree(files | {"README.md": "", "node_modules/x/package.json": "{}"}))

    assert (found.base_image, set(found.inputs)) == (image, set(files))
    assert command in "\n".join(found.commands)


@pytest.mark.parametrize(
    ("scripts", "suite", "builds"),
    [
        ({"test": "xo && cross-env TZ=UTC c8 mocha 'test/**/*.js'"}, ("mocha", "'test/**/*.js'", "TZ=UTC"), ()),
        ({"test": "run-s test:*", "test:lint": "eslint jest", "test:unit": "vitest run"}, ("vitest", "run"), ()),
        (
            {"pretest": "npm run build", "build": "rm -r a && tsc", "test": "jest"},
            ("jest",),
            ((".", "rm -r a && tsc"),),
        ),
        ({"test": "node --import tsx --test src/*.ts"}, ("node", "--import tsx --test src/*.ts"), ()),
        (
            {"test": "node --trace-warnings node_modules/jest/bin/jest.js"},
            ("jest", "", "NODE_OPTIONS='--trace-warnings'"),
            (),
        ),
    ],
)
def test_a_test_script_is_followed_to_its_tool_and_its_build(scripts, suite, builds):
    runner, fallback = detected(package("", scripts=scripts))

    assert (runner.framework.suites, runner.framework.builds) == ((Suite(".", *suite),), builds)
    assert fallback == CommandRunner("npm test")


def test_a_command_gets_a_framework_only_if_the_framework_does_all_that_it_says():
    files = RUST.files | GO.files | package("jest")

    for command in ("cargo test --workspace --features a,b", "go test -tags x ./...", "npx jest src", "mvn -Pa test"):
        assert len(detected(files, command)) == 1, command
    for command in ("cargo test sum", "go test ./a", "./prepare && jest", "mvn verify", "mvn test -Dtest=A", "make"):
        assert detected(files, command) == [], command


def test_a_stray_python_test_does_not_take_the_place_of_the_projects_own(open_sandbox):
    files = GO.files | {"other_test.go": "", "scripts/test_release.py": ""}

    assert next(candidate_runners(open_sandbox(files), files, None)).how_to_run.startswith("go test")


@quickly
@given(st.text() | st.sampled_from(["[]", '{"scripts": 3, "workspaces": {"packages": [1]}, "main": {}}', "[" * 9999]))
def test_malformed_project_files_raise_nothing(text):
    files = {path: text for example in EXAMPLES.values() for path in example.files} | {"a/package.json": text}

    assert detected(files) and installations(tree(files))


def test_tap_gives_each_test_a_name_of_its_own():
    output = (
        "ok 1 - equal\r\nnot ok 2 equal\n  got: 3\n    ok 1 - inner # time=2ms\nnot ok 4 - later # TODO\nok 5\nokay\n"
    )

    outcomes = read_tap(output + "1..5\n")

    statuses = {"equal": "passed", "equal[2]": "failed", "inner": "passed", "later": "skipped", "test 5": "passed"}
    assert {name: outcome.status for name, outcome in outcomes.items()} == statuses
    assert outcomes["equal[2]"].message == "  got: 3"
    assert read_tap(output) == {}


def test_halving_finds_each_test_that_ends_the_process_and_runs_the_others_once():
    def run(names):
        return None if {"b", "e"} & set(names) else [Result("t", f"group::{name}", PASSED) for name in names]

    results = run_in_halves("t", "abcdef", [Result("t", "group::a", PASSED)], run)

    assert sorted((name, outcome.passed) for _, name, outcome in results) == [
        *((name, False) for name in "be"),
        *((f"group::{name}", True) for name in "cdf"),
    ]


RUST_FILE = """//! ```
//! assert!(TEST);
//! ```
#![deny(missing_docs)]

const BRACES: &str = r#"}"#; /* /* { */ #[test] */
impl<'a, T> Thing<'a, T> {
    /// Adds.
    ///
    /// ```
    /// assert!(TEST);
    /// ```
    #[inline]
    pub const fn add(&'a self) -> char { CODE; '}' }
}
enum Kind { A = CODE,
    /// ```
    /// TEST
    /// ```
    B }
/** Blocks nest: /* ] */
```
TEST
```
*/
#[doc = "```"] #[doc = "TEST]"]
#[cfg_attr(unix, doc = "```")]
fn block() { CODE }
/// Indented:
///
///     TEST
fn indented() { CODE }
mod inner {
    #![doc = include_str!("TEST.md")]
    #[tokio::test(flavor = "x")]
    async fn alone() { TEST }
    #[cfg(not(test))]
    fn product() { CODE }
}
proptest! { #[test] fn generated(a in 0..3) { TEST } }
#[cfg(all(unix, test))]
mod tests { const A: B = B { c: "{" }.d(TEST); }
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_inline_tests_and_code_are_each_taken_from_their_own_version(newline):
    def version(code, test):
        return RUST_FILE.replace("CODE", code).replace("TEST", test).replace("\n", newline)

    assert with_tests_of(version("1", "old"), version("2", "new")) == version("2", "old")


def test_inline_tests_that_were_removed_come_back_and_those_that_were_added_go():
    code, example, test = "pub fn a() {}", "/// ```\n/// a();\n/// ```\n", "\n\n#[cfg(test)]\nmod tests {}"

    assert with_tests_of(example + code + test + "\n", code + "\n") == example + code + test + "\n"
    assert with_tests_of(code + "\n", code + test + "\n") == code + "\n"


@quickly
@given(st.lists(st.sampled_from([*RUST_FILE.splitlines(True), *"{}()[]\"';,#\\", "/*", 'r#"'])).map("".join))
def test_a_file_with_its_own_tests_is_unchanged_however_malformed(source):
    assert with_tests_of(source, source) == source
