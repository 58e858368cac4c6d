import shutil

import pytest

from gating.suite.options import SuiteOptions
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace
from tests.support.suites import FILES, FIXED, ODD, patch

pytestmark = pytest.mark.slow

C = "double half(int n) { return n / 2; }\n"
COMPILE = "cc -shared -fPIC ops.c -o ops.so"
WITH_C = FILES | {
    ".gitignore": "*.so\n",
    "ops.c": C,
    "calc.py": "import ctypes\nhalf = ctypes.CDLL('./ops.so').half\nhalf.restype = ctypes.c_double\n"
    "add = int.__add__\n",
}
FIX = {"ops.c": C.replace("n / 2", "n / 2.0")}
WORKAROUND = {"ops.c": C + "syntax error\n", "calc.py": WITH_C["calc.py"] + "half = lambda n: n / 2\n"}

needs_a_compiler = pytest.mark.skipif(not (shutil.which("cc") and shutil.which("make")), reason="needs cc and make")


@pytest.fixture
def built(open_sandbox):
    def built(files, command, **options):
        sandbox = open_sandbox(files)
        assert sandbox.run(command).status == 0
        verifier = SuiteVerifier(Workspace(sandbox), SuiteOptions(**options), "python -m unittest")
        verifier.admit(ODD)
        verifier.add_existing_tests([])
        return verifier

    return built


@needs_a_compiler
def test_compiled_code_is_rebuilt_for_each_patch_and_again_for_the_next(built):
    verifier = built(WITH_C | {"Makefile": f"publish:\n\tfalse\nops.so: ops.c\n\t{COMPILE}\n"}, COMPILE)

    assert verifier.verify(patch(FIX, WITH_C)).proves_the_fix
    assert not verifier.verify(patch({"calc.py": WITH_C["calc.py"] + "# No fix.\n"}, WITH_C)).fixed
    assert "The build failed" in verifier.verify(patch(WORKAROUND, WITH_C)).diagnostic


@needs_a_compiler
def test_compiled_code_that_nothing_builds_is_never_proved(built):
    evidence = built(WITH_C, COMPILE).verify(patch(WORKAROUND, WITH_C))

    assert (evidence.risk, evidence.proves_the_fix) == (0, False)
    assert "ops.c was not rebuilt" in evidence.gaps[0]


@pytest.mark.parametrize("by_makefile", [True, False])
def test_a_generated_file_is_made_again_from_its_changed_source(built, by_makefile):
    files = {"calc.in": FILES["calc.py"], ".gitignore": "calc.py\n", "tests/test_calc.py": FILES["tests/test_calc.py"]}
    generate = "cp calc.in calc.py; rm -rf __pycache__"
    if by_makefile:
        verifier = built(files | {"Makefile": f"%.py: %.in\n\t{generate}\n"}, generate)
    else:
        verifier = built(files, generate, build_command=generate)

    assert verifier.verify(patch({"calc.in": files["calc.in"].replace("//", "/")}, files)).proves_the_fix


@needs_a_compiler
def test_a_generated_module_that_the_tree_lacks_is_made_for_the_base_and_for_each_patch(built):
    files = {"calc.in": FILES["calc.py"], ".gitignore": "calc.py\n", "tests/test_calc.py": FILES["tests/test_calc.py"]}
    verifier = built(files | {"Makefile": "all: calc.py\n%.py: %.in\n\tcp $< $@\n"}, "true")

    assert verifier.verify(patch({"calc.in": files["calc.in"].replace("//", "/")}, files)).proves_the_fix
    assert verifier.verify(patch({"calc.in": files["calc.in"].replace("+", "-")}, files)).broken


@needs_a_compiler
@pytest.mark.parametrize("rules", ["Makefile", "setup.py"])
def test_a_change_to_the_rules_of_the_build_alone_rebuilds(built, rules):
    command = f"{COMPILE} -DTWO=2"
    text = f"ops.so: ops.c\n\t{command}\n"
    if rules == "setup.py":  # Like setuptools, it compiles only if the source is newer than the library.
        text = f"import os\next_modules = os.system('[ ops.so -nt ops.c ] || {command}')\n"
    files = WITH_C | {"ops.c": C.replace("2", "TWO"), rules: text}
    verifier = built(files, command)

    assert verifier.verify(patch({rules: text.replace("=2", "=2.0")}, files)).proves_the_fix
    assert not verifier.verify(patch({"README.md": "calc\n"}, files)).fixed


def test_a_fix_that_spoils_setup_py_or_an_installed_entry_point_is_not_proved(built):
    setup = "entry_points = {'console_scripts': ['add = calc:add']}\n"
    verifier = built(files := FILES | {"setup.py": setup}, "true")

    def judge(new_setup):
        return verifier.verify(patch({"calc.py": FIXED, "setup.py": new_setup}, files))

    assert judge(setup.replace("']", "', 'half = calc:half']")).proves_the_fix
    assert "The build failed" in judge(setup + "oops\n").diagnostic
    assert "entry point add" in judge(setup.replace("calc:add", "calc:ad")).gaps[0]
