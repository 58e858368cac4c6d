import json
import re
from dataclasses import replace
from itertools import count, pairwise

import pytest
from pydantic import BaseModel

from agents.budget import Budget
from agents.event_log import EventLog
from agents.events import EVENT, Closed, Observed, Opened, Replied
from agents.loop import tools
from agents.loop.agent import Agent
from agents.loop.tool_calls import MOST_CALLS
from agents.model.client import connect
from agents.model.messages import Message, Usage
from agents.model.options import NO_LIMITS, ModelOptions
from agents.stop import Stop, Stopped
from benchmarks.support.model_server import ModelServer, bash, call, calls, fail, in_turn, say
from benchmarks.support.repos import make_repo
from gating.workspace.sandbox import SandboxError
from harness.sandboxes.local import LocalSandbox
from prompts import Prompts

SUBMIT = call("submit", path="a.txt")
WRAP_UP = Prompts().render("loop/wrap_up")


class Submit(BaseModel):
    """Finish with the text of a file."""

    path: str


class Attempt:
    """One conversation in a fresh sandbox. `outcome` is its value, or the name of its stop."""

    def __init__(self, repo, respond, *, after=None, budget=None, max_steps=0, issue="Fix it.", timeout=60, **options):
        self.events, self.budget = list(after.events if after else ()), budget or Budget(NO_LIMITS)
        self.sandbox = LocalSandbox(repo)
        offered = [tools.bash(self.sandbox, timeout, Prompts()), tools.Tool("submit", Submit, self.submit)]
        with ModelServer(lambda request: respond(request) or self.sandbox.close() or bash("true")) as server:
            model = connect(ModelOptions(model="local", api_base=server.url, retry_time=0, **options))("worker")
            log = EventLog([self.record], tuple(self.events))
            try:
                agent = Agent("w", model, offered, self.budget, log, Prompts(), max_steps)
                self.outcome = agent.run([Message("system", "Rules."), Message("user", issue)])
            except Stopped as stopped:
                self.outcome = stopped.reason
            except SandboxError:
                self.outcome = SandboxError
            finally:
                self.sandbox.close()
        self.requests = server.requests
        self.answers = [event.message.content for event in self.events if isinstance(event, Observed)]

    def submit(self, arguments):
        read = self.sandbox.run(f"cat {arguments.path}")
        return "No such file." if read.status else tools.Done(read.text)

    def record(self, event):
        self.events.append(EVENT.validate_json(EVENT.dump_json(event)))


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("loop") / "repo", {"a.txt": "a\n"})


def for_ever(command="echo {}"):
    numbers = count()
    return lambda _: bash(command.format(next(numbers)))


def test_an_agent_works_until_a_tool_is_done(repo):
    run = Attempt(repo, in_turn(bash("echo b >> a.txt; echo said; exit 3"), call("submit", path="nope"), SUBMIT))
    assert run.outcome == "a\nb\n"
    assert run.answers == ["[exit status 3]\nsaid", "No such file."]
    assert [type(event) for event in run.events] == [Opened, *[Replied, Observed] * 2, Replied, Closed]
    assert run.budget.usage.calls == 3


def test_each_request_extends_the_one_before(repo):
    run = Attempt(repo, for_ever(), max_steps=8)
    assert len(run.requests) == 8
    assert all(new["messages"][: len(old["messages"])] == old["messages"] for old, new in pairwise(run.requests))


def test_an_issue_stays_text(repo):
    issue = "{{ 7 * 7 }} {% raw %} `ls` $(ls)\r\n" * 800
    assert (
        Attempt(repo, in_turn(SUBMIT), issue=issue + "\ud800").requests[0]["messages"][1]["content"] == issue + "\ufffd"
    )


def test_output_is_bounded_and_valid_whatever_its_bytes(repo):
    run = Attempt(repo, in_turn(bash(r"printf 'first\0\377{{ x }}'; yes | head -c 5000000; echo last"), SUBMIT))
    (answer,) = run.answers
    assert len(answer) < tools.OUTPUT_LIMIT + 200
    assert all(part in answer for part in ("first\ufffd\ufffd{{ x }}", "bytes left out", "last"))


def test_long_output_is_cut_between_lines_and_says_which_are_missing(repo):
    run = Attempt(repo, in_turn(bash("seq -f 'line %g' 9000"), SUBMIT))
    _, *lines = run.answers[0].splitlines()
    (gap,) = (line for line in lines if "left out" in line)
    first, last = map(int, re.search(r"lines (\d+) to (\d+)", gap).groups())
    assert lines == [*(f"line {n}" for n in range(1, first)), gap, *(f"line {n}" for n in range(last + 1, 9001))]
    assert f"{tools.OUTPUT_LIMIT:,} bytes" in run.requests[0]["tools"][0]["function"]["description"]


def test_a_command_that_times_out_shows_what_it_printed(repo):
    (answer,) = Attempt(repo, in_turn(bash("echo begun; sleep 600"), SUBMIT), timeout=1).answers
    assert "killed after 1 s" in answer
    assert "begun" in answer


def test_a_command_is_killed_at_the_time_limit(repo):
    sandbox = LocalSandbox(repo)
    shell = tools.bash(sandbox, 600, Prompts(), Budget(replace(NO_LIMITS, time_limit=10), elapsed=10))
    assert "killed after 1 s" in shell.use(tools.Bash(command="sleep 600"))
    sandbox.close()


def test_each_faulty_call_gets_one_answer_that_states_the_fault(repo):
    faulty = calls(
        ("bash", '{"command": '),
        ("bash", {"cmd": "ls"}),
        ("edit", {}),
        ("bash", {"command": "a\0b"}),
        ("bash", "[" * 9999),
    )
    run = Attempt(repo, in_turn(faulty, SUBMIT))
    sent = run.requests[1]["messages"]
    assert [message["tool_call_id"] for message in sent[3:]] == [made["id"] for made in sent[2]["tool_calls"]]
    faults = ["Invalid JSON", "command: Field required", 'no tool named "edit"', "NUL", "Invalid JSON"]
    assert all(fault in answer for fault, answer in zip(faults, run.answers, strict=True))


def test_calls_in_one_reply_are_capped(repo):
    run = Attempt(repo, in_turn(calls(*[("bash", {"command": f"echo {n} >> a.txt"}) for n in range(200)]), SUBMIT))
    assert (len(run.outcome.split()), len(run.answers)) == (1 + MOST_CALLS, 200)


def test_no_call_of_a_reply_that_was_cut_off_is_run(repo):
    both = calls(("bash", {"command": "rm a.txt"}), ("bash", {"command": "echo b > a.txt"}))
    run = Attempt(repo, in_turn(replace(both, finish_reason="length"), SUBMIT))
    assert run.outcome == "a\n"
    assert all("length limit" in answer for answer in run.answers)


def test_a_refused_reply_is_not_run_or_replayed_but_its_cost_is_on_record(repo):
    first = Attempt(repo, in_turn(replace(SUBMIT, finish_reason="content_filter")))
    again = Attempt(repo, in_turn(SUBMIT), after=first)
    assert (first.outcome, again.outcome, again.requests) == (Stop.REFUSED, Stop.REFUSED, [])
    assert [event.reply.usage for event in again.events if isinstance(event, Replied)] == [first.budget.usage]


def test_a_piece_of_the_chat_template_in_a_tools_name_is_ignored(repo):
    assert Attempt(repo, in_turn(call("functions.submit<|channel|>commentary", path="a.txt"))).outcome == "a\n"


def test_a_model_that_only_talks_is_reminded_and_then_stopped(repo):
    run = Attempt(repo, in_turn(say("Hm."), bash("ls"), say("All done!")))
    assert (run.outcome, len(run.requests)) == (Stop.NO_ACTION, 6)
    assert "bash, submit" in run.answers[0]


@pytest.mark.parametrize("cycle", [1, 2])
def test_going_round_in_circles_gets_a_warning_and_then_a_stop(repo, cycle):
    run = Attempt(repo, in_turn(*[bash(f"echo {n}") for n in range(cycle)] * 20))
    assert run.outcome is Stop.REPEATING
    assert "repeating" not in run.answers[1]
    assert "repeating" in run.answers[-2]


def test_the_same_test_after_each_new_edit_is_no_circle(repo):
    steps = [step for n in range(10) for step in (bash(f"echo {n} > a.txt"), bash("cat a.txt"))]
    run = Attempt(repo, in_turn(*steps, SUBMIT))
    assert run.outcome == "9\n"
    assert "repeating" not in "".join(run.answers)


@pytest.mark.parametrize(("max_steps", "step_limit"), [(20, 0), (0, 20)])
def test_the_model_is_told_once_to_wrap_up_while_it_still_can(repo, max_steps, step_limit):
    run = Attempt(repo, for_ever(), max_steps=max_steps, budget=Budget(replace(NO_LIMITS, step_limit=step_limit)))
    (told,) = [index for index, answer in enumerate(run.answers) if WRAP_UP in answer]
    assert (run.outcome, len(run.requests), run.events[-1].stop) == (Stop.STEP_LIMIT, 20, Stop.STEP_LIMIT)
    assert 10 < told < 19
    assert run.budget.cancellation() is None


def test_no_call_is_paid_for_after_the_sandbox_died(repo):
    run = Attempt(repo, in_turn(bash("ls"), None))
    assert (run.outcome, len(run.requests), run.events[-1].stop) == (SandboxError, 2, Stop.SANDBOX_ERROR)


@pytest.mark.parametrize("words", ["Your request exceeded model token limit", "Demasiado largo"])
def test_an_overflow_in_any_words_shortens_the_history_and_the_work_goes_on(repo, words):
    overflows = []
    steps = in_turn(*[calls(("bash", {"command": f"seq {n} 900"}), reasoning_content="why") for n in range(20)], SUBMIT)

    def respond(request):
        if len(json.dumps(request)) < 30_000:
            return steps(request)
        overflows.append(request)
        return fail(400, words)

    run = Attempt(repo, respond)
    said = [message for message in run.requests[-1]["messages"] if message["role"] == "assistant"]
    assert run.outcome == "a\n"
    assert [message["reasoning_content"] for message in said] == ["why"] * 20
    assert len(overflows) == 1


def test_an_overflow_that_shortening_cannot_cure_ends_for_good(repo):
    first = Attempt(repo, in_turn(bash("seq 2000"), fail(400, "maximum context length")))
    again = Attempt(repo, in_turn(SUBMIT), after=first)
    assert (first.outcome, len(first.requests)) == (Stop.CONTEXT_OVERFLOW, 7)
    assert (again.outcome, again.requests, again.events) == (Stop.CONTEXT_OVERFLOW, [], first.events)


def test_a_resume_from_any_point_pays_only_for_what_is_missing(repo):
    steps = [
        calls(*[("bash", {"command": f"echo {x} >> a.txt"}) for x in "bc"]),
        say("Hm."),
        bash("echo d >> a.txt"),
        SUBMIT,
    ]

    def respond(request):
        return steps[sum(message["role"] == "assistant" for message in request["messages"])]

    whole = Attempt(repo, respond)
    events = whole.events
    for kept in range(1, len(events) + 1):
        whole.events = events[:kept]
        paid = sum(isinstance(event, Replied) for event in whole.events)
        resumed = Attempt(repo, respond, after=whole, issue="Worded differently now.")
        assert resumed.outcome == "a\nb\nc\nd\n"
        assert resumed.requests == whole.requests[paid:]
        assert resumed.budget.usage.calls == len(steps) - paid
        assert [type(event) for event in resumed.events] == [type(event) for event in events]


def test_a_spent_budget_does_not_stop_a_replay(repo):
    first = Attempt(repo, in_turn(bash("echo b >> a.txt"), SUBMIT))
    spent = Budget(replace(NO_LIMITS, step_limit=2, time_limit=1), earlier=Usage(calls=2), elapsed=9)
    assert Attempt(repo, in_turn(fail(500)), after=first, budget=spent).outcome == "a\nb\n"


def test_a_limit_stands_on_a_resume_until_it_is_raised(repo):
    first = Attempt(repo, for_ever("echo {} >> a.txt"), max_steps=2)
    same = Attempt(repo, in_turn(SUBMIT), after=first, max_steps=2)
    raised = Attempt(repo, in_turn(SUBMIT), after=same, max_steps=3)
    assert (same.outcome, same.requests, same.events) == (Stop.STEP_LIMIT, [], first.events)
    assert raised.outcome == "a\n0\n1\n"


def test_a_resume_that_is_itself_interrupted_loses_nothing(repo):
    budget = Budget(NO_LIMITS)
    first = Attempt(repo, in_turn(bash("echo b >> a.txt"), fail(402)))
    budget.cancel(Stopped(Stop.INTERRUPTED))
    interrupted = Attempt(repo, in_turn(SUBMIT), after=first, budget=budget)
    assert (first.outcome, interrupted.outcome, interrupted.requests) == (Stop.OUT_OF_CREDIT, Stop.INTERRUPTED, [])
    assert Attempt(repo, in_turn(SUBMIT), after=interrupted).outcome == "a\nb\n"


def test_a_model_without_tool_calls_works_through_text(repo):
    first = "Two things.\n```bash\necho b >> a.txt\n```\n```bash\necho seen\n```"
    run = Attempt(repo, in_turn(say(first), say('```submit\n{"path": "a.txt"}\n```')), actions="text")
    request = run.requests[1]
    assert run.outcome == "a\nb\n"
    assert "tools" not in request
    assert [message["role"] for message in request["messages"]] == ["system", "user", "assistant", "user"]
    assert '```submit\n{"path": ...}\n```' in request["messages"][1]["content"]
    assert request["messages"][2] == {"role": "assistant", "content": first}
    assert "seen" in request["messages"][3]["content"]
