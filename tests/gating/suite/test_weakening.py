import pytest

from gating.suite.edits.weakening import lost_assertions, only_adds

OLD = """from calc import (
    add,
)

CASES = [
    1
]


def test_a():
    assert add(1, 1) == 2
    assert add(0, 0) == 0
"""


@pytest.mark.parametrize(
    ("new", "is_safe"),
    [
        (OLD + "\n\ndef test_b():\n    assert add(2, 2) == 4\n", True),
        (OLD + "    assert add(2, 2) == 4\n", True),
        (OLD.replace("    add,", "    add, half,").replace("    1\n", "    1,\n    2,\n"), True),
        ("def test_b():\n    pass\n", False),
        (OLD.replace("== 2", "== 3"), False),
        (OLD.replace("    assert add(0", "    # assert add(0"), False),
        (OLD.replace("    assert add(0", "    return\n    assert add(0"), False),
        (OLD + "\nCASES = [2]\n", False),
        (OLD + "\n\ndef test_a():\n    pass\n", False),
    ],
)
def test_a_check_may_only_add_to_an_existing_file(new, is_safe):
    assert only_adds(OLD.encode(), new.encode()) == is_safe


def test_an_update_may_change_an_expectation_but_not_drop_one():
    dropped = OLD.replace("    assert add(0, 0) == 0\n", "") + "\n\ndef test_b():\n    assert add(2, 2) == 4\n"

    assert lost_assertions(OLD.encode(), OLD.replace("== 2", "== 3").encode()) == []
    assert lost_assertions(OLD.encode(), dropped.encode()) == ["test_a"]
    assert lost_assertions(b"it(() => {\nexpect(a)\nexpect(b)\n})", b"it(() => {\nexpect(a)\n})") == [""]
