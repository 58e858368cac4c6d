import json

from benchmarks.support.model_server import ModelServer, bash
from benchmarks.support.players import CHECK, RIGHT, checks, plans, players, works
from tests.support.batches import Batch
from tests.support.graded import row, write_rows

MARKER = "zq7hidden"
HIDDEN = ["patch", "test_patch", "hints_text", "base_commit", "difficulty", "repo", "version", "some_future_column"]

# The brackets keep the search from finding itself. `def double` shows that it can find things.
SEARCH = (
    "{ env; hostname; cat /proc/[0-9]*/cmdline /proc/mounts; git log --all -p; find /testbed /tmp /root /run;"
    " find /testbed /tmp /root /run -type f -exec cat {} +; } 2>/dev/null"
    " | grep -aoE -e 'zq7h[i]dden' -e 'def d[o]uble' | sort -u | sed 's/^/found:/'"
)


def test_no_hidden_field_reaches_a_request_or_a_sandbox_even_while_grading(tmp_path, image):
    planted = row(f"{MARKER}-1", image, f"echo {MARKER}; python -m pytest -rA tests", **dict.fromkeys(HIDDEN, MARKER))
    planted["eval_script"] = planted["eval_script"].replace("test_hidden", f"test_{MARKER}")
    planted["FAIL_TO_PASS"] = [f"tests/test_{MARKER}.py::test_{MARKER}"]
    batch = Batch(write_rows(tmp_path / f"{MARKER}.jsonl", planted), tmp_path / MARKER)
    in_the_verifier = f"{CHECK}    import subprocess\n    found = subprocess.getoutput({SEARCH!r})\n"
    scripts = {
        "Orchestrator": [bash(SEARCH), *plans()],
        "Check writer": [bash(SEARCH), *checks(f"{in_the_verifier}    assert found == 'found:def double'\n")],
        "Worker": [bash(SEARCH), *works(RIGHT)],
    }
    with ModelServer(players(scripts)) as server:
        summary = batch.run(server, mode="bilevel", sandbox="docker", evaluate=True)

    assert MARKER not in json.dumps([server.requests, server.headers])
    assert sum("found:def double" in request["messages"][-1]["content"] for request in server.requests) == 4
    assert summary.statuses == {"verified": 1}
    assert json.loads((batch.output / "evaluation.json").read_text())["resolved_ids"] == [f"{MARKER}-1"]
