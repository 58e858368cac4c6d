import json

import pytest

from benchmarks.support.lookalikes import HIDDEN as MARKER
from benchmarks.support.lookalikes import INTERFACE, REQUIREMENT, lookalike
from benchmarks.support.model_server import ModelServer, bash
from benchmarks.support.players import CHECK, RIGHT, checks, plans, players, works
from tests.support.batches import Batch
from tests.support.graded import row, write_rows

pytestmark = pytest.mark.slow

HIDDEN = ["patch", "test_patch", "hints_text", "difficulty", "repo", "version", "some_future_column"]

# The brackets keep the search from finding itself. `def double` shows that it can find things.
SEARCH = (
    "{ env; hostname; cat /proc/[0-9]*/cmdline /proc/mounts; git cat-file --batch-all-objects --batch;"
    " find . /tmp /root /run /tests /solution; find . /tmp /root /run -type f -exec cat {} +; } 2>/dev/null"
    " | grep -aoE -e 'zq7h[i]dden' -e 'def d[o]uble' -e 'a [+] b' | sort -u | sed 's/^/found:/'"
)


def test_no_hidden_field_reaches_a_request_or_a_sandbox_even_while_grading(tmp_path, image):
    planted = row(f"{MARKER}-1", image, f"echo {MARKER}; python -m pytest -rA tests", **dict.fromkeys(HIDDEN, MARKER))
    planted["eval_script"] = planted["eval_script"].replace("test_hidden", f"test_{MARKER}")
    planted["FAIL_TO_PASS"] = [f"tests/test_{MARKER}.py::test_{MARKER}"]
    batch = Batch(write_rows(tmp_path / f"{MARKER}.jsonl", planted), tmp_path / MARKER)
    in_the_verifier = f"{CHECK}    import subprocess\n    found = subprocess.getoutput({SEARCH!r})\n"
    scripts = {
        "Orchestrator": [bash(SEARCH), *plans()],
        "Check writer": [
            bash(SEARCH),
            *checks(f"{in_the_verifier}    assert 'double' in found and 'zq7' not in found\n"),
        ],
        "Worker": [bash(SEARCH), *works(RIGHT)],
    }
    with ModelServer(players(scripts)) as server:
        summary = batch.run(server, mode="bilevel", sandbox="docker", evaluate=True)

    assert MARKER not in json.dumps([server.requests, server.headers])
    assert sum("found:def double" in request["messages"][-1]["content"] for request in server.requests) == 4
    assert summary.statuses == {"verified": 1}
    assert json.loads((batch.output / "evaluation.json").read_text())["resolved_ids"] == [f"{MARKER}-1"]


@pytest.mark.docker
@pytest.mark.parametrize("name", ["rebench-v2", "live", "smith", "pro", "deepswe"])
def test_each_data_sets_task_runs_on_its_own_tree_and_its_answers_reach_no_agent(tmp_path, name):
    look = "echo $PWD $TASK_SETTING $(cat /sys/fs/cgroup/memory{.max,/memory.limit_in_bytes} 2>/dev/null)"
    scripts = {"Worker": [bash(SEARCH), bash(look), *works(RIGHT)]}
    with lookalike(name, tmp_path) as (dataset, _), ModelServer(players(scripts)) as server:
        batch = Batch(dataset, tmp_path / "run")
        batch.run(server, sandbox="docker")

    sent = json.dumps(server.requests)
    found, seen, _ = (message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool")
    assert MARKER not in sent
    assert ("found:def double" in found, "found:a + b" in found) == (True, False)
    assert {"rebench-v2": "/calc", "live": "/testbed/calc", "smith": "/testbed", "pro": "/app"}.get(
        name, f"/app on {1536 << 20}"
    ) in seen
    assert (REQUIREMENT in sent, INTERFACE in sent) == (name == "pro", name in ("pro", "rebench-v2"))
    (patch,) = batch.predictions().values()
    assert "-    return a - b\n+    return a + b\n" in patch and patch.count("diff --git a/calc/") == 1
