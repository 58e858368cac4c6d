"""The default sandbox: a container with no network, no mounts from the host and nothing of the host's environment."""

import secrets
import shlex
import socket
import struct
import tarfile
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, cast

from evaluation.datasets.checkout import Checkout
from evaluation.digest import digest
from gating.workspace.sandbox import Completed, SandboxError
from gating.workspace.shared_preparation import Once
from harness.options.sandbox import SandboxOptions
from harness.sandboxes import repository
from harness.sandboxes.channel import SERVER_COMMAND, UNATTENDED, Channel
from harness.sandboxes.cleanup import labels_for, remove_container
from harness.sandboxes.images import UnfitImage, docker_client, ensure_image, explain

ROOT = "/testbed"
_SRMA_DIR = "/run/srma"
_AS_IT_IS = Checkout()

# What package managers and test suites use as root. Raw sockets, device nodes, chroot and the rest are dropped.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"]

# Prints a script that recreates what ~/.bashrc sets up. The shell is interactive because many such files return early
# otherwise, and no login shell because /etc/profile would overwrite the image's PATH.
_ACTIVATE = r"""
IMAGE_PATH=$PATH bash -ic '
    IFS=: read -ra entries <<<"$IMAGE_PATH"
    for entry in "${entries[@]}"; do [[ :$PATH: == *":$entry:"* ]] || PATH+=:$entry; done
    [[ ${LC_ALL:-${LANG-}} == *[Uu][Tt][Ff]* ]] || { unset LC_ALL; export LANG=C.UTF-8; }
    for init in "$SRMA_ROOT"/*/__init__.py; do # If a copy of the project is installed, the tree must come first.
        program="import importlib.util as u, sys; sys.exit(\"-packages\" not in u.find_spec(sys.argv[1]).origin)"
        if [[ -f $init ]] && (cd / && python -c "$program" "$(basename "${init%/*}")"); then
            export PYTHONPATH=$SRMA_ROOT${PYTHONPATH:+:$PYTHONPATH}
            break
        fi
    done
    unset IMAGE_PATH HOSTNAME OLDPWD PWD SHLVL PS1
    {
        export -p
        for name in $(compgen -A function conda) $(compgen -A function __conda); do
            declare -f "$name"
            echo "export -f $name"
        done
    } >"$SRMA_DIR/activation"
' >/dev/null 2>&1
cat "$SRMA_DIR/activation" 2>/dev/null
type git >/dev/null 2>&1
"""

# The repository may belong to another user in the image.
_TRUST_THE_REPOSITORY = "git config --global --add safe.directory '*'"

# Some facts take a second to find and hold for every container of an image, so only the first one looks.
_activations = Once[str](most=256)
_roots = Once[str](most=256)
_is_pruned = Once[bool](most=256)
_files_in_place = Once[frozenset[str]](most=4)


class DockerSandbox:
    """Runs commands as root in a new container of `image`, which is pulled if need be.

    Without `repo`, the repository is the image's own, at `checkout` and less any later history. With it, that folder
    replaces the tracked files in /testbed, and what the image built stays. `env` is set for commands only, so it is no
    part of an image committed from `container_id`. `network` names a Docker network, such as `bridge`.
    Raises UserError if there is no Docker or the image is unfit, and SandboxError if the container does not start.
    """

    def __init__(
        self,
        image: str,
        options: SandboxOptions,
        *,
        repo: Path | None = None,
        checkout: Checkout = _AS_IT_IS,
        network: str = "none",
        env: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        ensure_image(image, options)
        self._api = docker_client().api
        self._image = image
        self._name = f"srma-{secrets.token_hex(8)}"
        self._channel: Channel | None = None
        try:
            channel = self._start(options, network)
            channel.source(_activations.get(self._image_id, self._find_activation))
            channel.export({**UNATTENDED, **env})
            self.run(_TRUST_THE_REPOSITORY)
            if repo:
                self._copy_in(channel, repo)
            else:
                self._check_out(channel, checkout)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise _failure_to_start(image, explain(error)) from error
            raise

    def run(self, command: str, *, timeout: float = 120, stdin: bytes = b"", limit: int = 1 << 20) -> Completed:
        assert self._channel
        return self._channel.run(command, timeout, stdin, limit)

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        remove_container(self._name)

    def _start(self, options: SandboxOptions, network: str) -> Channel:
        details = docker_client().images.get(self._image).attrs
        self._image_id: str = details["Id"]
        self._workdir: str = (details.get("Config") or {}).get("WorkingDir") or "/"
        self.container_id: str = self._api.create_container(
            self._image_id,
            name=self._name,
            labels=labels_for(self._name),
            entrypoint=list(SERVER_COMMAND),
            user="0:0",
            working_dir=ROOT,
            stdin_open=True,  # Without `detach`, stdin also closes when srma exits or is killed.
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # Proxy addresses in ~/.docker/config.json can hold passwords.
            host_config=self._api.create_host_config(**_confinement(options, network)),
        )["Id"]
        # Attaching first means that no output can arrive with the HTTP headers, where the SDK would lose it.
        attached = self._api.attach_socket(self.container_id, params={"stdin": 1, "stdout": 1, "stream": 1})
        connection = cast(socket.socket, getattr(attached, "_sock", attached))
        self._attached = attached  # Its response closes the connection when it is collected.
        self._channel = Channel(connection, partial(_receive_frame, connection))
        self._channel.export({"SRMA_DIR": _SRMA_DIR, "SRMA_ROOT": ROOT})
        self._api.start(self.container_id)
        return self._channel

    def _find_activation(self) -> str:
        done = self.run(_ACTIVATE)
        if done.timed_out:
            raise SandboxError(f"The ~/.bashrc of {self._image} did not finish.")
        if done.status:
            raise UnfitImage(f"The image {self._image} has no git. Use one with bash, coreutils and git.")
        # The server evaluates this at its top level, where `declare` makes globals.
        return done.text

    def _check_out(self, channel: Channel, checkout: Checkout) -> None:
        root = _roots.get((self._image_id, checkout), lambda: self._find_root(checkout))
        channel.export({"SRMA_ROOT": root})
        if repository.check_out(self, checkout, self._image):
            repository.prune_later_commits(self)
            return  # Each sandbox wrote its files at another time, so they share no SRMA_ORIGIN.
        channel.export({"SRMA_ORIGIN": digest([self._image_id, root])[:32]})
        if not _is_pruned.get((self._image_id, root), lambda: repository.has_no_later_commits(self)):
            repository.prune_later_commits(self)

    def _find_root(self, checkout: Checkout) -> str:
        done = self.run(f"cd {shlex.quote(self._workdir)} 2>/dev/null\n{checkout.find_script}")
        if done.timed_out:
            raise SandboxError(f"The search for the repository in {self._image} did not finish.")
        if done.status and checkout.commit:
            raise repository.missing_commit(checkout, self._image)
        if done.status:
            raise UnfitImage(
                f"The image {self._image} has nothing in {ROOT}, and no one repository elsewhere. "
                "Make the repository its WORKDIR."
            )
        return done.text.splitlines()[-1]

    def _copy_in(self, channel: Channel, repo: Path) -> None:
        """Copy `repo` into the container, skipping the files that the image already has."""
        origin = _origin(self._image_id, repo)
        channel.export({"SRMA_ORIGIN": origin})
        paths = list(repository.files_in(repo))
        in_place = _files_in_place.get(origin, lambda: repository.already_there(self, repo, paths))
        repository.remove_tracked_files(self, keep=in_place)
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for path in sorted(set(paths) - in_place):
                    tar.add(repo / path, path, filter=_owned_by_root)
            archive.seek(0)
            self._api.put_archive(self.container_id, ROOT, archive)
        repository.commit_files(self, paths)


def _origin(image_id: str, repo: Path) -> str:
    """A digest of the image and the files. Any edit moves a file's change time, so the contents need not be read."""
    statuses = [(path, (repo / path).lstat()) for path in repository.files_in(repo)]
    listing = [(path, status.st_ino, status.st_size, status.st_ctime_ns) for path, status in statuses]
    return digest([image_id, str(repo), listing])[:32]


def _confinement(options: SandboxOptions, network: str) -> dict[str, Any]:
    memory = int(options.memory * 2**30) or None
    return {
        "auto_remove": True,
        "init": False,  # As process 1, the server cannot be killed from inside.
        "network_mode": network,
        "cap_drop": ["ALL"],
        "cap_add": _CAPABILITIES,
        "security_opt": ["no-new-privileges"],
        "mem_limit": memory,
        "memswap_limit": memory,
        "pids_limit": options.pids or None,
        "tmpfs": {_SRMA_DIR: "exec"},
        "log_config": {"type": "none"},  # Otherwise the engine would keep all output on the host's disk.
    }


def _failure_to_start(image: str, reason: str) -> Exception:
    if "executable file not found" in reason:
        return UnfitImage(f"The image {image} has no bash. Use one with bash, coreutils and git.")
    return SandboxError(f"A container of {image} could not start: {reason}")


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="root", gname="root", deep=False)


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
