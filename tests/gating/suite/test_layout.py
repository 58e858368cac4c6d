from contextlib import closing

import pytest

from benchmarks.support.repos import make_repo
from gating.suite.edits.helpers import HelperFinder
from gating.suite.edits.layout import SuiteLayout
from gating.workspace.workspace import Workspace
from harness.sandboxes.local import LocalSandbox
from tests.support.suites import patch

TEST = "def test_it():\n    pass\n"
PRODUCT = {
    "pkg/__init__.py": "from . import tests\nfrom pkg.stats.t_test import test_it\n"
    "from pkg.sub.tests.runner import run\n",
    "pkg/tests.py": "def test_odd(value):\n    return value % 2\n",
    "pkg/stats/t_test.py": TEST,
    "pkg/z_test.py": "LEVEL = 1\n",
    "pkg/sub/tests/runner.py": "run = 1\n",
    "pkg/test/client.py": "x = 1\n",
    "pkg/testing/utils.py": "x = 1\n",
    "spec/schema.py": "x = 1\n",
    "src/lib.rs": "#[cfg(test)]\nmod checks;\nmod test;\n",
    "src/test.rs": "pub fn run() {}\n",
}
TESTS = {
    "conftest.py": "x = 1\n",
    "pkg/test_beside.py": TEST,
    "pkg/sub/tests/helper.py": "x = 1\n",
    "pkg/testing/tests/test_utils.py": TEST,
    "testing/python/collect.py": TEST,
    "testing/data.txt": "1\n",
    "checks/check_it.py": TEST,
    "src/checks.rs": "mod expected;\n",
    "src/checks/expected.rs": "const SUM: i32 = 3;\n",
    "web/__mocks__/fs.js": "exports.x = 1;\n",
    "server/handler_test.go": "package server\n",
}
COLLECTED = SuiteLayout(frozenset({"testing/python/collect.py", "checks/check_it.py"}))


@pytest.fixture
def workspace(tmp_path):
    with closing(LocalSandbox(make_repo(tmp_path, PRODUCT | TESTS))) as sandbox:
        yield Workspace(sandbox)


def test_the_runner_and_the_imports_decide_what_is_a_test_and_not_the_name(workspace):
    everything = patch({path: text + "# Edited.\n" for path, text in (PRODUCT | TESTS).items()}, PRODUCT | TESTS)

    assert COLLECTED.tests_in(everything, workspace) == set(TESTS)


def test_a_new_file_is_a_test_by_the_runners_patterns_unless_the_patch_imports_it(workspace):
    new = {"pkg/check_new.py": TEST, "pkg/check_used.py": TEST, "pkg/use.py": "from .check_used import test_it\n"}

    assert SuiteLayout(patterns=("check_*.py",)).tests_in(patch(new, PRODUCT), workspace) == {"pkg/check_new.py"}


def test_a_patch_cannot_make_an_existing_test_its_own_by_importing_it(workspace):
    cheat = patch({"pkg/test_beside.py": "\n", "spec/schema.py": "import pkg.test_beside\n"}, PRODUCT | TESTS)

    assert COLLECTED.tests_in(cheat, workspace) == {"pkg/test_beside.py"}


def test_a_helper_is_what_only_tests_use_if_it_looks_like_one_and_is_not_itself_tested(open_sandbox):
    asserts, computes = "def same(a, b):\n    assert a == b\n", "def run(a):\n    assert a\n    return a\n"
    helpers = {
        "pkg/compare.py": "from . import limits\n" + asserts,
        "pkg/limits.py": "TOLERANCE = 0\n",
        "pkg/_testing.py": computes,
        "plugin.py": "import pytest\n" + computes,
        "cases.json": "[]\n",
        "samples/1.txt": "1\n",
    }
    product = {
        "pkg/__init__.py": "from .helpers import *\nUNITS = 'units.json'\n",
        "pkg/helpers.py": computes,
        "pkg/units.json": "[]\n",
        "pkg/leaf.py": computes,
        "pkg/tested.py": asserts,
        "pkg/asked.py": "LEVEL = 1\n",
        "pkg/unused.py": asserts,
    }
    test = "from pkg import compare, _testing, helpers, leaf, tested, asked\npytest_plugins = ['plugin']\n"
    tests = {"test_tested.py": test + "DATA = 'cases.json', 'samples/*', 'units.json'\n"}
    finder = HelperFinder(Workspace(open_sandbox(helpers | product | tests)), tests, "LEVEL should be 2.")

    assert set(filter(finder.is_helper, helpers | product)) == set(helpers)
