"""What `gating.workspace.sandbox.Sandbox` promises, on every back end."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import psutil
import pytest

from benchmarks.support.images import FILES, small_image
from benchmarks.support.repos import make_repo
from gating.workspace.sandbox import Completed, SandboxError
from gating.workspace.workspace import Workspace
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.local import LocalSandbox
from tests.support.batches import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def open_sandbox(request, tmp_path_factory):
    if request.param == "docker":
        return lambda: DockerSandbox(small_image(), SandboxOptions())
    repo = make_repo(tmp_path_factory.mktemp("repo"), FILES)
    return lambda: LocalSandbox(repo)


@pytest.fixture(scope="module")
def sandbox(open_sandbox):
    """Shared, so each test also shows that those before it left the channel in order."""
    with closing(open_sandbox()) as sandbox:
        yield sandbox


def timed_out_after_printing(sandbox, command, has_printed, **options):
    """On a busy machine a short limit can pass before the command prints, so longer limits are tried in turn."""
    return next(filter(has_printed, (sandbox.run(command, timeout=seconds, **options) for seconds in (0.5, 5, 60))))


def has_ended(sandbox, pid):
    return sandbox.run(f"ps -o stat= -p {pid}").text.strip()[:1] in ("", "Z")


def test_output_of_both_streams_comes_back_in_order_with_the_status(sandbox):
    assert sandbox.run("echo one; echo two >&2; printf three; exit 3") == Completed(3, b"one\ntwo\nthree")


def test_each_command_gets_a_fresh_shell_at_the_root(sandbox):
    sandbox.run("cd tests; export LEFT=over; set -e; exec >/dev/null")
    assert sandbox.run('false; echo "[$LEFT]"; ls').text == "[]\ncalc\ntests\n"


def test_python_runs_the_repositorys_tests_in_a_utf8_locale(sandbox):
    assert "1 passed" in sandbox.run("python -m pytest -q -p no:cacheprovider").text
    assert sandbox.run("word=é😀; echo ${#word} $PAGER").text == "2 cat\n"


def test_any_bytes_pass_in_and_out_unchanged(sandbox):
    data = bytes(range(256)) * 8000
    assert sandbox.run("cat", stdin=data, limit=len(data)) == Completed(0, data)


def test_stdin_that_is_not_read_does_not_reach_the_next_command(sandbox):
    sandbox.run("true", stdin=b"unread\n" * 50_000)
    assert sandbox.run("cat; read line") == Completed(1, b"")


def test_a_heredoc_larger_than_any_argument_works(sandbox):
    assert sandbox.run("wc -l <<'END'\n" + "$(no) `no` \\ '\n" * 12_000 + "END").text.strip() == "12000"


@pytest.mark.parametrize(
    "command", ["echo 'open", "if true; then", "no\0such", "nosuch \udcff", "kill 0", "kill -9 $$"]
)
def test_a_broken_command_only_fails(sandbox, command):
    assert sandbox.run(command).status != 0
    assert sandbox.run("echo next").text == "next\n"


@pytest.mark.parametrize("limit", [0, 1, 11, 1000])
def test_long_output_keeps_its_two_ends_and_counts_the_rest(sandbox, limit):
    whole = "".join(f"{number}\n" for number in range(1, 50_001)).encode()
    ends = whole[: limit // 2] + whole[len(whole) - (limit - limit // 2) :]
    expected = Completed(0, ends, omitted=len(whole) - limit, omitted_lines=50_000 - ends.count(b"\n"))
    assert sandbox.run("seq 50000", limit=limit) == expected


def test_endless_output_ends_at_the_time_limit(sandbox):
    done = timed_out_after_printing(sandbox, "yes", lambda done: done.omitted, limit=100)
    assert (done.timed_out, len(done.output)) == (True, 100)


def test_a_timeout_kills_the_whole_tree_and_keeps_what_was_printed(sandbox):
    script = "trap '' TERM; (sleep 600 & echo $!); set -m; sleep 600 & echo $!; wait"
    done = timed_out_after_printing(sandbox, script, lambda done: len(done.text.split()) == 2)
    assert (done.timed_out, done.status) == (True, 137)
    orphan, in_another_group = done.text.split()
    wait_until(lambda: has_ended(sandbox, orphan) and has_ended(sandbox, in_another_group))


def test_a_background_job_lives_on_and_its_output_reaches_no_later_command(sandbox):
    chatter = "while echo noise; do echo >> $SRMA_DIR/beats; sleep 0.01; done"
    pid = sandbox.run(f": > $SRMA_DIR/beats; {{ sleep 0.2; {chatter}; }} & echo $!").text.split()[0]
    assert sandbox.run("until (($(wc -l < $SRMA_DIR/beats) > 5)); do sleep 0.01; done; echo quiet").text == "quiet\n"
    assert sandbox.run(f"kill {pid}").status == 0


def test_many_commands_each_get_their_own_answer_from_any_thread(sandbox):
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda number: sandbox.run(f"echo {number}").text, range(150))
    assert list(answers) == [f"{number}\n" for number in range(150)]


def test_the_channel_outlives_its_own_files(sandbox):
    assert sandbox.run('rm -rf "${SRMA_DIR:?}"/spool; echo done').text == "done\n"
    assert sandbox.run("echo next").text == "next\n"


def test_a_workspace_gives_a_patch_that_applies_in_another_sandbox(sandbox, open_sandbox, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "planted")
    with closing(open_sandbox()) as other:
        assert "planted" not in other.run("env").text
        workspace = Workspace(other)
        other.run("echo '# more' >> calc/__init__.py; rm -rf .git")
        patch = workspace.diff()
    assert sandbox.run("git apply --check", stdin=patch.text.encode()) == Completed(0, b"")


def test_closing_interrupts_a_command_and_ends_all_that_runs(open_sandbox):
    name = uuid4().hex

    def sleepers():
        return [child for child in psutil.process_iter(["cmdline"]) if name in (child.info["cmdline"] or ())]

    sandbox = open_sandbox()
    sandbox.run(f"(exec -a {name} sleep 600) &")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sandbox.run, f"exec -a {name} sleep 600")
        wait_until(lambda: len(sleepers()) == 2)
        sandbox.close()
        with pytest.raises(SandboxError):
            running.result()
    sandbox.close()
    with pytest.raises(SandboxError):
        sandbox.run("true")
    wait_until(lambda: not sleepers())
