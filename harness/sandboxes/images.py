"""Reaching the Docker engine, and getting images into it."""

import os
import re
import threading
from functools import cache
from typing import TYPE_CHECKING

from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from gating.common.errors import UserError
from gating.workspace.sandbox import SandboxError
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.pull_limit import REFUSAL, Patience, PullLimitReached, is_on_docker_hub

if TYPE_CHECKING:
    from docker import DockerClient

_ENGINE_TIMEOUT = 300
_CONNECTIONS = 256
_BRIEF = Patience()
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|denied|unauthorized|invalid reference|does not exist", re.I)
_NO_SUCH_PLATFORM = re.compile(r"no matching manifest|does not match the specified platform", re.I)

_pulls: dict[str, threading.Lock] = {}


class UnfitImage(UserError):
    """The image does not exist, or lacks what its task needs. Trying again would not help."""


@cache
def docker_client() -> "DockerClient":
    """The process's one client, for the engine that the `docker` command would use. Raises UserError."""
    import docker

    address = _engine_address()
    if address.startswith("ssh://"):
        # The SDK would put every sandbox on one SSH connection, on which sshd allows only 10 sessions.
        raise UserError(
            "srma cannot use an ssh:// engine directly. Forward its socket with "
            "`ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST`, and set DOCKER_HOST=unix:///tmp/docker.sock."
        )
    try:
        return docker.from_env(timeout=_ENGINE_TIMEOUT, max_pool_size=_CONNECTIONS)
    except (docker.errors.DockerException, OSError) as error:
        if "Permission denied" in str(error):
            raise UserError(
                f"Docker refused this user at {address}. Join the docker group, or use rootless Docker."
            ) from error
        raise UserError(
            f"Docker is not answering at {address} ({explain(error)}). Install and start it, or choose another engine "
            "with DOCKER_HOST or `docker context use`. Rootless Docker's context is called rootless."
        ) from error


def _engine_address() -> str:
    from docker.context import ContextAPI
    from docker.errors import DockerException

    if host := os.environ.get("DOCKER_HOST"):
        return host
    name = os.environ.get("DOCKER_CONTEXT") or None
    try:
        context = ContextAPI.get_context(name)
    except (DockerException, OSError) as error:
        raise UserError(f"Docker's context cannot be read: {explain(error)} See `docker context ls`.") from error
    if context is None:  # The SDK would silently use the default engine instead.
        raise UserError(f"Docker's context {name or 'in config.json'} does not exist. See `docker context ls`.")
    return str(context.Host).replace("http+unix://", "unix://")


def ensure_image(name: str, options: SandboxOptions, patience: Patience = _BRIEF) -> bool:
    """Pull `name` unless the engine has it, and return whether this call did. Callers at the same time share one pull.

    Raises UnfitImage if there is no such image, PullLimitReached if a pull limit outlasts `patience`, and SandboxError
    if the registry or the engine keeps failing.
    """
    from docker.errors import DockerException
    from docker.utils import parse_repository_tag
    from urllib3.exceptions import HTTPError

    source = mirrored(name, options.registry)
    with _pulls.setdefault(name, threading.Lock()):
        try:
            if id_of(name):
                return False
            if not _pull_unless_limited(source):
                _wait_and_pull(source, patience)
            if source != name:  # The official evaluator looks for the plain name.
                docker_client().api.tag(source, *parse_repository_tag(name))
                docker_client().api.remove_image(source)
        except (DockerException, HTTPError, OSError) as error:
            reason = explain(error)
            if _NO_SUCH_IMAGE.search(reason):
                raise UnfitImage(f"There is no image {source} ({reason}). Check its name, or `docker login`.") from None
            raise SandboxError(f"{source} could not be pulled ({reason}). Try again, or set --registry.") from error
        return True


def mirrored(name: str, registry: str | None) -> str:
    """Where to pull `name` from. A name that gives a registry other than Docker Hub is left alone."""
    from docker.auth import split_repo_name

    if not registry or not is_on_docker_hub(name):
        return name
    _, path = split_repo_name(name)
    return f"{registry.rstrip('/')}/{path if '/' in path else f'library/{path}'}"


def explain(error: BaseException) -> str:
    """The engine's own words for a fault, on one line."""
    return " ".join(str(getattr(error, "explanation", None) or error).split())


def id_of(image: str) -> str | None:
    """The id of the local image with this name, or None if the engine has none."""
    from docker.errors import APIError

    try:
        return str(docker_client().images.get(image).id)
    except APIError as error:
        if error.is_client_error():
            return None
        raise


def _wait_and_pull(name: str, patience: Patience) -> None:
    if not any(_pull_unless_limited(name) for _ in patience.pauses(name)):
        raise PullLimitReached(f"The registry's pull limit still holds back {name}. Use `docker login` or --registry.")


def _pull_unless_limited(name: str) -> bool:
    from docker.errors import DockerException

    try:
        _pull(name)
    except DockerException as error:
        if REFUSAL.search(explain(error)):
            return False
        raise
    return True


def _is_transient(error: BaseException) -> bool:
    reason = explain(error)
    return isinstance(error, Exception) and not _NO_SUCH_IMAGE.search(reason) and not REFUSAL.search(reason)


@retry(
    retry=retry_if_exception(_is_transient), stop=stop_after_attempt(4), wait=wait_random_exponential(2), reraise=True
)
def _pull(name: str) -> None:
    """Take the engine's own platform if there is one. Most benchmark images exist only for amd64."""
    from docker.errors import DockerException

    try:
        _pull_for(name, platform=None)
    except DockerException as error:
        if not _NO_SUCH_PLATFORM.search(explain(error)):
            raise
        _pull_for(name, platform="linux/amd64")


def _pull_for(name: str, platform: str | None) -> None:
    """Pull through the HTTP API. The SDK's `pull` hangs on a stalled registry, and ignores errors in the stream."""
    from docker.auth import get_config_header, resolve_repository_name
    from docker.errors import DockerException, create_api_error_from_http_exception
    from docker.utils import parse_repository_tag
    from docker.utils.json_stream import json_stream
    from requests import HTTPError

    api = docker_client().api
    repository, tag = parse_repository_tag(name)
    api.reload_config()  # The user may have logged in since the run began.
    login = get_config_header(api, resolve_repository_name(repository)[0])
    with api.post(
        f"{api.base_url}/v{api.api_version}/images/create",
        params={"fromImage": repository, "tag": tag or "latest", "platform": platform},
        headers={"X-Registry-Auth": login} if login else {},
        stream=True,
        timeout=_ENGINE_TIMEOUT,
    ) as response:
        try:
            response.raise_for_status()
        except HTTPError as error:
            create_api_error_from_http_exception(error)
        for event in json_stream(response.iter_content(chunk_size=None)):
            if isinstance(event, dict) and "error" in event:
                raise DockerException(event["error"])
