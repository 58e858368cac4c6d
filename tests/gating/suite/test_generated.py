"""Generated files that git tracks."""

import shutil

import pytest

from gating.suite.building.generated import GeneratedFiles
from gating.suite.building.rebuild import Rebuilder
from gating.workspace.patch import Patch
from gating.workspace.workspace import Workspace
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, patch

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

COPIED = FILES | {"calc.in": CALC}
ONLY_PRODUCT, ONLY_SOURCE = {"calc.py": FIXED}, {"calc.in": FIXED}


@pytest.fixture
def reviewer(open_sandbox):
    def reviewer(files, build_command=None):
        workspace = Workspace(open_sandbox(files))
        generated = GeneratedFiles(workspace, Rebuilder(workspace, build_command, "python", bool, ()), Patch())
        return lambda changed: generated.complaints(patch(changed, files))

    return reviewer


def test_a_file_must_be_what_its_rule_makes_from_its_source(reviewer):
    review = reviewer(COPIED | {"Makefile": "%.py: %.in\n\tcp $< $@\n"})

    assert review(ONLY_PRODUCT) == review(ONLY_SOURCE) == review(ONLY_PRODUCT | {"calc.in": HARMFUL}) != ()
    assert review(ONLY_PRODUCT | ONLY_SOURCE) == review({"README.md": "calc\n"}) == ()


def test_code_that_cannot_be_reproduced_here_is_not_edited_without_its_source(reviewer):
    rules = "calc.py: calc.in\n\tdate +%N > $@\nb.py c.md: calc.in\n\tfalse\n.PHONY: d.py\nd.py: calc.in\n\tfalse\n"
    header = "# Generated from calc.in. DO NOT EDIT.\n"
    products = dict.fromkeys(["calc.py", "b.py", "c.md", "d.py", "e.py"], header + FIXED)
    review = reviewer(COPIED | dict.fromkeys(products, CALC) | {"Makefile": rules, "e.py": header})

    assert [complaint.partition(":")[0] for complaint in review(products)] == ["b.py", "calc.py", "e.py"]
    assert review(products | ONLY_SOURCE) == ()


def test_the_users_build_command_must_leave_the_patchs_files_as_they_are(reviewer):
    [complaint] = reviewer(COPIED, "cp calc.in calc.py")(ONLY_SOURCE)

    assert complaint.startswith("calc.py: is not what `cp calc.in calc.py` makes")


def test_a_fix_that_the_next_build_would_undo_is_not_proved_and_its_worker_is_told(open_verifier):
    verifier = open_verifier(files := COPIED | {"Makefile": "calc.py: calc.in\n\tcp $< $@\n"}, keep_tests=True)
    verifier.admit(ODD)
    by_hand = verifier.deliver(patch(ONLY_PRODUCT, files)).evidence

    assert (by_hand.risk > 0, by_hand.proves_the_fix) == (True, False)
    assert "make calc.py" in by_hand.diagnostic
