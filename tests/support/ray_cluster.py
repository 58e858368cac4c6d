"""A real Ray cluster of two nodes on loopback, that reports to nobody. Run as a script, this file is that cluster."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def ray_cluster(api_base):
    """Yields the address, the environment for a driver, and a function that kills the second node.

    Each node has one CPU, and `node-0` or `node-1` as its key for `api_base`, so that the server can tell them apart.
    """
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file the head asks the cloud's metadata service where it is, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # The user's own settings for Ray could name a Redis, a cluster or a collector elsewhere.
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
            "HOME": home,
            "OPENAI_BASE_URL": api_base,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray on 127.0.0.1, on Linux too.
            "RAY_AUTH_MODE": "disabled",
            "TPU_VISIBLE_CHIPS": "",  # A node that sees a TPU asks the metadata service too.
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-P", "-u", __file__], env=env, **pipes) as cluster:

            def kill_a_node():
                print(file=cluster.stdin, flush=True)
                assert cluster.stdout.readline() == "killed\n"

            address = cluster.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), "the cluster did not start"
            yield address, env, kill_a_node


def _serve():
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=False)
    quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": quick_to_notice}
    for number, options in enumerate([head, {}]):
        os.environ["OPENAI_API_KEY"] = f"node-{number}"
        node = cluster.add_node(node_ip_address="127.0.0.1", dashboard_agent_listen_port=0, **options)
    print(cluster.address)
    for _ in sys.stdin:
        cluster.remove_node(node, allow_graceful=False)
        print("killed")
    cluster.shutdown()


if __name__ == "__main__":
    _serve()
