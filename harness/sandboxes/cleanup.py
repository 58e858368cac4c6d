"""Marking containers as ours, and removing those whose owner has died.

A running container needs none of this: it ends with its stdin and removes itself. What can be left is one that was
created but not yet started when srma was killed.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from harness.sandboxes.images import docker_client

NAME_LABEL = "srma.sandbox"
_HOST_LABEL = "srma.host"
_PID_LABEL = "srma.pid"


def labels_for(name: str) -> dict[str, str]:
    """The labels that tie the container called `name` to this process."""
    return {NAME_LABEL: name, _HOST_LABEL: _this_host(), _PID_LABEL: str(os.getpid())}


def remove_orphans() -> list[str]:
    """Remove the sandboxes that dead processes of this machine left, and return their names."""
    ours = docker_client().api.containers(all=True, filters={"label": f"{_HOST_LABEL}={_this_host()}"})
    # Containers of an image committed from a sandbox inherit the sandbox's labels, so the name must match too.
    orphans = [
        container["Labels"][NAME_LABEL]
        for container in ours
        if f"/{container['Labels'].get(NAME_LABEL)}" in container["Names"]
        and not psutil.pid_exists(int(container["Labels"][_PID_LABEL]))
    ]
    for name in orphans:
        remove_container(name)
    return orphans


def remove_container(name: str) -> None:
    """Remove a container, and wait until it has gone. If the engine is down, return without an error."""
    from docker.errors import APIError

    api = docker_client().api
    with suppress(OSError):  # The SDK's errors are of this kind too.
        try:
            api.remove_container(name, force=True, v=True)
        except APIError as error:
            if error.status_code == 409:  # It is removing itself.
                api.wait(name, condition="removed", timeout=30)


def _this_host() -> str:
    """Identifies our host and pid namespace. Several machines or containers can share one engine."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"
