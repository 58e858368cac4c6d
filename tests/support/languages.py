"""One tiny project for each test framework. All of them have the same code, tests and faults.

`add` is right, and `half` rounds down. The first test fails, under settings that stop at the first failure if the
framework has any. The issue asks for a function `triple`.
"""

import json
import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

ISSUE = "There should be a function triple, so that triple(2) is 6."
USUAL_TESTS = (("already", "add(1, 1)", 3), ("sum", "add(1, 2)", 3), ("even", "half(4, 0)", 2))
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


@dataclass(frozen=True)
class Example:
    """`function` and `test` are templates for one function of `source`, and one test of `tests`.

    `around_source` and `around_tests` are the rest of those files. `id` is a template for the name of a test, and
    `crash` is an expression that ends the process, where the tests after it can still be run. `needs` are programs
    and paths. Without `imports_by_name`, a file loads even if it uses a function that does not exist.
    """

    needs: tuple[str, ...]
    source: str
    function: str
    tests: str
    test: str
    id: str
    crash: str
    around_source: str = "%s"
    around_tests: str = "%s"
    others: dict[str, str] = field(default_factory=dict)
    imports_by_name: bool = True

    def code(self, add="a + b", triple=None):
        bodies = {"add": add, "half": "(a - a % 2) / 2", "triple": triple}
        functions = (self.function.replace("NAME", name).replace("BODY", body) for name, body in bodies.items() if body)
        return {self.source: self.around_source % "".join(functions)}

    def with_tests(self, first=(), last=(), usual=USUAL_TESTS):
        """Each test is a name, an expression and the value that it should have."""
        tests = [*first, *usual, *last]
        text = "".join(self.test.replace("NAME", n).replace("CALL", c).replace("VALUE", str(v)) for n, c, v in tests)
        names = sorted({"add", "half", *(call.partition("(")[0] for _, call, _ in last)})
        return {self.tests: self.around_tests.replace("NAMES", ", ".join(names)) % text}

    @property
    def files(self):
        return self.code() | self.with_tests() | self.others

    def id_of(self, name):
        return f"{self.tests}::{self.id.replace('NAME', name)}"

    def require(self):
        """Skip without the toolchain. In CI that is a failure, so that nothing is skipped unseen."""
        if missing := [need for need in self.needs if not (shutil.which(need) or Path(need).exists())]:
            (pytest.fail if os.environ.get("CI") and "gradle" not in missing else pytest.skip)(f"Needs {missing}")


def package(script, **fields):
    return {"package.json": json.dumps({"name": "calc", "scripts": {"test": script}, **fields}) + "\n"}


GO = Example(
    ("go",),
    "calc.go",
    "\nfunc NAME(a, b int) int { return BODY }\n",
    "calc_test.go",
    '\nfunc Test_NAME(t *testing.T) {\n\tif got := CALL; got != VALUE {\n\t\tt.Errorf("got %d", got)\n\t}\n}\n',
    "Test_NAME",
    "func() int { go panic(1); select {} }()",
    "package calc\n%s",
    'package calc\n\nimport "testing"\n%s',
    {"go.mod": "module example.invalid/calc\n\ngo 1.18\n"},
)
RUST = Example(
    ("cargo",),
    "src/lib.rs",
    "pub fn NAME(a: i32, b: i32) -> i32 { let _ = b; BODY }\n",
    "tests/calc.rs",
    "\n#[test]\nfn NAME() {\n    assert_eq!(CALL, VALUE);\n}\n",
    "NAME",
    "(|| -> i32 { std::process::abort() })()",
    around_tests="use calc::*;\n%s",
    others={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
        "[lib]\ntest = false\ndoctest = false\n",
        ".gitignore": "/target\nCargo.lock\n",
    },
)
NODE = Example(
    ("node",),
    "calc.mjs",
    "export const NAME = (a, b) => BODY;\n",
    "test/calc.test.mjs",
    '  it("NAME", () => assert.equal(CALL, VALUE));\n',
    "calc::NAME",
    "process.exit(0)",
    around_tests='import assert from "node:assert";\nimport { describe, it } from "node:test";\n'
    'import { NAMES } from "../calc.mjs";\n\ndescribe("calc", () => {\n%s});\n',
    others=package("eslint . && node --test"),
)
MOCHA = replace(
    NODE,
    needs=("mocha",),
    crash='process.kill(process.pid, "SIGKILL")',
    around_tests=NODE.around_tests.replace('import { describe, it } from "node:test";\n', ""),
    others=package("nyc mocha --reporter spec test/", mocha={"bail": True}),
)
JEST = replace(
    NODE,
    needs=("jest",),
    crash="process.exit(0)",
    source="calc.js",
    function="exports.NAME = (a, b) => BODY;\n",
    tests="calc.test.js",
    around_tests='const assert = require("assert");\nconst { NAMES } = require("./calc");\n\n'
    'describe("calc", () => {\n%s});\n',
    others=package("jest --bail --coverage", jest={"transform": {}}),
    imports_by_name=False,
)
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>invalid.example</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.release>17</maven.compiler.release><argLine>%s</argLine></properties>
<!-- Debian's Surefire idles for ten seconds after a forked JVM. So only runs of the whole suite fork. -->
<profiles><profile><id>some</id><activation><property><name>test</name></property></activation>
<properties><forkCount>0</forkCount></properties></profile></profiles>
<dependencies><dependency>
  <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-engine</artifactId><version>debian</version>
</dependency></dependencies>
<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>%s</version></plugin>
<plugin><artifactId>maven-resources-plugin</artifactId><version>%s</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>%s</version></plugin></plugins></build></project>
"""


def _newest(plugin):
    versions = [path.name for path in MAVEN_REPOSITORY.glob(f"org/apache/maven/plugins/maven-{plugin}-plugin/*.*")]
    return max(versions, key=lambda version: [int(part) for part in version.split(".") if part.isdigit()], default="")


MAVEN = Example(
    ("mvn", f"{MAVEN_REPOSITORY}/org/junit/jupiter", f"{MAVEN_REPOSITORY}/org/apache/maven/surefire"),
    "src/main/java/calc/Calc.java",
    "    static int NAME(int a, int b) { return BODY; }\n",
    "src/test/java/calc/CalcTest.java",
    "    @Test void NAME() { assertEquals(VALUE, CALL); }\n",
    "NAME",
    "((java.util.function.IntSupplier) () -> { System.exit(0); return 0; }).getAsInt()",
    "package calc;\n\nclass Calc {\n%s}\n",
    "package calc;\n\nimport static calc.Calc.*;\nimport static org.junit.jupiter.api.Assertions.*;\n"
    "import org.junit.jupiter.api.Test;\n\nclass CalcTest {\n%s}\n",
    {
        "pom.xml": _POM % (QUICK_JVM, *map(_newest, ("compiler", "resources", "surefire"))),
        ".mvn/maven.config": f"--offline\n-Dmaven.repo.local={MAVEN_REPOSITORY}\n",
        ".mvn/jvm.config": QUICK_JVM,
        ".gitignore": "target/\n",
    },
)
GRADLE = replace(
    MAVEN,
    crash="",
    needs=("gradle", "/usr/share/java/junit-jupiter-api.jar"),
    others={
        "build.gradle": """plugins { id "java" }
def names = ["junit-jupiter-api", "junit-jupiter-engine", "junit-platform-commons", "junit-platform-engine",
    "junit-platform-launcher", "opentest4j", "apiguardian-api"]
dependencies { testImplementation files(names.collect { "/usr/share/java/${it}.jar" }) }
test { useJUnitPlatform(); failFast = true }
""",
        ".gitignore": "build/\n.gradle/\n",
    },
)
RSPEC = Example(
    ("rspec",),
    "lib/calc.rb",
    "def NAME(a, b) = BODY\n",
    "spec/calc_spec.rb",
    '  it("NAME") { expect(CALL).to eq(VALUE) }\n',
    "calc::NAME",
    "exit(0)",
    around_tests='require "calc"\n\nRSpec.describe "calc" do\n%send\n',
    others={".rspec": "--fail-fast\n"},
    imports_by_name=False,
)
MINITEST = replace(
    RSPEC,
    tests="test/test_calc.rb",
    test="  def test_NAME = puts('Output hides no result.') || assert_equal(VALUE, CALL)\n",
    id="CalcTest::test_NAME",
    around_tests='require "calc"\nrequire "minitest/autorun"\n\nclass CalcTest < Minitest::Test\n%send\n',
    others={},
)
TEST_UNIT = replace(
    MINITEST,
    around_tests='require "calc"\nrequire "test/unit"\n\nclass CalcTest < Test::Unit::TestCase\n%send\n',
)

EXAMPLES = {
    "go": GO,
    "cargo": RUST,
    "node:test": NODE,
    "mocha": MOCHA,
    "jest": JEST,
    "maven": MAVEN,
    "gradle": GRADLE,
    "rspec": RSPEC,
    "minitest": MINITEST,
    "test-unit": TEST_UNIT,
}
