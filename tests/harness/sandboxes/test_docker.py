import json
import os
import subprocess
import sys
from contextlib import closing, suppress
from uuid import uuid4

import pytest

from benchmarks.support.images import BASE, FILES, derived_image
from benchmarks.support.repos import write_files
from evaluation.datasets.checkout import Checkout
from gating.common.errors import UserError
from gating.workspace.sandbox import SandboxError
from gating.workspace.workspace import Workspace
from harness.environment import tree_image
from harness.environment.project import Project
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.cleanup import labels_for, remove_container, remove_orphans
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.image_layout import find_folder_for
from harness.sandboxes.images import docker_client

pytestmark = pytest.mark.slow

OPTIONS = SandboxOptions(memory=1, pids=200)

# Like an official image, but with every habit that has broken a harness.
AWKWARD = r"""
RUN cd /testbed && git config user.name T && git config user.email t@example.invalid && git tag -am old v1 \
 && echo FUTURE > fix && git add fix && git commit -qm FUTURE && git tag -am FUTURE v2 \
 && git branch later && git gc -q \
 && echo FUTURE2 > fix && git stash -q && echo FUTURE3 | git hash-object -w --stdin && git reset -q --hard v1 \
 && echo '# dirty' >> calc/__init__.py && touch calc/built.so && useradd -m app \
 && printf '%s\n' '[ -z "$PS1" ] && return' 'echo Welcome' 'export PATH=/opt/env/bin:/usr/bin:/bin' > ~app/.bashrc
ENV PATH=/opt/tool/bin:/usr/bin:/bin
USER app
WORKDIR /
ENTRYPOINT ["false"]
CMD ["never"]
"""


@pytest.fixture(scope="module")
def awkward_image(image):
    with derived_image(image, AWKWARD) as name:
        yield name


@pytest.fixture(scope="module")
def sandbox(awkward_image):
    with closing(DockerSandbox(awkward_image, OPTIONS, env={"GIVEN": "a 'b' $c"})) as sandbox:
        yield sandbox


def exists(container_id):
    return bool(docker_client().api.containers(all=True, filters={"id": container_id}))


def test_an_interactive_bashrc_is_applied_and_the_images_path_survives_it(sandbox):
    assert (
        sandbox.run('echo "$PATH $PWD $GIVEN"').text == "/opt/env/bin:/usr/bin:/bin:/opt/tool/bin /testbed a 'b' $c\n"
    )


def test_commands_run_as_the_images_user_who_can_change_the_repository(sandbox):
    assert sandbox.run("whoami; echo ~; find * ! -writable").text == "app\n/home/app\n"
    assert "NoNewPrivs:\t1" in sandbox.run("cat /proc/self/status").text


def test_a_given_folder_goes_where_the_image_has_the_project_and_not_into_a_home(image, tmp_path):
    moved = "RUN mv /testbed /app && cd /app && rm -rf .git && touch deleted.py built.so\nUSER 1234\nWORKDIR /app/tests"
    write_files(tmp_path, FILES | {"a/b.py": ""})
    with derived_image(image, moved) as name, closing(DockerSandbox(name, OPTIONS, repo=tmp_path)) as sandbox:
        assert sandbox.run("pwd; id -u; find * ! -writable").text == "/app\n1234\n"
        assert sandbox.run("ls").text.split() == ["a", "built.so", "calc", "tests"]
        workspace = Workspace(sandbox)
        sandbox.run("echo new > a/b.py")
        assert workspace.diff().paths == ("a/b.py",)

        sandbox.run("mkdir -p /tmp/empty/node_modules /tmp/go/src; touch /tmp/go/.gitignore")
        folders = [find_folder_for(sandbox, workdir, list(FILES)) for workdir in ("/tmp/empty", "/tmp/go", "/home")]
        assert folders == ["/tmp/empty", "/testbed", "/testbed"]


def test_the_past_is_readable_and_the_future_is_not(sandbox):
    assert sandbox.run("git describe; git status --short; git fsck 2>&1").text == "v1\n M calc/__init__.py\n"
    everything = "git cat-file --batch-all-objects --batch; git for-each-ref; git reflog; grep -rh FUTURE .git"
    assert "FUTURE" not in sandbox.run(everything).text
    assert sandbox.run("git tag; git branch --list later").text == "v1\n"


def test_a_set_up_commit_on_top_of_the_tasks_commit_stays_and_any_other_is_undone(image):
    commit = "git -c user.name=T -c user.email=t@example.invalid commit -qam"
    history = (
        f"RUN cd /testbed && git tag early && echo FUTURE >> .gitignore && {commit} FUTURE && git tag late"
        f" && echo pinned >> .gitignore && {commit} SWE-bench"
    )
    look = "tail -1 .gitignore; git cat-file --batch-all-objects --batch | grep -ac FUTURE"
    with derived_image(image, history) as shared:
        with closing(DockerSandbox(shared, OPTIONS, checkout=Checkout(commit="late"))) as sandbox:
            assert sandbox.run(look).text.startswith("pinned\n")
        with closing(DockerSandbox(shared, OPTIONS, checkout=Checkout(commit="early"))) as sandbox:
            assert sandbox.run(look).text == "*.so\n0\n"
            assert Workspace(sandbox).diff().paths == ()


def test_a_container_has_limits_and_no_network_mounts_or_privileges(sandbox):
    details = docker_client().api.inspect_container(sandbox.container_id)
    host = details["HostConfig"]
    assert (host["Memory"], host["PidsLimit"], details["Mounts"]) == (1 << 30, 200, [])
    assert host["NetworkMode"] == "none"
    assert "CapEff:\t0000000000000000\nCapBnd:\t00000000000004fb" in sandbox.run("cat /proc/self/status").text
    assert "GIVEN" not in json.dumps(details["Config"])


@pytest.mark.parametrize("command", ["kill -9 -1", "pkill -9 bash", "pkill -f bash", "pkill cat", "rm -rf /tmp/*"])
def test_an_agents_tidying_up_does_not_break_the_channel(sandbox, command):
    sandbox.run("sleep 600 &")
    assert not sandbox.run(command).timed_out
    assert sandbox.run("echo next").text == "next\n"


def test_a_given_folder_replaces_the_images_files_and_keeps_what_was_built(awkward_image, tmp_path):
    files = {".gitignore": "*.so\n", "calc/__init__.py": "new\n", "tracked.so": "1\n", "vendor/é x.py": ""}
    with closing(DockerSandbox(awkward_image, OPTIONS, repo=write_files(tmp_path, files))) as sandbox:
        workspace = Workspace(sandbox)
        assert set(workspace.files()) == set(files)
        workspace.reset()
        assert workspace.read("calc/__init__.py") == b"new\n"
        assert sandbox.run("git status -s; git rev-list --count --all; ls calc/*.so").text == "1\ncalc/built.so\n"
    assert not exists(sandbox.container_id)


def test_files_that_the_image_has_already_are_left_in_place_in_every_sandbox(image, tmp_path):
    write_files(tmp_path, FILES | {"calc/__init__.py": FILES["calc/__init__.py"].replace("-", "+")})
    (tmp_path / ".gitignore").chmod(0o755)
    look = "git status -s; git fsck 2>&1; [ -x .gitignore ] && grep -c + calc/__init__.py; find * -type f -mtime +9999"
    for _ in range(2):
        with closing(DockerSandbox(image, OPTIONS, repo=tmp_path)) as sandbox:
            assert sandbox.run(look).text == "1\ntests/test_calc.py\n"  # The image's files are dated 1970.
            assert set(Workspace(sandbox).files()) == set(FILES)


def test_sandboxes_of_one_image_share_a_snapshot_that_no_agent_can_reach(awkward_image):
    with (
        closing(DockerSandbox(awkward_image, OPTIONS)) as first,
        closing(DockerSandbox(awkward_image, OPTIONS)) as second,
    ):
        files = Workspace(first).files()
        first.run('echo mine > calc/__init__.py; rm -rf "${SRMA_DIR:?}"/git-*/objects')
        workspace = Workspace(second)
        before = workspace.read("calc/__init__.py")
        assert (workspace.files(), workspace.diff().paths) == (files, ())
        second.run("echo other > calc/__init__.py; rm -rf .git")
        assert "-# dirty\n+other\n" in workspace.diff().text
        workspace.reset()
        assert workspace.read("calc/__init__.py") == before


def test_a_folder_that_was_edited_gets_a_snapshot_of_its_own(image, tmp_path):
    for text in (b"one\n", b"two\n"):
        os.utime(write_files(tmp_path, {"a.py": text}) / "a.py", (0, 1e9))
        with closing(DockerSandbox(image, OPTIONS, repo=tmp_path)) as sandbox:
            workspace = Workspace(sandbox)
            sandbox.run("rm a.py")
            workspace.reset()
            assert workspace.read("a.py") == text


def test_a_container_that_dies_is_an_error_and_not_a_failed_command(image):
    with closing(DockerSandbox(image, OPTIONS)) as sandbox:
        assert "NoNewPrivs:\t1" in sandbox.run("cat /proc/self/status").text
        docker_client().api.kill(sandbox.container_id)
        with pytest.raises(SandboxError):
            sandbox.run("sleep 600", timeout=600)


@pytest.mark.parametrize(
    ("base", "instructions", "complaint"),
    [
        ("scratch", "COPY Dockerfile /", "no bash"),
        (BASE, "RUN rm /usr/bin/git", "no git"),
        (BASE, "LABEL empty=yes", "nothing in /testbed"),
    ],
)
def test_an_unfit_image_is_refused_in_one_line(image, base, instructions, complaint):
    with derived_image(base, instructions) as unfit, pytest.raises(UserError, match=complaint):
        DockerSandbox(unfit, OPTIONS)


OWNER = """
import sys
from harness.sandboxes.docker import DockerSandbox, SandboxOptions
sandbox = DockerSandbox(sys.argv[1], SandboxOptions())
print(sandbox.container_id, sandbox.run("echo ${http_proxy:-none}").text, end="", flush=True)
sandbox.run("sleep 600", timeout=600)
"""


def test_a_container_gets_no_proxy_settings_and_does_not_outlive_a_killed_owner(image, tmp_path):
    config = json.dumps({"proxies": {"default": {"httpProxy": "http://user:planted@proxy.invalid"}}})
    env = os.environ | {"DOCKER_CONFIG": str(write_files(tmp_path, {"config.json": config}))}
    with subprocess.Popen([sys.executable, "-c", OWNER, image], stdout=subprocess.PIPE, text=True, env=env) as owner:
        container_id, proxy = owner.stdout.readline().split()
        with pytest.raises(subprocess.TimeoutExpired):
            owner.wait(0.3)
        owner.kill()
    with suppress(OSError):  # It may have gone already.
        docker_client().api.wait(container_id, condition="removed", timeout=60)
    assert (proxy, exists(container_id)) == ("none", False)


def test_cleaning_removes_only_our_containers_whose_owner_is_dead(image):
    with subprocess.Popen(["true"]) as ended:
        dead = {"srma.pid": str(ended.pid)}
    orphan, living, foreign, heir = (f"srma-{uuid4().hex}" for _ in range(4))
    labels = {
        orphan: labels_for(orphan) | dead,
        living: labels_for(living),
        foreign: labels_for(foreign) | dead | {"srma.host": "elsewhere"},
        heir: labels_for(orphan) | dead,
    }
    api = docker_client().api
    try:
        ids = {name: api.create_container(image, "true", name=name, labels=labels[name])["Id"] for name in labels}
        remove_orphans()
        assert [name for name in ids if not exists(ids[name])] == [orphan]
    finally:
        for name in labels:
            remove_container(name)


def test_a_saved_tree_follows_later_edits_and_keeps_nothing_of_a_deleted_file(image, tmp_path, monkeypatch):
    monkeypatch.setattr(tree_image, "MANY_FILES", 1)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    tree = write_files(tmp_path / "tree", FILES | {"calc/gone.txt": "DELETED", "calc/kept.txt": "one"})
    saved = tree_image.image_with_tree(image, Project(tree), str(tree), OPTIONS, lambda line: None)
    look = "git status -s; git fsck 2>&1; cat calc/*.txt; git cat-file --batch-all-objects --batch | grep -ac DELETED"
    try:
        with closing(DockerSandbox(saved, OPTIONS, repo=tree)) as sandbox:
            assert sandbox.run(look).text == "DELETEDone1\n"
        (tree / "calc/gone.txt").unlink()
        write_files(tree, {"calc/kept.txt": "two", "calc/new.txt": "three"})
        assert tree_image.image_with_tree(image, Project(tree), str(tree), OPTIONS, lambda line: None) == saved
        with closing(DockerSandbox(saved, OPTIONS, repo=tree)) as sandbox:
            assert sandbox.run(look).text == "twothree0\n"
            assert set(Workspace(sandbox).files()) == {*FILES, "calc/kept.txt", "calc/new.txt"}
    finally:
        docker_client().images.remove(saved, force=True)
