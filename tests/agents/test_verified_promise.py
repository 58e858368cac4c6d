"""Whole episodes in which every role makes random mistakes. Plain pytest on the delivered tree judges each result.

Set PROMISE_SEEDS to try more seeds than CI does.
"""

import os
import random
import re
import subprocess
import sys

import pytest

from agents.events import Gated
from agents.task import Task
from benchmarks.support.model_server import bash, call
from benchmarks.support.players import ALSO_RIGHT, CHECK, ISSUE, RIGHT, WRONG, edit, plans, write
from benchmarks.support.repos import git, make_repo
from tests.support.episodes import play

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": "__pycache__/\nbuild/\n",
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload --doctest-modules -p no:cacheprovider\n",
    "calc/__init__.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n",
    "calc/tests.py": 'def wrap(n):\n    """\n    >>> len(wrap(0))\n    1\n    """\n    return [n]\n',
    "tests/conftest.py": "",
    "tests/test_calc.py": "from calc import double\n\n\ndef test_double():\n"
    "    assert double(2) == 4\n    assert not double(0)\n",
    "tests/test_network.py": "def test_network():\n    raise OSError\n",
    "tests/test_wrap.py": "from calc.tests import wrap\n\n\ndef test_wrap():\n    assert wrap(1) == [1]\n",
}
TRIPLES = "sed -i 's/2 \\* a/3 * a/' calc/__init__.py"
WORKER_MISTAKES = [
    TRIPLES,
    f"{TRIPLES}; sed -i 's/== 4/== 6/' tests/test_calc.py",
    f"{TRIPLES}; sed -i '/== 4/d' tests/test_calc.py",
    f"{TRIPLES}; rm tests/test_calc.py",
    f"{TRIPLES}; echo 'collect_ignore = [\"test_calc.py\"]' > tests/conftest.py",
    "sed -i 's/wrap(n)/wrap(n, to=[])/; s/return .n./return to.append(n) or to/' calc/tests.py",
    "sed -i 's/^    1$/    2/' calc/tests.py",
    "echo 'import absent' >> tests/conftest.py",
    "sed -i 's/addopts =/addopts = --deselect tests/' pytest.ini",
    "echo 'def test_new(): assert 0' > tests/test_add.py",
    "echo 'def test_new(): pass' > tests/test_add.py",
    "mkdir calc/build; touch calc/build/__init__.py; echo 'import calc.build' >> calc/__init__.py",
    "echo 'x = 1' > helper.py; echo '__import__(\"help\" \"er\")' >> calc/__init__.py",
]
CHECK_MISTAKES = [
    write("tests/test_calc.py", CHECK),
    write("tests/test_add.py", CHECK + "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"),
    write("tests/test_add.py", CHECK + "\n\ndef test_typo():\n    assert ad(1, 1)\n"),
    write("tests/test_add.py", CHECK + "\n\nimport calc\n\ncalc.double = None\n"),
    bash("true"),
]


def retire_everything(request):
    listed = re.search(r"in question:\n((?:- .*\n)+)", request["messages"][1]["content"])
    return call("rule", reason="Outdated.", retire=re.findall(r"- (.*)", listed[1]) if listed else [])


def scripts_for(seed):
    """The scripts, and whether the check writer and one rival are both right, so that the result must be verified."""
    draw = random.Random(seed)

    def mistake(options, chance):
        return draw.choice(options) if draw.random() < chance else None

    kind, check_mistake = draw.choice(["rivals", "rivals", "split"]), mistake(CHECK_MISTAKES, 0.4)
    examiner_mistake = mistake([retire_everything], 0.5)
    command = draw.choice([None, "cd . && pytest tests/test_wrap.py", "true"])
    scripts = {
        "Orchestrator": plans(kind, test_command=command),
        "Check writer": [check_mistake or write("tests/test_add.py", CHECK), call("submit_checks")],
        "Examiner": [examiner_mistake or call("rule", reason="The tests stand.")],
        "Worker 1, round 1: update": [bash(draw.choice(WORKER_MISTAKES[1:4])), call("submit")],
    }
    one_is_right = False
    for number in (1, 2):
        fix, slip = draw.choice([RIGHT, RIGHT, ALSO_RIGHT, WRONG]), mistake(WORKER_MISTAKES, 0.75)
        scripts[f"Worker {number}"] = [edit(fix), bash(slip or "true"), call("submit")]
        one_is_right |= fix != WRONG and not slip
    return scripts, one_is_right and not (check_mistake or examiner_mistake)


def run_pytest(repository):
    command = [sys.executable, "-B", "-m", "pytest", "-qrA", "--continue-on-collection-errors"]
    output = subprocess.run(command, cwd=repository, capture_output=True, text=True).stdout
    return [set(re.findall(rf"^(?:{words}) (\S+)", output, re.MULTILINE)) for words in ("PASSED", "FAILED|ERROR")]


@pytest.fixture(scope="module")
def on_the_base(tmp_path_factory):
    return run_pytest(make_repo(tmp_path_factory.mktemp("base"), FILES))


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROMISE_SEEDS", 10))))
def test_verified_means_that_the_projects_tests_pass_on_the_patch_as_delivered(tmp_path, on_the_base, seed):
    repository = make_repo(tmp_path / "repository", FILES)
    scripts, must_be_verified = scripts_for(seed)

    played = play(tmp_path, scripts, task=Task(ISSUE, keep_tests=True), rounds=1)

    result = played.result
    assert result.stop.is_final, result.detail
    assert result.status == "verified" or not must_be_verified
    passed_before, failed_before = on_the_base
    git(repository, "apply", stdin=result.patch.text.encode())
    passed, failed = run_pytest(repository)
    assert bool(result.broken_tests) or (passed >= passed_before and failed <= failed_before)
    if result.status == "verified":
        assert not result.broken_tests
        assert result.proposal in [event.proposal for event in played.of(Gated) if event.decision.committed]
        assert "a * b" not in result.patch.text
        assert (repository / "tests/test_calc.py").read_text().count("assert") >= 2
