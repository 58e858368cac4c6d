"""A solve's use of its environment: scouting during the build, and a package that the fix adds."""

import threading
from functools import partial
from uuid import uuid4

import pytest

from agents.budget import Budget
from agents.event_log import EventLog
from agents.stop import Stop
from agents.task import Task
from benchmarks.support.images import FILES
from benchmarks.support.model_server import ModelServer, bash, call
from benchmarks.support.players import ISSUE, checks, heading, plans, players
from benchmarks.support.repos import write_files
from gating.common.errors import UserError
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings
from harness.solve.early_scout import only_reads, scouting_meanwhile
from harness.solve.episode import may_go_on, run_episode
from harness.solve.solution import Base
from harness.solve.source import Source
from tests.support.package_index import PackageIndex

ADDS_A_PACKAGE = [
    bash(
        "echo 'adder<2' >> requirements.txt; sed -i '2s/.*/    import adder; return a + b * adder.VERSION/' calc/*.py"
    ),
    call("submit", reflection="It needs adder."),
]
# unittest starts in a fraction of pytest's time, and an episode starts it some twenty times.
TEST = "import unittest, calc\n\n\nclass Calc(unittest.TestCase):\n    def test_it(self):\n        assert calc.{}\n"


def solve(tree, server, log, confirm, tell, **options):
    settings = Settings.of(model="scripted", api_base=server.url, retry_time=0, workers=1, **options)
    task = Task(ISSUE, keep_tests=True)
    return run_episode(task, tree, Source("calc", Base()), settings, log, tell, confirm)


@pytest.fixture
def tree(tmp_path):
    return write_files(
        tmp_path / "tree",
        FILES
        | {
            "requirements.txt": f"# {uuid4()}\n",
            "tests/__init__.py": "",
            "tests/test_calc.py": TEST.format("double(2) == 4"),
        },
    )


def test_scouting_overlaps_the_build_and_consent_adds_a_package_with_no_call_repeated(image, tree, built_images):
    has_read, questions, events = threading.Event(), [], []

    def tell(line):
        if "Saving the image" in line:
            assert has_read.wait(120)

    def after_reading(request):
        has_read.set()
        return bash("python -c 'import sys; print(sys.prefix)'")

    scout = [bash("cat calc/__init__.py"), after_reading, *plans(workers=1)]
    scripts = {"Orchestrator": scout, "Check writer": checks(TEST.format("add(2, 3) == 5")), "Worker": ADDS_A_PACKAGE}
    with PackageIndex("adder") as index, ModelServer(players(scripts)) as server:
        options = {"base_image": image, "index_url": index.url, "setup_network": "host", "allow_dependency": ["other"]}
        run = partial(solve, tree, server, tell=tell, test_command="python -m unittest", **options)
        unasked = run(EventLog([events.append]), None)
        assert (unasked.status, unasked.stop, unasked.rounds) == ("unverified", Stop.MISSING_DEPENDENCY, 1)
        assert "adds adder<2" in unasked.detail
        assert "--allow-dependency adder," in unasked.detail
        assert not any(heading(request).startswith("Examiner") for request in server.requests)
        assert not may_go_on(unasked, Settings.of(allow_dependency=["other"]))
        assert may_go_on(unasked, Settings.of(allow_dependency=["Adder"]))

        assert run(EventLog([], events), lambda question: False) == unasked
        assert "adder" not in index.asked
        result = run(EventLog([], events), lambda question: questions.append(question) or True)
    assert (result.status, result.rounds) == ("verified", 1), result
    assert [question.partition(". ")[0] for question in questions] == ["The fix adds adder<2"]
    conversations = [str(request["messages"]) for request in server.requests]
    assert len(set(conversations)) == len(conversations) == result.usage.calls
    assert "return a - b" in conversations[1]
    assert "/opt/venv" in conversations[2]


def test_a_build_that_fails_does_not_wait_for_the_scouts_model(tree):
    is_asked, may_answer, events = threading.Event(), threading.Event(), []

    def slowly(request):
        is_asked.set()
        may_answer.wait(120)
        return bash("ls")

    with ModelServer(slowly) as server:
        settings = Settings.of(model="scripted", api_base=server.url)
        arguments = Task(ISSUE), settings, EventLog([events.append]), Budget(settings.limits)
        with pytest.raises(UserError), scouting_meanwhile(*arguments, partial(LocalSandbox, tree), None):
            assert is_asked.wait(120)
            raise UserError("The index is out of reach.")
        assert events[-1].stop is Stop.INTERRUPTED
        may_answer.set()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd /testbed && grep -rn 'a|python; b' src 2>&1 | head -20", True),
        ("sed -n '/^def add/,/^$/p' calc.py\nls tests 2>/dev/null", True),
        ("find . -name '*.py' | xargs grep -l add", True),
        ("cat a.py\npython a.py", False),
        ("(pytest)", False),
        ("find . -exec python {} +", False),
        ('echo "$(pip list)"', False),
        ("grep -r add /usr/lib", False),
        ("ls node_modules", False),
        ("cat 'unclosed", False),
    ],
)
def test_only_a_command_that_reads_the_repository_runs_before_the_build_ends(command, expected):
    assert only_reads(command) is expected
