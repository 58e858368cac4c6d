import socket
from contextlib import closing

import pytest

from gating.workspace.sandbox import Completed, SandboxError
from harness.sandboxes.channel import Channel

ANSWER = b"MARK<out\nMARK>laterMARK=0 0\n"


def run_against(answer):
    """Run a command on a stand-in server that gives `answer` one byte at a time, and then goes."""
    ours, theirs = socket.socketpair()

    def reply():
        mark = theirs.recv(1 << 16).rpartition(b"\0run ")[2].split()[0]
        yield from (bytes([byte]) for byte in answer.replace(b"MARK", mark))
        yield b""

    with theirs, closing(Channel(ours, reply().__next__)) as channel:
        return channel.run("true", 5, b"", 100)


def test_an_answer_may_arrive_in_any_pieces():
    assert run_against(ANSWER) == Completed(0, b"out\n")


@pytest.mark.parametrize("answer", [ANSWER[5:], *(ANSWER[:size] for size in range(len(ANSWER)))])
def test_an_answer_that_lost_its_start_or_its_end_is_an_error(answer):
    with pytest.raises(SandboxError):
        run_against(answer)


def test_output_that_was_cut_off_never_looks_like_a_pass():
    assert run_against(b"MARK<ouMARK=0 0\n").status != 0
