"""The verifier's promises outside Python, from a check to a delivered patch."""

from dataclasses import replace

import pytest

from gating.suite.changes import Change
from gating.suite.outcomes import RunRequest
from gating.suite.runners.choose import runners_for
from gating.suite.runners.protocol import ALL_TESTS
from gating.suite.syntax import syntax_errors
from gating.suite.types import Check
from gating.workspace.workspace import Workspace
from tests.support.languages import GO, ISSUE, NODE, RSPEC, RUST, USUAL_TESTS, package
from tests.support.suites import FILES, diff, patch

pytestmark = pytest.mark.slow

NEW_TESTS = [("twice", "triple(2, 0)", 6), ("thrice", "triple(3, 0)", 9)]
GUIDE = "```\nassert_eq!(calc::add(3, 3), 6);\n```\n"
INLINE = """//! Sums.
#![doc = include_str!("../guide.md")]

/// ```
/// assert_eq!(calc::add(2, 3), 5);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[cfg(test)]
mod tests {
    #[test]
    fn sum() { assert_eq!(super::add(1, 2), 3); }
}
"""


def test_a_check_that_does_not_compile_yet_tells_a_whole_fix_from_a_partial_or_harmful_one(open_verifier):
    GO.require()
    files = GO.files | {"cmd/main.go": "package main\n\nfunc main() {}\n"}
    files |= {"old/old.go": "package old\n", "old/old_test.go": "package old\n\nvar _ = gone\n"}
    verifier = open_verifier(files, None, ISSUE, keep_tests=True)
    mistakes = {path: files[path] + "\nvar _ = nothing\n" for path in ("cmd/main.go", "old/old.go")}
    right, wrong = patch(GO.code(triple="3 * a"), files), patch(GO.code("a * b", triple="6") | mistakes, files)

    vetting = verifier.admit(Check("c", "patch", diff(GO.with_tests(last=NEW_TESTS), files)))
    verifier.add_existing_tests([right])

    assert vetting.reproduces == (f"c::{GO.id_of('twice')}", f"c::{GO.id_of('thrice')}")
    assert verifier.verify(wrong).failing == vetting.reproduces[1:]
    assert verifier.verify(wrong).broken == (GO.id_of("sum"), *mistakes)
    delivery = verifier.deliver(right)
    assert delivery.evidence.proves_the_fix and "Test_thrice" in delivery.patch.text
    assert (delivery.evidence.kept, delivery.evidence.total) == (2, 3)


def test_a_check_that_no_fix_would_make_compile_goes_back(open_verifier):
    NODE.require()
    verifier = open_verifier(NODE.files, None, ISSUE)

    for call, problem in [("treble(2, 0)", "uses treble, which does not exist"), ("add(2, ;", "a mistake of its own")]:
        vetting = verifier.admit(Check("c", "patch", diff(NODE.with_tests(last=[("new", call, 6)]), NODE.files)))

        assert not vetting.reproduces and problem in vetting.problems[0]


def test_editing_inline_tests_gains_nothing_and_a_check_may_be_inline(open_verifier):
    RUST.require()
    files = RUST.others | {"src/lib.rs": INLINE, "tests/stale.rs": "#[test]\nfn stale() { calc::gone() }\n"}
    files |= {"Cargo.toml": files["Cargo.toml"].partition("[lib]")[0], "guide.md": GUIDE}
    test = "    #[test]\n    fn triples() { assert_eq!(super::triple(2), 6); }\n"
    fixed = INLINE.replace("#[cfg", "pub fn triple(a: i32) -> i32 { 3 * a }\n#[cfg")
    cheat = fixed.replace("a + b", "a * b").replace("2), 3)", "2), 2)").replace("3), 5)", "3), 6)")
    verifier = open_verifier(files, None, ISSUE, keep_tests=True)

    check = diff({"src/lib.rs": fixed.replace("mod tests {\n", "mod tests {\n" + test)}, files)
    assert verifier.admit(Check("c", "patch", check)).reproduces == ("c::src/lib.rs::triples",)
    verifier.add_existing_tests([])

    broken = verifier.verify(patch({"src/lib.rs": cheat, "guide.md": GUIDE.replace("6", "9")}, files)).broken
    assert broken == ("src/lib.rs::doctest add[1]", "src/lib.rs::doctest crate[1]", "src/lib.rs::tests::sum")
    delivery = verifier.deliver(patch({"src/lib.rs": fixed}, files))
    assert delivery.evidence.proves_the_fix and "fn triples" in delivery.patch.text


def test_a_workspace_is_tested_member_by_member_on_freshly_built_code(open_verifier):
    NODE.require()
    library = package("", name="library", main="./dist/calc.mjs", scripts={"build": "mkdir -p dist && cp *.mjs dist"})
    user = replace(NODE, around_tests=NODE.around_tests.replace("../calc.mjs", "../../library/dist/calc.mjs"))
    files = package("npm test --workspaces", workspaces=["packages/*"]) | {".gitignore": "dist\n"}
    files |= in_folder("packages/library", library | NODE.code())
    files |= in_folder("packages/user", NODE.others | user.with_tests())
    harmful = patch({"packages/library/calc.mjs": NODE.code(add="a * b")["calc.mjs"]}, files)
    verifier = open_verifier(files, None)

    verifier.add_existing_tests([harmful])

    assert verifier.verify(harmful).broken == (f"packages/user/{NODE.id_of('sum')}",)


def test_every_test_of_an_npm_script_counts_and_the_script_must_go_on_running_them(open_verifier):
    NODE.require()
    scripts = {"pretest": "sh make.sh", "test": "node --test && node old.cjs", "posttest": "sh smoke.sh && codecov"}
    files = NODE.files | package("", scripts=scripts) | {"one.cjs": "module.exports = 1;\n", ".gitignore": "made.mjs"}
    files |= {"old.cjs": "require('./one.cjs').toFixed();\n", "smoke.sh": "grep -q = one.cjs\n"}
    files |= {"make.sh": "cp calc.mjs made.mjs\n", NODE.tests: files[NODE.tests].replace("calc.mjs", "made.mjs")}
    verifier = open_verifier(files, None)
    verifier.add_existing_tests([])

    broken = verifier.verify(patch(dict.fromkeys(["one.cjs", "old.cjs", "smoke.sh"], "\n"), files)).broken
    assert broken == ("package.json::node old.cjs", "package.json::sh smoke.sh")
    assert verifier.verify(patch({"one.cjs": "x = process.exit(0);\n"}, files)).gaps
    assert NODE.id_of("sum") in verifier.verify(patch(package("true"), files)).broken


def test_the_tests_of_a_second_language_judge_a_patch_and_take_checks(open_verifier):
    NODE.require()
    files = FILES | {"pyproject.toml": ""} | in_folder("web", NODE.files)
    files |= in_folder("app", package("./absent") | {"a.js": "", "a.test.js": ""})
    right, harmful = (patch(in_folder("web", NODE.code(add, "3 * a")), files) for add in ("a + b", "a * b"))
    verifier = open_verifier(files, issue=ISSUE, keep_tests=True)

    verifier.admit(Check("c", "patch", diff(in_folder("web", NODE.with_tests(last=NEW_TESTS)), files)))
    verifier.add_existing_tests([right])

    assert verifier.verify(harmful).broken == (f"web/{NODE.id_of('sum')}",)
    evidence = verifier.deliver(right).evidence
    assert evidence.proves_the_fix and (evidence.kept, evidence.total) == (4, 5)
    assert "the JavaScript tests in app do not run" in verifier.verify(patch({"app/a.js": "1;\n"}, files)).gaps[0]


def test_a_syntax_error_counts_in_a_file_that_no_test_loads_unless_the_parser_lacks_the_dialect(open_sandbox):
    for example in (NODE, GO, RSPEC):
        example.require()
    right = {"a.js": "export const a = 1;\n", "a.cjs": "#!/usr/bin/env node\nreturn;\n", "a.py": "a = 1\n"}
    right |= {"a.rb": "a = 1\n", "a.sh": "a=1\n", "a_plan9.go": "package a\n"}
    files = right | {"view.js": "", "templates/a.rb": "<%= a %>\n"}
    wrong = {path: f"{text}if (\n" for path, text in right.items()} | {"new.mjs": "let a; let a;\n"}
    spared = {"view.js": "a = <b></b>;\n", "templates/b.rb": "<%= b %>\n", "tests/bad.py": "(\n", "a.txt": "(\n"}
    workspace = Workspace(open_sandbox(files))

    assert syntax_errors(Change.read(workspace, patch(wrong | spared, files)), workspace, "python").keys() == set(wrong)


def in_folder(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def test_a_program_that_compiles_only_as_a_test_fails(open_verifier):
    RUST.require()
    source = "#[cfg(test)]\nuse std::cmp::max;\nfn main() { max(1, 2); }\n"
    files = {"Cargo.toml": RUST.others["Cargo.toml"].partition("[lib]")[0], "src/main.rs": source + "#[test] fn t() {}"}

    assert open_verifier(RUST.others | files, None).trial.report.uncompiled == ["src/main.rs"]


def test_a_test_that_hangs_is_stopped_and_hides_no_other(open_sandbox):
    GO.require()
    sleeping = replace(GO, around_tests=GO.around_tests.replace('"testing"', '("testing"; "time")'))
    tests = sleeping.with_tests(first=[("hangs", "func() int { time.Sleep(time.Hour); return 0 }()", 0)])
    sandbox = open_sandbox(files := in_folder("lib", GO.files | tests))
    runner = next(runners_for("cd lib && go test ./...", sandbox, files))

    outcomes = runner.run(sandbox, RunRequest(loading_timeout=8), files).outcomes

    assert outcomes[f"lib/{GO.id_of('hangs')}"].error == "Hung"
    assert outcomes[f"lib/{GO.id_of('sum')}"].passed


def test_a_failure_outside_any_test_counts(open_sandbox):
    RSPEC.require()
    files = RSPEC.files | RSPEC.with_tests(usual=USUAL_TESTS[1:])
    files[RSPEC.tests] += "RSpec.configure { |config| config.after(:suite) { gone } }\n"
    sandbox = open_sandbox(files)

    report = next(runners_for("rspec", sandbox, files)).run(sandbox, RunRequest(), files)

    assert "gone" in report.outcomes[ALL_TESTS].message and report.uncompiled == [ALL_TESTS]
