from functools import partial

import pytest

from agents.budget import Budget
from agents.events import Anchored, Gated, Planned, Proposed, Replied, Ruled, Vetted
from agents.model.options import NO_LIMITS
from agents.stop import Stop, Stopped
from agents.task import Task
from benchmarks.support.images import FILES
from benchmarks.support.model_server import bash, call, fail, hang, say
from benchmarks.support.players import CHECK, ISSUE, RIGHT, WRONG, checks, edit, heading, plans, works, write
from benchmarks.support.repos import make_repo
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.local import LocalSandbox
from tests.support.episodes import QUICK_PYTEST, play

pytestmark = pytest.mark.slow

TRIPLE_CHECK = CHECK + "\n\ndef test_triple():\n    import calc.more\n\n    assert calc.more.triple(2) == 6\n"
TRIPLE = write("calc/more.py", "def triple(a):\n    return 3 * a\n")


def decisions(played):
    return [(event.proposal, event.decision.committed) for event in played.of(Gated)]


def test_a_right_fix_is_verified_in_one_round_in_docker(tmp_path, image):
    played = play(tmp_path, open_sandbox=partial(DockerSandbox, image, SandboxOptions()))

    result = played.result
    assert (result.status, result.stop, result.rounds) == ("verified", Stop.ZERO_RISK, 1)
    assert result.patch.paths == ("calc/__init__.py",)
    assert (len(result.evidence.fixed), result.evidence.kept) == (1, 1)
    assert result.usage.calls == len(played.requests) == 8


def test_only_one_of_a_tie_is_committed_and_equal_fixes_need_no_examiner(tmp_path):
    played = play(tmp_path, {"Worker 2": [write("calc/README.md", "It adds.\n"), *works(RIGHT + "  # the sum")]})

    assert [event.outcome for event in played.of(Gated)] == ["committed", "tied"]
    assert played.told("Examiner") == "[]"


def test_a_rejected_reflection_reaches_no_later_workboard_or_request(tmp_path):
    make_repo(tmp_path / "repository", FILES | QUICK_PYTEST)
    wrong = works(WRONG, reflection="MISGUIDED")
    played = play(tmp_path, {"Worker 1, round 1": wrong, "Worker 2, round 1": wrong})

    assert decisions(played) == [("r1-w1", False), ("r1-w2", False), ("r2-w1", True), ("r2-w2", False)]
    [workboard] = [event.workboard for event in played.of(Gated) if event.workboard]
    assert workboard.reflections == ("add subtracted its arguments.",)
    assert "MISGUIDED" not in played.told("")
    assert "return a * b" in played.told("Worker 1, round 2")
    assert "6 == 5" in played.told("Worker 1, round 2")


def test_a_later_round_builds_on_the_committed_tree_and_risk_never_rises(tmp_path):
    played = play(
        tmp_path,
        {
            "Check writer": checks(TRIPLE_CHECK),
            "Worker 1, round 2": works(WRONG),
            "Worker 2, round 2": [TRIPLE, call("submit")],
            "Worker 1, round 1": [edit(RIGHT), call("submit", lesson="Modules import lazily.")],
        },
    )

    assert (played.result.status, played.result.proposal) == ("verified", "r2-w2")
    assert played.result.patch.paths == ("calc/__init__.py", "calc/more.py")
    committed = [event.decision.before for event in played.of(Gated)]
    assert committed == sorted(committed, reverse=True)
    assert [event.round for event in played.of(Anchored)] == [1, 2]
    assert "Modules import lazily." in played.told("Orchestrator: plan round 2")
    assert played.result.lessons[1:] == ("Modules import lazily.",)


def test_with_nothing_committed_the_best_proposal_is_submitted_unverified(tmp_path):
    played = play(tmp_path, {"Worker 1": [call("submit")], "Worker 2": works(WRONG)}, rounds=2)

    assert (played.result.status, played.result.stop) == ("unverified", Stop.ROUND_LIMIT)
    assert "a * b" in played.result.patch.text
    assert played.result.lessons == ()


def test_workers_that_only_repeat_themselves_end_the_episode_early(tmp_path):
    result = play(tmp_path, {"Worker": works(WRONG)}, rounds=5).result

    assert (result.status, result.stop, result.rounds) == ("unverified", Stop.NO_PROGRESS, 2)


def test_a_small_repair_goes_to_one_worker_who_takes_over_the_best_proposal(tmp_path):
    excerpt = {"path": "calc/__init__.py", "first_line": 2, "last_line": 2}
    scripts = {
        "Orchestrator: scout": plans(excerpts=[excerpt]),
        "Orchestrator: plan": plans(workers=1),
        "Worker 1, round 1": [bash("echo 'raise ImportError' >> calc/__init__.py"), call("submit")],
        "Worker 2, round 1": works(WRONG),
    }
    played = play(tmp_path, scripts)

    assert (played.result.status, played.result.proposal) == ("verified", "r2-w1")
    assert played.told("Worker 2, round 2") == "[]"
    assert "a * b" in played.told("Worker 1, round 2")
    assert "<code path" not in played.told("Worker 1, round 2")
    assert "assert add(2, 3) == 5" in played.told("Orchestrator: plan")


def test_an_issue_that_no_test_can_show_has_a_status_of_its_own(tmp_path):
    scripts = {
        "Check writer": [call("submit_checks", untestable="Only the README changes.")],
        "Worker": [write("README.md", "It adds.\n"), call("submit")],
    }
    played = play(tmp_path, scripts, task=Task("Write a README.md.", keep_tests=True))

    result = played.result
    assert (result.status, result.detail, result.rounds) == ("untestable", "Only the README changes.", 1)
    assert [event.outcome for event in played.of(Gated)] == ["tied", "tied"]


@pytest.mark.parametrize("retired", [[], ["tests/test_calc.py::test_double"]])
def test_a_patch_that_breaks_a_test_is_not_excused_as_untestable(tmp_path, retired):
    scripts = {
        "Examiner": [call("rule", reason="It is about the old code.", retire=retired)],
        "Check writer": [call("submit_checks", untestable="A refactoring.")],
        "Worker": [bash("sed -i 's/2 \\* a/3 * a/' calc/__init__.py"), call("submit")],
    }

    assert play(tmp_path, scripts, rounds=1).result.status == "unverified"


def test_roles_share_one_list_of_tools_only_if_the_model_discounts_a_cached_opening(tmp_path):
    def tool_lists(**options):
        played = play(tmp_path, {"Worker 1": [call("rule", reason="Mine."), *works(RIGHT)]}, **options)
        assert (played.result.status, played.of(Ruled)) == ("verified", [])
        return {tuple(tool["function"]["name"] for tool in request["tools"]) for request in played.requests}

    assert len(tool_lists(price="3,15,0.3")) == 1
    assert ("bash", "submit") in tool_lists(price="3,15")


def test_a_fix_without_a_reproduction_is_never_called_verified(tmp_path):
    played = play(tmp_path, {"Check writer": [call("submit_checks")]})

    assert (played.result.status, played.result.stop, played.result.rounds) == ("unverified", Stop.NO_REPRODUCTION, 1)
    assert "a + b" in played.result.patch.text


def test_the_parts_of_a_split_are_merged_and_the_merge_wins_a_tie_with_its_part(tmp_path):
    played = play(tmp_path, {"Orchestrator": plans("split"), "Worker 2": [TRIPLE, call("submit")]})

    assert decisions(played)[0] == ("r1-merged", True)
    assert [event.outcome for event in played.of(Gated)] == ["committed", "merged", "merged"]
    assert played.result.patch.paths == ("calc/__init__.py", "calc/more.py")


def test_when_no_test_runs_the_stop_says_so_with_the_runners_words(tmp_path):
    make_repo(tmp_path / "repository", FILES | QUICK_PYTEST | {"tests/test_calc.py": "import absent\n"})

    result = play(tmp_path, {"Check writer": [call("submit_checks")]}).result

    assert (result.status, result.stop, result.rounds) == ("unverified", Stop.NO_TESTS, 1)
    assert "No module named 'absent'" in result.detail


def test_a_worker_is_told_what_is_left_out_and_can_keep_it(tmp_path):
    worker = [edit(RIGHT), bash("touch NOTES.txt try.py"), call("submit"), call("submit", keep=["NOTES.txt"])]
    played = play(tmp_path, {"Worker": worker}, mode="single")

    assert "- try.py" in played.told("Worker")
    assert played.result.patch.paths == ("NOTES.txt", "calc/__init__.py")


def test_a_merge_conflict_goes_back_to_the_orchestrator(tmp_path):
    played = play(tmp_path, {"Orchestrator: scout": plans("split"), "Worker 2, round 1": works(WRONG)})

    assert "could not be merged" in played.told("Orchestrator: plan round 2")
    assert (played.result.status, played.result.proposal) == ("verified", "r1-w1")


def test_a_coupled_split_loses_to_less_promising_rivals(tmp_path):
    subtasks = [{"goal": "Fix it", "files": ["calc/__init__.py"]}] * 2
    offer = [{"kind": kind, "subtasks": subtasks, "promise": p} for kind, p in (("split", 0.9), ("rivals", 0.6))]
    played = play(tmp_path, {"Orchestrator": [call("plan", plans=offer, findings="")]})

    assert [plan.kind for plan in played.of(Planned)[0].plans] == ["rivals", "split"]


def test_every_later_conversation_opens_with_the_same_findings(tmp_path):
    excerpt = {"path": "calc/__init__.py", "first_line": 2, "last_line": 2}
    played = play(tmp_path, {"Orchestrator": plans(excerpts=[excerpt])})

    later = [request["messages"] for request in played.requests if "scout" not in heading(request)]
    [(_, shared)] = {(messages[0]["content"], messages[1]["content"].split("</findings>")[0]) for messages in later}
    assert "2\t    return a - b" in shared
    assert "a + b" not in played.told("Check writer")


def test_a_broken_check_goes_back_to_its_writer_for_repair(tmp_path):
    played = play(tmp_path, {"Check writer": [*checks("def test_add(:\n"), *checks()]})

    assert [bool(event.vetting.reproduces) for event in played.of(Vetted)] == [False, True]
    assert played.result.status == "verified"


def test_an_orchestrator_that_never_plans_leaves_the_workers_as_rivals(tmp_path):
    assert play(tmp_path, {"Orchestrator": [say("Hmm.")]}).result.status == "verified"


def test_outside_a_benchmark_the_check_is_part_of_the_patch(tmp_path):
    played = play(tmp_path, task=Task(ISSUE, keep_tests=True))

    assert played.result.patch.paths == ("calc/__init__.py", "tests/test_add.py")


def test_issue_text_stays_text(tmp_path):
    issue = "{{ 7 * 7 }} {% raw %} `touch x` $(touch y)\r\n" + ISSUE

    assert issue in play(tmp_path, task=Task(issue), mode="single").requests[0]["messages"][1]["content"]


def test_single_mode_is_one_worker_and_nothing_else(tmp_path):
    played = play(tmp_path, mode="single")

    assert {event.agent for event in played.of(Replied)} == {"r1-w1"}
    assert (played.result.status, played.result.stop) == ("unverified", Stop.SUBMITTED)


def test_a_limit_keeps_the_edits(tmp_path):
    played = play(tmp_path, mode="single", step_limit=1)

    assert played.result.stop == Stop.STEP_LIMIT
    assert "a + b" in played.result.patch.text


@pytest.mark.parametrize("role", ["Orchestrator", "Worker"])
def test_a_refusal_ends_the_episode_at_once(tmp_path, role):
    result = play(tmp_path, {role: [fail(400, "Content Exists Risk")]}).result

    assert (result.stop, result.rounds) == (Stop.REFUSED, role == "Worker")


def test_an_outage_keeps_the_edits_and_a_resume_pays_only_for_what_is_left(tmp_path):
    first = play(tmp_path, {"Worker": [edit(RIGHT), fail(503)]})
    assert (first.result.stop, first.result.status) == (Stop.PROVIDER_ERROR, "unverified")
    assert first.of(Proposed) == []

    second = play(tmp_path, earlier=first.events)
    assert (second.result.status, second.result.usage.calls) == ("verified", 8)
    assert len(first.of(Replied)) + len(second.requests) == 8
    assert second.of(Planned) == []


def test_cancelling_frees_a_silent_model_and_a_long_command_and_keeps_the_edits(tmp_path):
    run = Budget(NO_LIMITS)

    def cancel(request):
        run.cancel(Stopped(Stop.INTERRUPTED))
        return hang()

    scripts = {"Check writer": [bash("sleep 600")], "Worker 1": [hang()], "Worker 2": [edit(RIGHT), cancel]}
    played = play(tmp_path, scripts, parent=run, command_timeout=600)

    assert played.result.stop == Stop.INTERRUPTED
    assert "a + b" in played.result.patch.text


def test_a_dead_sandbox_ends_the_episode_as_an_infrastructure_error(tmp_path):
    sandboxes = []

    def open_sandbox():
        sandboxes.append(LocalSandbox(tmp_path / "repository"))
        return sandboxes[-1]

    def kill(request):
        sandboxes[0].close()
        return bash("true")

    played = play(tmp_path, {"Orchestrator": [kill]}, open_sandbox=open_sandbox)

    assert (played.result.stop, len(played.requests)) == (Stop.SANDBOX_ERROR, 1)


def test_a_worker_that_kills_its_sandbox_on_every_resume_forfeits_its_round(tmp_path):
    scripts = {"Worker 1": [bash("kill -KILL -- -$PPID"), call("submit")]}
    first = play(tmp_path, scripts)
    second = play(tmp_path, scripts, earlier=first.events)

    assert first.result.stop == Stop.SANDBOX_ERROR
    assert (second.result.status, second.result.proposal) == ("verified", "r1-w2")
