import json
import re
import subprocess
import sys
from itertools import count

import pytest

from benchmarks.support.model_server import ModelServer, call, fail, say
from gating.common.errors import UserError
from harness.settings import Settings
from harness.testbed import run_testbed

PLUGINS = """
from gating.verifier import Verdict, Verifier

def always(committed, candidate, verifier):
    return True

class Blind(Verifier):
    def __init__(self, built_in): ...
    def verify(self, output):
        return Verdict(0.5)

def not_a_verifier(built_in):
    return 3

def takes_nothing(): ...
"""


@pytest.fixture
def plugins(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS)
    return tmp_path / "mine.py"


def play(folder, testbed="resource-contest", only="easy", settings=None, **more):
    run_testbed(testbed, settings or Settings(), folder, only=[only], **{"seeds": 1} | more)
    return means(folder, testbed, only)


def means(folder, testbed, experiment):
    arms = json.loads((folder / f"{testbed}.json").read_text())["experiments"][experiment]["arms"]
    return {name: {measure: each["mean"] for measure, each in arm["summary"].items()} for name, arm in arms.items()}


def served_by(server, **more):
    return Settings.of(model="loopback", api_base=server.url, retry_time=0, **more)


def careful_model(request):
    """Answers from the prompt alone."""
    prompt = json.dumps(request["messages"])
    if request["tools"][0]["function"]["name"] == "decide":
        return call("decide", better=True)
    if "playbook" in prompt:
        return call("propose", cook_1="wander", cook_2="wander")
    return call("propose", caps=[int(got) for got in re.findall(r"and got (\d+)", prompt)])


def test_the_command_prints_a_labelled_table_and_writes_json_and_a_plot(tmp_path):
    command = [sys.executable, "-m", "harness", "testbed", "resource-contest", "--output", tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "over 5 seed(s). Proposer and judge: scripted and fallible, not a model" in done.stdout
    assert done.stdout == (tmp_path / "resource-contest.md").read_text(encoding="utf-8")
    assert means(tmp_path, "resource-contest", "drift")["oracle"]["reward"] == 170
    assert (tmp_path / "resource-contest.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_is_one_line_with_the_remedy(tmp_path):
    without = "import sys; sys.modules['matplotlib'] = None; from harness.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "testbed", "theory"], capture_output=True, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert b"srma[testbeds]" in line
    assert not list(tmp_path.iterdir())


def test_a_seed_repeats_its_results_and_another_seed_does_not(tmp_path):
    first, again = (play(tmp_path / name, "theory", "slack") for name in "ab")
    assert first == again != play(tmp_path / "c", "theory", "slack", Settings.of(seed=1))


def test_a_users_gate_is_one_more_arm_that_meets_the_same_luck(tmp_path, plugins):
    arms = play(tmp_path, gates=[f"{plugins}:always"], seeds=3)
    assert arms[f"{plugins}:always"] == arms["free-form"] != arms["grounded"]


def test_a_users_verifier_grounds_the_gate(tmp_path, plugins):
    arms = play(tmp_path, verifier=f"{plugins}:Blind")
    assert arms["grounded"] == arms["none"] != arms["free-form"]


@pytest.mark.parametrize("name", ["not_a_verifier", "takes_nothing"])
def test_a_verifier_of_the_wrong_shape_is_refused(tmp_path, plugins, name):
    with pytest.raises(UserError, match=name):
        play(tmp_path, verifier=f"{plugins}:{name}")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"testbed": "chess"}, "theory, resource-contest, overcooked"),
        ({"only": "medium"}, "easy, hard, many, drift"),
        ({"gates": ["strict"]}, "FILE.py:NAME"),
        ({"verifier": "missing.py:Mine"}, "check the file"),
        ({"settings": Settings.of(prompts="no-such-folder")}, "no .j2 file"),
        ({"settings": Settings.of(examiner_model="judge-only")}, "--model"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, remedy):
    with pytest.raises(UserError, match=remedy):
        play(tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_earlier_results_are_never_overwritten(tmp_path):
    (tmp_path / "resource-contest.json").write_text("paid for")
    with pytest.raises(UserError, match="another --output"):
        play(tmp_path)
    assert (tmp_path / "resource-contest.json").read_text() == "paid for"


def test_a_model_proposes_from_returns_and_its_judge_sees_only_text(tmp_path):
    with ModelServer(careful_model) as server:
        arms = play(tmp_path, settings=served_by(server))
    assert arms["grounded"]["regret"] == pytest.approx(8 / 3)
    assert [arms[gate]["model calls"] for gate in ("grounded", "free-form", "self", "none")] == [15, 15, 30, 15]
    judged = [json.dumps(each["messages"]) for each in server.requests if "decide" in json.dumps(each["tools"])]
    assert len(judged) == 15
    assert not any("and got" in prompt or "contradict" in prompt for prompt in judged)


def test_every_arm_has_the_same_budget_and_judging_draws_on_it(tmp_path):
    with ModelServer(careful_model) as server:
        arms = play(tmp_path, "overcooked", "cramped_room", served_by(server, step_limit=4))
    gates = [arms[gate] for gate in ("grounded", "free-form", "self", "none")]
    assert [gate["model calls"] for gate in gates] == [4, 4, 4, 4]
    assert [gate["missed proposals"] for gate in gates] == [36, 36, 38, 36]
    assert arms["free-form"]["score"] < arms["grounded"]["score"]


def test_a_model_judges_the_two_worlds(tmp_path):
    with ModelServer(careful_model) as server:
        arms = play(tmp_path, "theory", "two-worlds", served_by(server))
    assert "Proposer: scripted. Judge: loopback" in (tmp_path / "theory.md").read_text(encoding="utf-8")
    assert arms["self"]["model calls"] == 24
    assert arms["self"]["the worse"] == arms["free-form"]["the worse"]


@pytest.mark.parametrize("reply", [say("Hmm."), call("propose", caps=[1]), call("propose", caps=[1, 2, 99])])
def test_an_unusable_reply_leaves_the_memory_as_it_was(tmp_path, reply):
    with ModelServer(lambda request: reply) as server:
        arms = play(tmp_path, settings=served_by(server, step_limit=4))
    assert arms["free-form"]["missed proposals"] == 15
    assert arms["free-form"]["reward"] == arms["none"]["reward"]


def test_a_failing_provider_stops_the_study_and_keeps_the_finished_trials(tmp_path):
    calls = count()
    with (
        ModelServer(lambda request: careful_model(request) if next(calls) < 20 else fail(402, "no balance")) as server,
        pytest.raises(UserError, match="finished trials are in"),
    ):
        play(tmp_path, settings=served_by(server), seeds=2)
    assert "grounded (cut short after 1)" in (tmp_path / "resource-contest.md").read_text(encoding="utf-8")
    assert list(means(tmp_path, "resource-contest", "easy")) == ["oracle", "ε-greedy", "grounded"]
