"""Time the first environment of a Python project against a `docker build` that installs the same packages with pip.

    python -m benchmarks.first_environment [--base-image IMAGE] [--network NAME] SOURCE_RELEASE.tar.gz...

srma's side is the real `srma solve`, from the start of its process. Its model is a loopback server that refuses the
first call. The Dockerfile has the same base image, one COPY and one RUN. That runs a single `pip install` of exactly
the versions that srma installed, with no virtual environment. Neither side has a cache, and both images are removed
afterwards. srma goes first, so run the command twice if your index is a mirror that fills on demand.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from benchmarks.environments import check_in, unpack
from benchmarks.support.model_server import ModelServer, fail
from benchmarks.support.repos import write_files
from harness.environment.index_settings import IndexSettings
from harness.environment.infer_recipes import infer_recipes
from harness.environment.project import Project
from harness.environment.python_install import VENV
from harness.environment.recipe import Recipe, read_recipe
from harness.options.environment import EnvironmentOptions
from harness.sandboxes.images import docker_client, ensure_image
from harness.settings import Settings

_MARKS = {"Saving the image": "installed", "Trying the tests": "saved", "Environment built": "tried"}


def time_docker_build(tree: Path, recipe: Recipe, requirements: str, network: str) -> float:
    """The index settings are in the script, because each ARG would cost the build one more commit."""
    index = IndexSettings.of(EnvironmentOptions())
    variables = index.variables | ({"PIP_CERT": "/testbed/.build/ca.pem"} if index.certificates else {})
    script = [
        ". ~/.bashrc; set -e; cd /testbed",
        recipe.exports,
        *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        *(command for command in recipe.install if command.startswith("apt-get")),
        "pip install --no-cache-dir --disable-pip-version-check -r .build/requirements.txt",
    ]
    dockerfile = f"FROM {recipe.base_image}\nCOPY . /testbed\nRUN bash /testbed/.build/install.sh\n"
    files = {"install.sh": "\n".join(script), "requirements.txt": requirements, "ca.pem": index.certificates.decode()}
    write_files(tree / ".build", files)
    write_files(tree, {"Dockerfile": dockerfile, ".dockerignore": ""})
    tag, started = f"srma-test/pip:{uuid4().hex}", time.monotonic()
    docker_client().images.build(path=str(tree), tag=tag, nocache=True, forcerm=True, network_mode=network)
    seconds = time.monotonic() - started
    docker_client().api.remove_image(tag)
    return seconds


def time_solve(checkout: Path, base_image: str, network: str, data: Path) -> dict[str, float]:
    """The seconds until the first model `call`, and until the last build was `installed`, `saved` and `tried`."""
    marks: dict[str, float] = {}

    def refuse(request: object) -> object:
        marks.setdefault("call", time.monotonic() - started)
        return fail(401)

    with ModelServer(refuse) as server:
        command = [sys.executable, "-m", "harness", "solve", "--repo", str(checkout), "--issue", "A sum is wrong."]
        command += ["--model", "openai/none", "--api-base", server.url, "--setup-steps", "0"]
        command += ["--base-image", base_image, "--setup-network", network]
        variables = os.environ | {"XDG_DATA_HOME": str(data), "XDG_STATE_HOME": str(data)}
        started = time.monotonic()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=variables
        ) as run:
            for line in run.stderr:
                print(f"{time.monotonic() - started:6.1f} {line.rstrip():.150}", file=sys.stderr)
                if mark := _MARKS.get(line.strip().split(":")[0]):
                    marks[mark] = time.monotonic() - started
    return marks


def measure(release: Path, base_image: str | None, network: str, scratch: Path) -> str:
    tree = unpack(release, scratch / "release")
    checkout = check_in(tree, scratch / "checkout")
    ensure_image(base_image := base_image or infer_recipes(Project(tree))[0].base_image, Settings().sandboxes)
    ours = time_solve(checkout, base_image, network, scratch / "data")
    images = [f"srma-environment:{record.name}" for record in scratch.glob("data/srma/environments/last-used/*")]
    try:
        if "tried" not in ours:
            return f"| {tree.name} | srma built no working environment |"
        frozen = docker_client().containers.run(images[0], [f"{VENV}/bin/pip", "freeze"], remove=True).decode()
    finally:
        for image in images:
            docker_client().api.remove_image(image)
    recipe = read_recipe(next(scratch.glob("data/srma/environments/*/recipe.toml")), Recipe(base_image))
    pip = time_docker_build(tree, recipe, frozen, network)
    packages = sum(not line.startswith("#") for line in frozen.splitlines())
    saved = f"{ours['saved']:.1f} s, {pip / ours['saved']:.1f}x | {ours['saved'] - ours['installed']:.1f} s"
    return f"| {tree.name} | {packages} | {pip:.1f} s | {saved} | {ours['tried']:.1f} s | {ours['call']:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", nargs="+", type=Path)
    parser.add_argument("--base-image")
    parser.add_argument("--network", default="bridge")
    arguments = parser.parse_args()
    print("| Project | Packages | docker build | Image saved | Of that, saving | Tests tried | First model call |")
    print("|" + " --- |" * 7)
    for release in arguments.releases:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(release, arguments.base_image, arguments.network, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
