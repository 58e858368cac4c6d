"""Real builds on the small image. The models are scripted, and the only package index is on loopback."""

import os
from contextlib import closing
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest
from tomli_w import dumps

from agents.budget import Budget
from agents.event_log import EventLog
from agents.task import Task
from benchmarks.support.images import derived_image
from benchmarks.support.loopback import Handler, LoopbackServer
from benchmarks.support.model_server import ModelServer, bash, call, in_turn
from benchmarks.support.players import players, write
from benchmarks.support.repos import write_files
from gating.common.errors import UserError
from gating.workspace.workspace import Workspace
from harness.environment.old_images import remove_unused_images
from harness.environment.prepare import prepare_environment
from harness.run_episode import run_task
from harness.sandboxes.images import docker_client, id_of
from harness.sandboxes.local import LocalSandbox
from harness.settings import Settings
from tests.support.package_index import PackageIndex, package

pytestmark = pytest.mark.slow

PASSWORD = "marker-password"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nmarkercertificate\n-----END CERTIFICATE-----\n"

PYTHON = {
    "src/calc/__init__.py": "from calc._version import VERSION\n",
    "src/calc/old.py": "",
    "tests/test_calc.py": "import calc\n\n\ndef test_version():\n    assert calc.VERSION == 7\n",
}
SHELL = {
    "add.sh": "echo $(($1 - $2))\n",
    "tests/test_zero.sh": "[[ $(bash add.sh 2 0) == 2 ]]\n",
    "run-tests": 'for test in tests/test_*.sh; do bash "$test" || exit; echo "ok $test"; done\n',
}
FETCH = """python -c "
import os, urllib.request
print(urllib.request.urlopen('http://' + os.environ['PIP_INDEX_URL'].split('@')[1]).read().decode())
" > src/calc/_version.py"""


class Index(Handler):
    def do_GET(self):
        self.server.visits += 1
        self.reply(200, b"VERSION = 7")


@pytest.fixture
def index():
    with LoopbackServer(Index, visits=0) as server:
        server.url = f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/simple"
        yield server


@pytest.fixture
def tree(tmp_path, built_images):
    """A tree unlike any other, whose images are removed afterwards."""
    return write_files(tmp_path / "tree", {"unique.lock": uuid4().hex})


def prepare(tree, events=None, package="", **options):
    settings = Settings.of(**options)
    return prepare_environment(
        tree, settings, EventLog([] if events is None else [events.append]), Budget(settings.limits), package=package
    )


def test_a_build_has_the_users_access_keeps_none_of_it_and_is_reused(image, tree, index, tmp_path, built_images):
    install = [FETCH, 'grep -q markercertificate "$SSL_CERT_FILE"']
    write_files(tree, PYTHON | {".srma.toml": dumps({"install": install})})
    ca_file = write_files(tmp_path, {"ca.pem": CERTIFICATE}) / "ca.pem"
    options = {"base_image": image, "index_url": index.url, "ca_file": ca_file, "setup_network": "host"}
    first = prepare(tree, **options)
    assert first.can_test, first.note

    (tree / "src/calc/old.py").rename(tree / "src/calc/new.py")
    second = prepare(tree, **options)
    assert (second.can_test, index.visits) == (True, 1)
    assert "reused" in second.note

    with closing(second.open_sandbox()) as sandbox:
        Workspace(sandbox).reset()
        assert sandbox.run("ls src/calc/*.py | xargs -n1 basename | LC_ALL=C sort").text.split() == [
            "__init__.py",
            "_version.py",
            "new.py",
        ]
        assert sandbox.run("ls /sys/class/net").text.split() == ["lo"]
        assert "marker" not in sandbox.run("env; grep -rs marker[-c] /root /run /tmp /etc/ssl /etc/apt").text
    (built,) = built_images()
    assert PASSWORD not in str([docker_client().api.inspect_image(built), docker_client().api.history(built)])

    os.utime(next(tmp_path.rglob("last-used/*")), (0, 0))
    assert remove_unused_images(days=10_000) == [built]
    assert id_of(built) is None


def test_a_package_gets_members_from_the_tree_and_locked_versions_from_the_images_own_index(image, tree):
    lock = """version = 1
requires-python = ">=3.11"
[[package]]
name = "six"
version = "1"
source = { registry = "https://example.invalid/simple" }
[[package]]
name = "core"
version = "1"
source = { editable = "." }
dependencies = [{ name = "six" }]
"""
    test = "import os, core, six\n\n\ndef test_it():\n    assert (six.VERSION, os.getuid()) == (1, 1000)\n"
    files = package("core", "six") | package("app", "core", folder="apps/app") | {"uv.lock": lock, "core.py": ""}
    write_files(tree, files | {"apps/app/tests/test_app.py": test, "tests/test_core.py": "import not_installed"})
    with PackageIndex("six", "core") as index:
        own = f"RUN useradd -m app && mkdir ~app/.pip && echo 'index-url = {index.url}' >~app/.pip/pip.conf\nUSER app"
        with derived_image(image, own) as base:
            environment = prepare(tree, package="apps/app", base_image=base, setup_network="host")
            with closing(environment.open_sandbox()) as sandbox:
                assert sandbox.run("cd /; python -c 'import core; print(core.__file__)'; type uv").text.startswith(
                    "/testbed/core.py\nbash: line 1: type: uv: not found"
                )
    assert "1 of 1 sampled tests pass. " in environment.note
    assert {"core", "app"}.isdisjoint(index.asked)


def test_an_edited_recipe_is_built_as_written_and_may_not_store_credentials(image, tree, index):
    write_files(tree, PYTHON | {".srma.toml": 'install = ["echo $PIP_INDEX_URL; false"]'})
    failed = prepare(tree, base_image=image, index_url=index.url)
    assert not failed.can_test
    assert "****@127.0.0.1" in failed.note

    saved, edit = Path(failed.note.rpartition(" edit ")[2]), 'install = ["echo $PIP_INDEX_URL > ~/pip.conf"]'
    saved.write_text(edit)
    refused = prepare(tree, base_image=image, index_url=index.url)
    assert not refused.can_test
    assert "credentials in /root/pip.conf" in refused.note
    assert saved.read_text() == edit


def test_a_repository_cannot_choose_an_image_of_the_users(image, tree):
    write_files(tree, PYTHON | {".srma.toml": dumps({"base_image": image})})
    with pytest.raises(UserError, match=f"give --base-image {image}"):
        prepare(tree)


def test_an_index_that_refuses_us_stops_the_solve(image, tree):
    said = "ERROR: Could not find a version that satisfies the requirement pytest (from versions: none)"
    write_files(tree, PYTHON | {".srma.toml": dumps({"install": [f"echo '{said}'; false"]})})
    with pytest.raises(UserError, match="Check --index-url"):
        prepare(tree, base_image=image)


def test_an_index_that_lacks_even_pip_stops_a_build_with_uv(image, tree):
    with PackageIndex() as index, pytest.raises(UserError, match="Check --index-url"):
        index.names.clear()
        prepare(write_files(tree, PYTHON), base_image=image, index_url=index.url, setup_network="host")


def test_an_unknown_network_is_refused(image, tree):
    with pytest.raises(UserError, match="no network called"):
        prepare(write_files(tree, PYTHON), base_image=image, setup_network=uuid4().hex)


def test_a_given_image_tests_the_tree_and_not_its_own_repository(image, tree):
    write_files(tree, PYTHON | {"src/calc/_version.py": "VERSION = 7\n"})
    environment = prepare(tree, image=image)
    assert environment.can_test, environment.note


def test_the_setup_agent_handles_another_language_and_its_own_command_verifies_a_fix(image, tree, index):
    write_files(tree, SHELL)
    events = []
    agent = in_turn(
        bash("env; touch /by-hand"),
        call("submit_recipe", install=["cat /by-hand $TZ"], test_command="bash run-tests", env=["TZ=UTC"]),
        call("submit_recipe", install=[], test_command="bash run-tests"),
    )
    options = {"base_image": image, "index_url": index.url, "model": "openai/scripted", "retry_time": 0, "workers": 1}
    with ModelServer(agent) as server:
        environment = prepare(tree, events, api_base=server.url, **options)
        write_files(tree, {"unique.lock": uuid4().hex})  # The agent's recipe outlives a change of dependencies.
        assert prepare(tree, api_base=server.url, **options).test_command == "bash run-tests"
    assert environment.can_test, environment.note
    assert len(server.requests) == 3
    assert "/by-hand: No such file" in str(server.requests[-1])
    assert "UTC: No such file" in str(server.requests[-1])
    assert id_of(environment.image) == id_of(image)  # A recipe that changes nothing adds no layer.
    assert "PIP_INDEX_URL=http://****@" in str(server.requests[-1])
    assert PASSWORD not in str([server.requests, events])

    plan = {"kind": "rivals", "subtasks": [{"goal": "Add", "files": ["add.sh"]}]}
    scripts = {
        "Orchestrator": [call("plan", plans=[plan], findings="It is in add.sh.")],
        "Check writer": [write("tests/test_sum.sh", "[[ $(bash add.sh 2 3) == 5 ]]\n"), call("submit_checks")],
        "Worker": [write("add.sh", "echo $(($1 + $2))\n"), call("submit", reflection="It subtracted.")],
    }
    with ModelServer(players(scripts)) as server:
        settings = Settings.of(api_base=server.url, **options)
        task = Task("add.sh 2 3 prints -1, not 5.", environment.test_command, keep_tests=True)
        result = run_task(task, partial(LocalSandbox, tree), settings, EventLog(), Budget(settings.limits))
    assert result.status == "verified", result
    assert set(result.patch.paths) == {"add.sh", "tests/test_sum.sh"}
