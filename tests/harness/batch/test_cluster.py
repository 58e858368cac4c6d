import json
import socket
import threading
from dataclasses import replace
from importlib.util import find_spec

import pytest

from benchmarks.support.model_server import ModelServer, bash, hang
from benchmarks.support.players import RIGHT, players
from benchmarks.support.repos import write_files
from gating.common.errors import UserError
from gating.common.plugins import load_plugin
from harness.portable_settings import PortableSettings
from harness.settings import Settings
from tests.support.batches import Batch, case, step, wait_until
from tests.support.ray_cluster import ray_cluster

pytestmark = pytest.mark.slow

play = players()
needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="the extra `ray` is not installed")


@needs_ray
def test_a_lost_nodes_instance_goes_on_elsewhere_within_the_budget_and_nodes_do_the_grading(tmp_path, image):
    batch, cases = Batch.of(tmp_path, 2, image), {}
    node_is_dead = threading.Event()

    def respond(request):
        """Each instance makes its edit, and waits until a node is dead. The one that was there then never ends."""
        if step(request) == 1 and not node_is_dead.is_set():
            node = server.headers[server.requests.index(request)]["authorization"]
            cases[node] = case(request)
            if node == "Bearer node-1":
                return hang()  # A dead node's worker lives on for a moment, and could still hand in a reply.
            node_is_dead.wait()
        is_lost = step(request) and case(request) == cases.get("Bearer node-1")
        reply = bash(f"echo {step(request)}") if is_lost else play(request)
        return replace(reply, usage={"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000})

    with (
        ModelServer(respond) as server,
        ray_cluster(server.url) as (address, env, kill_a_node),
        batch.start(
            server,
            env | {"SWEBENCH_DOCKER_TIMEOUT": "stops swebench on the driver"},
            "--evaluate",
            ray=address,
            sandbox="docker",
            run_token_limit=6000,
        ) as driver,
    ):
        try:
            wait_until(lambda: len(cases) == 2 or driver.poll() is not None)
            kill_a_node()
            node_is_dead.set()
            output, _ = driver.communicate()
        finally:
            driver.kill()

    assert "was lost" in output
    assert "The run's token limit of 6,000 was reached" in output
    assert list(batch.predictions()) == [f"id-{cases['Bearer node-0']}"]
    assert json.loads((batch.output / "evaluation.json").read_text())["resolved_ids"] == list(batch.predictions())
    assert RIGHT in batch.folder.result(f"id-{cases['Bearer node-1']}").patch.text
    assert (driver.returncode, batch.stored_replies(), len(server.requests)) == (1, 6, 6 + 1)


@needs_ray
def test_an_address_with_no_cluster_is_refused(tmp_path):
    with socket.socket() as unused, ModelServer(play) as server, pytest.raises(UserError, match="No Ray cluster"):
        unused.bind(("127.0.0.1", 0))
        Batch.of(tmp_path, 1).run(server, ray=f"127.0.0.1:{unused.getsockname()[1]}")


def test_prompts_and_plug_ins_travel_with_the_settings(tmp_path):
    here = write_files(tmp_path / "here", {"prompts/loop/gap.j2": "Mine", "my.py": "gate = max"})
    portable = PortableSettings.pack(
        Settings.of(prompts=here / "prompts", gate=f"{here / 'my.py'}:gate", verifier="some.where:X")
    )
    here.rename(tmp_path / "gone")
    episode = portable.unpack(tmp_path).episode
    assert (episode.prompts / "loop/gap.j2").read_text() == "Mine"
    assert (load_plugin(episode.gate, "gate"), episode.verifier) == (max, "some.where:X")
