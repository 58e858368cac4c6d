"""A revision answers for what the earlier change did to the project's tests and linters."""

from tests.support.suites import CALC, FILES, TESTS, diff, patch

ADD = "tests/test_calc.py::CalcTests::test_add"
WRONG = CALC.replace("a + b", "a - b")
RED = TESTS + "\n    def test_always_red(self):\n        self.fail()\n"


def revising(open_verifier, original, change, broken=()):
    """The verifier of a revision of `change`, and a function that judges a patch given as its files."""
    start = {path: text for path, text in (original | change).items() if text is not None}
    verifier = open_verifier(start, keep_tests=True)
    undo = diff({path: original.get(path) for path in change}, start)
    verifier.answer_for_earlier_change(undo, dict.fromkeys(broken, undo))
    verifier.add_existing_tests([])
    return verifier, lambda files: verifier.deliver(patch(files, start)).evidence


def test_a_test_that_the_earlier_change_broke_is_broken_until_the_source_is_mended(open_verifier):
    verifier, judge = revising(open_verifier, FILES | {"tests/test_calc.py": RED}, {"calc.py": WRONG})
    edited_test = {"tests/test_calc.py": RED.replace("add(1, 2), 3", "add(1, 2), -1")}

    assert verifier.failing_on_base == ["tests/test_calc.py::CalcTests::test_always_red"]
    assert (mended := judge({"calc.py": CALC})).proves_the_fix
    assert (mended.kept, mended.total) == (2, 3)
    assert judge({"README.md": "calc\n"}).broken == judge(edited_test).broken == (ADD,)

    verifier.apply_ruling([ADD], [], "add is meant to subtract.")
    assert judge({"README.md": "calc\n"}).outdated == (ADD,)
    assert judge(edited_test).proves_the_fix


def test_a_test_that_the_earlier_change_broke_and_edited_to_pass_is_judged_as_it_was(open_verifier):
    even = ADD.replace("test_add", "test_even")
    edited = TESTS.replace("add(1, 2), 3", "add(1, 2), -1")
    change = {"calc.py": WRONG, "tests/test_calc.py": edited.replace("self.assertEqual(half(4), 2)", "pass")}
    verifier, judge = revising(open_verifier, FILES, change, [ADD, even])

    assert judge({"README.md": "calc\n"}).broken == (ADD, even)
    assert judge(FILES).proves_the_fix

    verifier.apply_ruling([ADD], [], "add is meant to subtract.")
    assert judge({"tests/test_calc.py": edited}).proves_the_fix


def test_tests_that_the_earlier_change_added_or_kept_from_loading_must_pass_too(open_verifier):
    new = TESTS.replace("half(4), 2", "half(3), 1.5")
    original = FILES | {"tests/test_other.py": "import other\n" + TESTS, "other.py": ""}
    _, judge = revising(open_verifier, original, {"tests/test_new.py": new, "other.py": "import gone\n"})
    half = {"calc.py": CALC.replace("//", "/")}

    assert "tests/test_other.py::CalcTests::test_add" in judge(half).broken
    assert judge({"other.py": "\n"}).broken == ("tests/test_new.py::CalcTests::test_even",)
    assert judge(half | {"other.py": "\n"}).proves_the_fix


def test_complaints_are_new_unless_the_original_code_had_them_under_its_own_settings(open_verifier):
    original = FILES | {"ruff.toml": "[lint]\nselect = ['F']\n", "calc.py": "import os\n" + CALC}
    change = {"ruff.toml": None, "calc.py": "import os\nimport re\n" + CALC}
    _, judge = revising(open_verifier, original, change)

    assert judge({"README.md": "calc\n"}).complaints[0].startswith("calc.py:2: [F401] `re`")
    assert judge({"calc.py": original["calc.py"], "ruff.toml": original["ruff.toml"]}).complaints == ()


def test_an_earlier_change_that_cannot_be_taken_out_is_a_gap(open_verifier):
    verifier = open_verifier(keep_tests=True)
    verifier.answer_for_earlier_change(diff({"gone.py": "a\n"}, {"gone.py": "b\n"}), {})

    assert "could not be taken out" in verifier.deliver(patch({"README.md": "calc\n"})).evidence.gaps[0]
