import os
import signal
import subprocess
import sys
import tempfile

import pytest

from harness.solve.scratch import remove_abandoned_trees, temporary_tree

WAITS_WITH_COPIES = """
import sys
from contextlib import closing
from harness import cli
from harness.sandboxes.local import LocalSandbox
from harness.solve.scratch import temporary_tree

def run(_):
    with temporary_tree() as tree:
        (tree / "private.txt").touch()
        with closing(LocalSandbox(tree)):
            print(flush=True)
            sys.stdin.read()

cli._run = run
cli.main()
"""


@pytest.mark.parametrize(("sent", "copies_left"), [(signal.SIGHUP, 0), (signal.SIGKILL, 2)])
def test_no_signal_leaves_a_copy_for_good_and_a_living_solve_keeps_its_own(tmp_path, monkeypatch, sent, copies_left):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with subprocess.Popen(
        [sys.executable, "-c", WAITS_WITH_COPIES],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline()
        assert remove_abandoned_trees() == []
        process.send_signal(sent)
        process.wait()
    assert len(list(folder.rglob("private.txt"))) == copies_left
    with temporary_tree():
        assert list(folder.rglob("private.txt")) == []
