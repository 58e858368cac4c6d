"""A container with no mounts from the host and nothing of the host's environment, which runs the command server."""

import secrets
import socket
import struct
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, cast

from gating.workspace.sandbox import SandboxError
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.channel import SERVER_COMMAND, Channel
from harness.sandboxes.cleanup import labels_for, remove_container
from harness.sandboxes.image_layout import DEFAULT_ROOT
from harness.sandboxes.images import docker_client

BUILD_CACHE = "/run/srma-cache"
"""A volume that goes with its container. It is no part of a saved image, and is faster than the image's layers."""

_SRMA_DIR = "/run/srma"

# What package managers and test suites use as root. Raw sockets, device nodes, chroot and the rest are dropped.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"]

# Docker's option for this would leave `execute` no right to change owners, unless the container's user is root.
_NO_NEW_PRIVILEGES = ("bash", "--norc", "-c", 'type setpriv &>/dev/null && exec setpriv --nnp "$@"; exec "$@"', "bash")
_DESCRIBE_USER = 'echo "$(id -u):$(id -g)"; [[ ! -O $HOME ]] || echo "$HOME"'
_HAND_OVER = 'mkdir -p "$2" && find "$2" "${@:3}" ! -uid "${1%:*}" -exec chown -h "$1" {} +'
_SKIP_PACKAGES = ("(", "-name", "node_modules", "-o", "-name", ".venv", ")", "-prune", "-o")


@dataclass(frozen=True)
class User:
    """An image's user. `ids` is `UID:GID`. `home` is empty for root, and for a user who owns none."""

    ids: str = "0:0"
    home: str = ""

    @property
    def is_root(self) -> bool:
        return self.ids.startswith("0:")


class Container:
    """A container of the local `image`. Its methods raise OSError, which the Docker SDK's errors are."""

    def __init__(self, image: str) -> None:
        details = docker_client().images.get(image).attrs
        config = details.get("Config") or {}
        self.image_id: str = details["Id"]
        self.workdir: str = config.get("WorkingDir") or "/"
        self.name = f"srma-{secrets.token_hex(8)}"
        self.user = User()
        self._user_name: str = config.get("User") or "0:0"
        self._api = docker_client().api
        self._channel: Channel | None = None

    def start(self, options: SandboxOptions, network: str, for_build: bool) -> Channel:
        """Start the server as the image's user. `for_build`, it is root with that user's home, and has BUILD_CACHE."""
        from docker.types import Mount

        has_own_user = self._user_name.partition(":")[0] not in ("0", "root")
        is_root = for_build or not has_own_user
        confinement = _confinement(options, network, is_root)
        mounts = [Mount(BUILD_CACHE, source=None)] if for_build else None
        self.id: str = self._api.create_container(
            self.image_id,
            name=self.name,
            labels=labels_for(self.name),
            entrypoint=[*(() if is_root else _NO_NEW_PRIVILEGES), *SERVER_COMMAND],
            user="0:0" if for_build else self._user_name,
            working_dir=DEFAULT_ROOT,
            stdin_open=True,  # Without `detach`, stdin also closes when srma exits or is killed.
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # Proxy addresses in ~/.docker/config.json can hold passwords.
            host_config=self._api.create_host_config(mounts=mounts, **confinement),
        )["Id"]
        # Attaching first means that no output can arrive with the HTTP headers, where the SDK would lose it.
        attached = self._api.attach_socket(self.id, params={"stdin": 1, "stdout": 1, "stream": 1})
        connection = cast(socket.socket, getattr(attached, "_sock", attached))
        self._attached = attached  # Its response closes the connection when it is collected.
        self._channel = Channel(connection, partial(_receive_frame, connection))
        self._channel.export({"SRMA_DIR": _SRMA_DIR, "SRMA_ROOT": DEFAULT_ROOT})
        self._api.start(self.id)
        if has_own_user:
            self.execute(f"chmod 1777 {_SRMA_DIR}")  # The mount takes the mode of a saved image's folder.
            self.user = User(*self.execute(_DESCRIBE_USER, user=self._user_name).splitlines()[:2])
        if self.user.home:
            self._channel.export({"HOME": self.user.home})
        return self._channel

    def remove(self) -> None:
        if self._channel:
            self._channel.close()
        remove_container(self.name)

    def execute(self, script: str, *arguments: str, user: str = "0:0") -> str:
        """Run a script beside the command server, which cannot change its user. Raises SandboxError if it fails."""
        command = ["bash", "--norc", "-c", script, "bash", *arguments]
        execution: str = self._api.exec_create(self.id, command, user=user)["Id"]
        output = self._api.exec_start(execution).decode(errors="replace")
        if self._api.exec_inspect(execution)["ExitCode"]:
            raise SandboxError(f"The container could not be prepared for its user: {' '.join(output.split()):.300}")
        return output

    def unpack(self, archive: IO[bytes], folder: str) -> None:
        self._api.put_archive(self.id, folder, archive)
        self.hand_over(folder)

    def hand_over(self, folder: str, with_packages: bool = False) -> None:
        """Let the image's user change the files in `folder`.

        Installed packages usually keep their owner, because a layered file system copies each file that changes hands.
        """
        if not self.user.is_root:
            self.execute(_HAND_OVER, self.user.ids, folder, *(() if with_packages else _SKIP_PACKAGES))

    def save_as(self, image: str, workdir: str) -> None:
        """Commit the files as `image`. It keeps its base's user, who gets what root wrote in `workdir` and at home."""
        for folder in filter(None, (workdir, self.user.home)):
            self.hand_over(folder, with_packages=True)
        config = {"Entrypoint": [], "Cmd": ["bash"], "User": self._user_name, "WorkingDir": workdir}
        repository, _, tag = image.partition(":")
        self._api.commit(self.id, repository, tag, conf=config)


def _confinement(options: SandboxOptions, network: str, is_root: bool) -> dict[str, Any]:
    memory = int(options.memory * 2**30) or None
    return {
        "auto_remove": True,
        "init": False,  # As process 1, the server cannot be killed from inside.
        "network_mode": network,
        "cap_drop": ["ALL"],
        "cap_add": _CAPABILITIES,
        "security_opt": ["no-new-privileges"] if is_root else [],
        "mem_limit": memory,
        "memswap_limit": memory,
        "pids_limit": options.pids or None,
        "tmpfs": {_SRMA_DIR: "exec"},
        "log_config": {"type": "none"},  # Otherwise the engine would keep all output on the host's disk.
    }


def _receive_frame(connection: socket.socket) -> bytes:
    """The payload of the engine's next frame. The SDK's reader of these cannot time out."""
    (size,) = struct.unpack(">4xL", _receive_exactly(connection, 8))
    return _receive_exactly(connection, size)


def _receive_exactly(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (received := connection.recv(size - len(data))):
            raise ConnectionError("its container has gone")
        data += received
    return data
