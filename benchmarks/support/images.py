"""The small image that container tests run on, built once for each machine."""

import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from harness.sandboxes.images import docker_client

FILES = {
    ".gitignore": "__pycache__/\n*.so\n",
    "calc/__init__.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n",
    "tests/test_calc.py": "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
}
"""The repository at /testbed. Its `add` is wrong."""

_PACKAGES = ["git", "patch", "procps", "python3", "python-is-python3", "python3-pytest"]
BASE = "srma-test/base:" + hashlib.sha256(repr(_PACKAGES).encode()).hexdigest()[:12]
_FROM_REGISTRY = f"""FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends {" ".join(_PACKAGES)} && rm -rf /var/lib/apt/lists
"""
_WITH_REPOSITORY = f"""FROM {BASE}
COPY testbed /testbed
RUN cd /testbed && git init -q -b main && git add -A \\
 && git -c user.name=T -c user.email=t@example.invalid commit -qm Start
"""


def small_image() -> str:
    """Debian with git, `python` and pytest, and FILES committed at /testbed."""
    tag = "srma-test/small:" + hashlib.sha256(repr((_WITH_REPOSITORY, FILES)).encode()).hexdigest()[:12]
    with FileLock(Path(tempfile.gettempdir(), "srma-test-image.lock")):
        if not docker_client().images.list(BASE):
            _build_base()
        if not docker_client().images.list(tag):
            _build(tag, _WITH_REPOSITORY, {f"testbed/{path}": text for path, text in FILES.items()})
    return tag


@contextmanager
def derived_image(base: str, instructions: str) -> Iterator[str]:
    """An image that adds Dockerfile `instructions` to `base`, for as long as the block lasts."""
    tag = f"srma-test/derived:{uuid4().hex}"
    before, *runs = re.split(r"^RUN ", instructions.replace("\\\n", "").strip(), flags=re.MULTILINE)
    if before:
        _build(tag, f"FROM {base}\n{instructions}\n", {})
    else:
        for run in runs:
            base = _with_layer(base, *run.splitlines())
        docker_client().api.tag(base, *tag.split(":"))
    try:
        yield tag
    finally:
        docker_client().images.remove(tag, force=True)


def _with_layer(base: str, script: str, *settings: str) -> str:
    """One commit for a script and the settings after it. `docker build` would take a commit's seconds for each."""
    container = docker_client().containers.run(base, ["sh", "-c", script], detach=True, network_mode="none")
    try:
        if container.wait()["StatusCode"]:
            raise RuntimeError(f"`{script}` failed: {container.logs().decode()}")
        return container.commit(changes="\n".join(['CMD ["bash"]', *settings])).id
    finally:
        container.remove(force=True)


def _build_base() -> None:
    from docker.errors import DockerException

    try:
        _build(BASE, _FROM_REGISTRY, {})
    except DockerException as error:
        if not shutil.which("mmdebstrap"):
            raise RuntimeError("No registry gave a base image. Install mmdebstrap to build one.") from error
        _bootstrap_base()


def _bootstrap_base() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "debian.tar")
        slim = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]
        include = f"--include={','.join(_PACKAGES)}"
        subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", *slim, include, "bookworm", archive], check=True)
        docker_client().api.import_image_from_file(str(archive), *BASE.split(":"))


def _build(tag: str, dockerfile: str, files: Mapping[str, str]) -> None:
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as tar:
        for path, text in {"Dockerfile": dockerfile, **files}.items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    context.seek(0)
    network = "default" if dockerfile == _FROM_REGISTRY else "none"
    docker_client().images.build(fileobj=context, custom_context=True, tag=tag, forcerm=True, network_mode=network)
