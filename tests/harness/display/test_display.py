"""The live and the plain display, the live one on a pseudo-terminal."""

import heapq
import io
import os
import pty
import random
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import replace

import pytest
from rich.text import Text

from agents.events import Anchored, Closed, Reviewed, Ruled, Voted, Waiting
from agents.stop import Stop
from gating.common.progress import DONE, note_output, running
from harness.display import heartbeat
from harness.display.console import say
from harness.display.episode import episode_display
from harness.display.progress import progress_display
from harness.display.tally import Tally
from tests.support.runs import HOSTILE, USAGE, episode, gated, replied, untestable_episode


@pytest.fixture
def on_terminal(monkeypatch):
    """Calls a function with a terminal as stderr, and gives all that it wrote there."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")

    def run(function):
        reader, writer = pty.openpty()
        with ThreadPoolExecutor(1) as pool:
            written = pool.submit(_drain, reader)
            with os.fdopen(writer, "w", encoding="utf-8") as terminal, redirect_stderr(terminal):
                function()
            return written.result()

    return run


@pytest.fixture(params=["live", "plain"])
def shown(request, on_terminal, capsys):
    def run(events):
        if request.param == "live":
            return on_terminal(lambda: play(events))
        play(events)
        return capsys.readouterr().err

    return run


def _drain(reader):
    written = b""
    with suppress(OSError), os.fdopen(reader, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            written += chunk
    return written.decode()


def play(events):
    with episode_display() as sink:
        for event in events:
            sink(event)


def test_an_episode_reads_as_a_story(shown):
    story = " ".join(Text.from_ansi(shown(episode()).replace("\r", "")).plain.split())

    for part in (
        "add(2, 3) returns -1.",
        "Round 1",
        "2 tests admitted",
        "Rejected r1-w1: risk 0.400 -> 0.550 fails test_double fails test_sum",
        '"Multiplying was wrong."',
        "Committed r2-w1: risk 0.400 -> 0.000",
    ):
        assert part in story
        story = story.partition(part)[2]


def test_an_untestable_issue_has_its_vote_and_review_told_and_nothing_rejected(shown):
    story = " ".join(Text.from_ansi(shown(untestable_episode("Fine.")).replace("\r", "")).plain.split())

    assert "Voted r1-w1, r1-w2: r1-w2 won (votes: r1-w2, r1-w2)" in story
    assert 'Reviewed r1-w2: 1 concern "Fine." concern: Concern: Fine.' in story
    assert "Tied r1-w2: risk 0.000 -> 0.000, it breaks no test" in story
    assert "rejected" not in story.lower()


def test_escape_sequences_and_markup_are_shown_and_not_obeyed(shown):
    written = shown([*episode(HOSTILE)[:-1], replied("r3-w1", HOSTILE)])

    assert r"[bold red]x[/] | `y` {{ 7*7 }} \x1b[2J\x1b]0;t\x07 \u202e \ud800" in written
    assert not any(sequence in written for sequence in ("\x1b[2J", "\x07", "\u202e"))


def test_a_terminal_shows_each_agents_step_its_waits_and_the_cost(on_terminal):
    events = [replied("r1-w1"), replied("r1-w1", "pytest -x"), Waiting(agent="r1-w2", seconds=20, reason="429")]

    written = on_terminal(lambda: play(events))

    assert all(part in written for part in ("step 2: pytest -x", "waiting 20s on the provider: 429", "cost $0.50"))
    assert written.rindex("\x1b[?25h") > written.rindex("\x1b[?25l"), "the cursor is left hidden"


def test_nothing_is_drawn_before_the_episode_begins(on_terminal):
    def prepare():
        with episode_display():
            say("Building the environment")

    assert on_terminal(prepare) == "Building the environment\r\n"


def test_a_decision_tells_a_tie_from_a_rejection_and_a_new_failure_from_an_old_one(capsys):
    tied = gated("r1-w1", 0.2, 0.2).model_copy(update={"outcome": "tied"})
    rejected = gated("r1-w2", 0.2, 0.3, failing=("old", "new"))
    play([tied, rejected.model_copy(update={"outcome": "rejected", "new_failures": ("new",)})])

    told = " ".join(capsys.readouterr().err.split())
    assert "Tied r1-w1" in told
    assert told.endswith("Rejected r1-w2: risk 0.200 -> 0.300 now fails new still fails old")


def test_a_split_vote_and_complaints_are_told_and_a_reason_only_once(capsys):
    ruled = Ruled(round=1, proposals=("r1-w1", "r1-w2"), reason="Both are right.")
    voted = Voted(round=1, proposals=ruled.proposals, votes=("r1-w1", None))
    reviewed = Reviewed(round=1, proposal="r1-w1", reason=ruled.reason)
    play([ruled, voted, reviewed, gated("r1-w1", 0.4, 0.01, complaints=("ruff: a.py: F401",))])

    told = " ".join(capsys.readouterr().err.split())
    assert "no winner (votes: r1-w1, none) Reviewed r1-w1: no concerns Committed" in told
    assert told.endswith("complaint: ruff: a.py: F401")


def test_reanchoring_is_told_when_it_moves_the_committed_risk(capsys):
    play([gated("r1-w1", 0.4, 0), Anchored(round=2, risk=0), Anchored(round=3, risk=0.2)])

    assert capsys.readouterr().err.splitlines()[1:] == ["Anchored   the suite changed: committed risk 0.000 -> 0.200"]


def wait_for(words, log):
    for _ in range(6000):
        if words in (told := log.getvalue()):
            return told
        time.sleep(0.01)
    pytest.fail(f"{words!r} was never said")


def test_a_log_does_not_get_every_step_nor_a_wait_or_an_outage_from_before_a_resume(capsys):
    play([replied("r1-w1"), Waiting(agent="r1-w1", seconds=20, reason="429", at=200), replied("r1-w1")])
    play([Closed(agent="r1-w1", stop=Stop.OUT_OF_CREDIT, at=300)])

    assert capsys.readouterr().err == ""


def test_a_silent_log_is_told_what_the_agents_and_the_tests_are_doing(monkeypatch):
    monkeypatch.setattr(heartbeat, "LONGEST_SILENCE", 0.02)
    with redirect_stderr(log := io.StringIO()), episode_display() as sink:
        sink(replied("r1-w1", "old", at=100))
        sink(replied("r1-w1", "new"))
        with running("existing tests on the base", 1200):
            note_output(f"{DONE} 340\n".encode())
            told = wait_for("340 of 1,200 done", log)
        with running("checks on a patch"):
            note_output(b"Compiling \x1b[2J\n")
            wait_for(r"Compiling \x1b[2J", log)

    working, step, tests = told.splitlines()[-3:]
    assert "2 model calls, cost $0.50" in working
    assert step.endswith("step 2: new")
    assert "existing tests on the base" in tests


def test_a_silent_batch_gives_a_sign_of_life(monkeypatch):
    monkeypatch.setattr(heartbeat, "LONGEST_SILENCE", 0.02)
    with redirect_stderr(log := io.StringIO()), progress_display("Batch", 3) as progress:
        progress.sink(replied("scout"))

        assert "Batch 0/3: working (1 model call" in wait_for("cost $0.25", log)
        with running("existing tests on the base", total=9):
            note_output(f"{DONE} 4\n".encode())
            assert "Batch 0/3: existing tests on the base" in wait_for("4 of 9 done", log)


def test_a_terminal_shows_how_far_the_tests_are(on_terminal):
    def run_tests():
        with ExitStack() as job, episode_display() as sink:
            job.enter_context(running("existing tests on a patch", 9))
            note_output(f"{DONE} 4\n".encode())
            sink(replied("r1-w1"))

    assert "4 of 9 done" in on_terminal(run_tests)


def test_an_episode_outlives_the_reader_of_its_log():
    reader, writer = os.pipe()
    os.close(reader)
    events = iter(episode())

    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as pipe, redirect_stderr(pipe):
        play(events)

    assert list(events) == []


def run_batch():
    with progress_display("Batch", 3) as progress:
        progress.sink(replied("scout", usage=replace(USAGE, cost=None)))
        for _ in range(5):
            progress.sink(Waiting(agent="scout", seconds=600, reason="rate limit"))
        progress.note("[red]retrying \x1b[2J")
        progress.advance("verified")
        progress.advance("no_patch")


def test_progress_in_a_log_has_a_line_for_each_instance_and_one_for_a_wait(capsys):
    run_batch()

    wait, _note, _first, second = capsys.readouterr().err.splitlines()
    assert wait.endswith("on the provider: rate limit")
    assert second.startswith("Batch 2/3: no patch (1 verified, 1 no patch; 1 model call, cost unknown; ")


def test_progress_on_a_terminal_keeps_its_notes_and_its_last_state(on_terminal):
    written = on_terminal(run_batch)

    assert all(part in written for part in (r"[red]retrying \x1b[2J", "2/3", "1 verified, 1 no patch", "rate limit"))


def test_a_wait_runs_out():
    now = 0
    tally = Tally(10, clock=lambda: now)
    tally.note(Waiting(agent="scout", seconds=30, reason="429"))

    now = 20
    assert tally.wait == "waiting 10s on the provider: 429"
    now = 31
    assert tally.wait == ""


def test_time_left_ignores_instances_that_were_done_before_or_that_failed():
    now = 0
    tally = Tally(110, clock=lambda: now)
    for now, outcome in [(0, "resolved")] * 99 + [(5, "failed"), (100, "resolved"), (200, "resolved")]:
        tally.count(outcome)
        assert tally.seconds_left is None, now

    now = 300
    tally.count("resolved")
    assert tally.timing == "5m 00s, about 12m left"


@pytest.mark.parametrize(("total", "jobs"), [(50, 1), (60, 16), (500, 16), (500, 64)])
def test_time_left_is_within_a_factor_of_two_until_the_last_instances(total, jobs):
    lengths, slots, ends, now = random.Random(total), [0] * jobs, [], 0
    for _ in range(total):
        ends.append(heapq.heappop(slots) + 300 * lengths.lognormvariate(0, 0.5))
        heapq.heappush(slots, ends[-1])
    tally, ratios = Tally(total, jobs, lambda: now), []

    for now in sorted(ends)[: -max(jobs, 3)]:
        tally.count("verified")
        ratios += [tally.seconds_left / (max(ends) - now)] if tally.seconds_left else []

    assert 0.5 < min(ratios) <= max(ratios) < 2


def test_a_tally_holds_nothing_for_finished_instances():
    tally = Tally(2000)
    with _allocations() as held:
        for number in range(2000):
            tally.note(replied(f"agent-{number}", "x" * 1000))
            tally.count("verified")
        assert held() < 200_000


@contextmanager
def _allocations():
    replied("warm-up")
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_pipe_in_an_ascii_locale_gets_the_story_without_loading_rich():
    program = """
import sys
from agents.events import Started
from harness.display import episode, progress
with episode.episode_display() as sink, progress.progress_display("Batch", 1):
    sink(Started(issue="caf\\xe9"))
assert "rich" not in sys.modules
"""
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}

    ran = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)

    assert ran.stderr.split() == [b"Issue", rb"caf\xe9"]
