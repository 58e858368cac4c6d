from concurrent.futures import ThreadPoolExecutor

import pytest

from gating.suite.diagnostics import compare
from gating.workspace.patch import Patch
from tests.support.suites import CALC, FILES, FIXED, HARMFUL, ODD, ODD_ID, TESTS, calc, check, patch

pytestmark = pytest.mark.slow

ADD_ID = "tests/test_calc.py::CalcTests::test_add"


def test_a_fix_beats_a_harmful_fix_which_beats_no_fix(open_verifier):
    verifier = open_verifier()
    assert verifier.admit(ODD).reproduces == (ODD_ID,)
    verifier.add_existing_tests([calc(FIXED), calc(HARMFUL)])

    fixed, harmful, empty = map(verifier.verify, (calc(FIXED), calc(HARMFUL), Patch()))

    assert 0 == fixed.risk < harmful.risk < empty.risk
    assert (fixed.fixed, fixed.kept) == ((ODD_ID,), 2)
    assert harmful.broken == (ADD_ID,)
    assert empty.failing == (ODD_ID,)


def test_a_worker_is_told_what_failed_where_and_what_changed(open_verifier):
    verifier = open_verifier()
    verifier.admit(ODD)
    verifier.add_existing_tests([calc(HARMFUL)])

    told = compare(verifier.verify(calc(HARMFUL)), verifier.verify(Patch()))

    assert f"Fails now, but passed in the committed state:\n  {ADD_ID}" in told
    assert f"Passes now, but failed in the committed state:\n  {ODD_ID}" in told
    assert "tests/test_calc.py:8 in test_add" in told
    assert "AssertionError: -1 != 3" in told


def test_a_diagnostic_is_bounded_however_much_fails(open_verifier):
    many = "from calc import add\n" + "".join(f"def test_{n}():\n    assert add({n}, 1)\n" for n in range(200))
    verifier = open_verifier(FILES | {"tests/test_many.py": many})
    noisy = calc(CALC.replace("return a + b", "raise ValueError(str(a) * 100_000)"))
    verifier.add_existing_tests([noisy])

    evidence = verifier.verify(noisy)

    assert len(evidence.broken) == 201
    assert len(evidence.diagnostic) < 8000


def test_a_test_that_fails_on_the_base_does_not_count(open_verifier):
    verifier = open_verifier(FILES | {"tests/test_calc.py": TESTS.replace("half(4), 2", "half(4), 9")})
    verifier.add_existing_tests([calc(FIXED)])

    evidence = verifier.verify(calc(FIXED))

    assert (evidence.risk, evidence.kept) == (0, 1)


def test_a_retired_test_stays_out_when_the_suite_grows(open_verifier):
    verifier = open_verifier()
    verifier.add_existing_tests([calc(HARMFUL)])

    verifier.apply_ruling([ADD_ID], (), "Outdated.")
    verifier.add_existing_tests([calc(HARMFUL)])

    assert verifier.verify(calc(HARMFUL)).risk == 0


def test_a_tree_is_run_once_but_a_change_to_comments_alone_is_run_too(open_verifier, tmp_path):
    runs = tmp_path / "runs"
    verifier = open_verifier()
    body = (
        f"print(file=open({str(runs)!r}, 'a'), flush=True); assert half(3) == 1.5 and '#' not in open('calc.py').read()"
    )
    verifier.admit(check(body))
    runs.unlink()

    assert verifier.verify(calc(FIXED)).risk == verifier.deliver(calc(FIXED)).evidence.risk == 0
    assert runs.read_text() == "\n"
    assert verifier.verify(commented := calc(FIXED + "# A comment.\n")).risk > 0
    assert verifier.run_suite(commented).source.fingerprint == verifier.run_suite(calc(FIXED)).source.fingerprint


def test_a_file_that_one_run_generated_does_not_serve_the_next(open_verifier):
    cached = (
        "import os, shutil\nos.path.exists('build') or os.mkdir('build') or shutil.copy('calc.in', 'build/made.py')\n"
    )
    cached += "from build.made import *\n"
    files = FILES | {".gitignore": "build/\n", "calc.in": CALC, "calc.py": cached}
    verifier = open_verifier(files)
    verifier.add_existing_tests([harmful := patch({"calc.in": HARMFUL}, files)])

    assert verifier.verify(harmful).broken == (ADD_ID,)


def test_a_test_that_ends_the_process_on_the_base_does_not_hide_those_after_it(open_verifier):
    verifier = open_verifier(
        FILES | {"tests/test_a.py": "import os\ndef test_ok(): pass\ndef test_crash():\n    os._exit(0)\n"}
    )
    verifier.add_existing_tests([calc(HARMFUL)])

    evidence = verifier.verify(calc(HARMFUL))

    assert evidence.broken == (ADD_ID,)
    assert evidence.coverage == "3 of 4 existing tests ran: 1 take too long or crash on the base."


def test_a_patch_that_does_not_apply_has_the_highest_risk(open_verifier):
    evidence = open_verifier().verify(patch({"calc.py": FIXED}, {"calc.py": "something else\n"}))

    assert evidence.risk == 1
    assert "does not apply" in evidence.diagnostic


def test_threads_can_share_a_verifier(open_verifier):
    verifier = open_verifier()
    with ThreadPoolExecutor() as threads:
        for job in [threads.submit(verifier.run_baseline), threads.submit(verifier.admit, ODD)]:
            job.result()
        verifier.add_existing_tests([calc(FIXED)])
        fixed, harmful = threads.map(verifier.verify, [calc(FIXED), calc(HARMFUL)])

    assert (fixed.risk, harmful.fixed, harmful.broken) == (0, (ODD_ID,), (ADD_ID,))
