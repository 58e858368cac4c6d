from contextlib import closing

import pytest

from agents.budget import Budget
from agents.event_log import EventLog
from benchmarks.support.repos import write_files
from gating.common.errors import UserError
from harness.environment.prefixed_sandbox import PrefixedSandbox
from harness.environment.prepare import prepare_environment
from harness.environment.project import Project
from harness.environment.smoke_test import run_smoke_test
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings

CODE = {"src/calc/__init__.py": "ONE = 1\n"}
TESTS = {"tests/test_calc.py": "from calc import ONE\n\n\ndef test_one():\n    assert ONE == 1\n"}
SHELL = {"one.sh": "echo 1\n"}


def prepare_locally(folder, files, **options):
    settings = Settings.of(sandbox="local", **options)
    return prepare_environment(write_files(folder / "tree", files), settings, EventLog(), Budget(settings.limits))


def test_a_src_layout_is_importable_from_anywhere_without_being_installed(tmp_path):
    unloadable = ["tests/test_extra.py", "tests/typing/test_ignored.py", "tests/test_ignored.py"]
    settings = {"tox.ini": "[pytest]\nnorecursedirs = .git typ*\naddopts = --ignore=./tests/test_ignored.py"}
    environment = prepare_locally(tmp_path, CODE | TESTS | settings | dict.fromkeys(unloadable, "import not_installed"))
    assert environment.can_test
    assert "1 of 2 files cannot run" in environment.note
    with closing(environment.open_sandbox()) as sandbox:
        assert sandbox.run("cd /; python -c 'import calc'").status == 0


def test_tests_that_cannot_load_are_reported_with_the_cause(tmp_path):
    environment = prepare_locally(tmp_path, TESTS | {"calc.py": "import not_installed\n"})
    assert not environment.can_test
    assert "No module named 'not_installed'" in environment.note


def test_a_project_without_tests_can_still_be_given_checks(tmp_path):
    environment = prepare_locally(tmp_path, CODE | {"setup.py": "", "test.py": "def test(model): ..."})
    assert environment.can_test
    assert "no tests of its own" in environment.note


def test_a_root_test_file_is_the_suite_of_a_project_with_no_packaging(tmp_path):
    environment = prepare_locally(tmp_path, {"calc.py": "ONE = 1", "test.py": TESTS["tests/test_calc.py"]})
    assert environment.note.endswith("1 of 1 sampled tests pass.")


def test_an_installed_copy_fails_the_proof(tmp_path):
    installed = write_files(tmp_path / "site-packages", {"calc.py": "ONE = 1\n"})
    tree = write_files(tmp_path / "tree", CODE | TESTS)
    with closing(PrefixedSandbox(LocalSandbox(tree), f"export PYTHONPATH={installed}")) as sandbox:
        proof = run_smoke_test(sandbox, Project(tree), None, most_files=5)
    assert not proof.holds
    assert "not from the working tree" in proof.summary


@pytest.mark.parametrize(
    ("command", "can_test", "note"),
    [
        ("[[ $(bash one.sh) == 1 ]]", True, "passes"),
        ("bash one.sh; echo 'not ok 1'; false", True, "does not pass yet"),
        ("echo '3 passed'", False, "does not notice changes"),
        ("no-such-runner", False, "exited with 127"),
        (None, False, "no test command is known"),
    ],
)
def test_another_language_needs_a_command_that_depends_on_the_tree(tmp_path, command, can_test, note):
    environment = prepare_locally(tmp_path, SHELL, test_command=command)
    assert (environment.can_test, environment.test_command) == (can_test, command)
    assert note in environment.note
    assert (tmp_path / "tree/one.sh").read_text() == SHELL["one.sh"]


def test_the_smoke_test_runs_the_tests_that_the_command_chooses(tmp_path):
    files = CODE | TESTS | {"tests/slow/test_db.py": "import not_installed\n"}
    assert not prepare_locally(tmp_path, files, test_command="pytest tests/slow").can_test
    assert prepare_locally(tmp_path, files, test_command="pytest tests/test_calc.py").note.endswith("tests pass.")


def test_a_package_is_tested_alone_with_the_other_members_from_the_tree(tmp_path):
    files = {f"core/{path}": text for path, text in CODE.items()} | {
        f"app/{path}": text for path, text in TESTS.items()
    }
    files |= {
        "core/pyproject.toml": '[project]\nname = "calc"',
        "core/tests/test_core.py": "import not_installed\n",
        "app/pyproject.toml": '[project]\nname = "app"\ndependencies = ["calc"]',
    }
    settings = Settings.of(sandbox="local")
    environment = prepare_environment(
        write_files(tmp_path / "tree", files), settings, EventLog(), Budget(settings.limits), package="app"
    )
    assert environment.note.endswith("1 of 1 sampled tests pass.")


def test_the_flag_beats_the_repositorys_test_command(tmp_path):
    files = SHELL | {".srma.toml": 'test_command = "bash one.sh"'}
    assert prepare_locally(tmp_path, files).test_command == "bash one.sh"
    assert prepare_locally(tmp_path, files, test_command="sh one.sh").test_command == "sh one.sh"


def test_an_image_for_a_local_sandbox_is_refused(tmp_path):
    with pytest.raises(UserError, match="--sandbox local uses no image"):
        prepare_locally(tmp_path, SHELL, image="python:3.12")
