"""A tiny repository with one bug, and ways to write patches and checks for it."""

import difflib

from gating.suite.types import Check
from gating.workspace.patch import Patch

CALC = "def add(a, b):\n    return a + b\n\n\ndef half(n):\n    return n // 2\n"
FIXED = CALC.replace("n // 2", "n / 2")
HARMFUL = FIXED.replace("a + b", "a - b")
TESTS = """import unittest

from calc import add, half


class CalcTests(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_even(self):
        self.assertEqual(half(4), 2)
"""
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest"
FILES = {"calc.py": CALC, "tests/test_calc.py": TESTS}


def diff(changed, files=FILES):
    """The diff that gives `files` the contents in `changed`, where None deletes."""
    text = ""
    for path, content in changed.items():
        old, new = f"a/{path}" if path in files else "/dev/null", "/dev/null" if content is None else f"b/{path}"
        lines = (files.get(path, "").splitlines(True), (content or "").splitlines(True))
        text += "".join(difflib.unified_diff(*lines, old, new))
    return text


def patch(changed, files=FILES):
    return Patch(diff(changed, files), tuple(changed))


def calc(source):
    return patch({"calc.py": source})


def check(body, name="odd"):
    """A check that adds one test method, whose body is the line `body`, to the existing file."""
    method = f"\n    def test_{name}(self):\n        {body}\n"
    return Check(name, "patch", diff({"tests/test_calc.py": TESTS + method}))


def script(source, name="script"):
    return Check(name, "script", source)


ODD = check("self.assertEqual(half(3), 1.5)")
ODD_ID = "odd::tests/test_calc.py::CalcTests::test_odd"
