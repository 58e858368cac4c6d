"""Real pulls into the real engine, of images of 1 MB."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import players
from benchmarks.support.registry import Registry
from harness.batch.dry_run import describe
from harness.batch.selection import Selection
from harness.cli import build_app
from harness.commands.clean import clean
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.image_cache import GB, DiskFull, ImageCache
from harness.sandboxes.images import docker_client, ensure_image, id_of
from harness.sandboxes.pull_record import remove_abandoned_images
from harness.settings import Settings
from tests.support.batches import Batch
from tests.support.graded import row, write_rows

pytestmark = pytest.mark.docker


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def cache_for(folder, megabytes=0):
    return ImageCache(folder, SandboxOptions(), megabytes * 10**6 / GB)


def present(images):
    return [image for image in images if id_of(image)]


def pull_and_die(folder, *images):
    script = """
import os, pathlib, sys
from harness.sandboxes.image_cache import ImageCache, SandboxOptions
keeper = ImageCache(pathlib.Path(sys.argv[1]), SandboxOptions(), 0).__enter__()
held = [keeper.holding(image) for image in sys.argv[2:]]
[each.__enter__() for each in held]
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, folder, *images]).returncode == -9


def test_a_pull_waits_until_the_budget_has_room(tmp_path, registry):
    first, second, third = images = [registry.add() for _ in range(3)]
    while_waiting = []
    with cache_for(tmp_path, megabytes=2.5) as cache, ExitStack() as first_held:
        first_held.enter_context(cache.holding(first))

        def let_go():
            while_waiting.append(present(images))
            first_held.close()

        with cache.holding(second), cache.holding(third, let_go):
            assert (while_waiting, present(images)) == ([[first, second]], [second, third])
    assert present(images) == []


def test_an_image_stays_for_its_next_instance_even_if_it_is_over_the_budget(tmp_path, registry):
    first, second = images = [registry.add(), registry.add()]
    with cache_for(tmp_path, megabytes=0.1) as cache:
        with cache.holding(first):
            pass
        assert present(images) == [first]
        with cache.holding(second):
            assert present(images) == [second]


def test_a_full_disk_is_neither_pulled_onto_nor_worked_on(tmp_path, registry, image):
    with ImageCache(tmp_path, SandboxOptions(), budget=0, reserve=10**9 * GB) as cache:
        for name in (registry.add(), image):
            with pytest.raises(DiskFull, match="Make room"), cache.holding(name):
                pass
    assert present(registry.names) == []


def test_a_resume_takes_over_what_a_killed_run_pulled(tmp_path, registry):
    first, second = images = [registry.add(), registry.add()]
    pull_and_die(tmp_path / "run", first, second)
    with cache_for(tmp_path / "another run"):
        pass
    with cache_for(tmp_path / "run") as cache, cache.holding(first):
        assert present(images) == images
    assert present(images) == []


def test_clean_removes_only_what_dead_runs_pulled(tmp_path, registry, capsys):
    dead, replaced, live, users = images = [registry.add() for _ in range(4)]
    ensure_image(users, SandboxOptions())
    pull_and_die(tmp_path / "dead", dead, replaced, users)
    docker_client().api.remove_image(replaced)
    docker_client().api.tag(users, *replaced.rsplit(":", 1))
    with cache_for(tmp_path / "live") as cache, cache.holding(live):
        clean()
        assert present(images) == [replaced, live, users]
    assert f"Removed the image {dead}." in capsys.readouterr().out
    assert remove_abandoned_images() == []


def test_a_batch_lists_pulls_and_removes_only_the_images_that_it_lacked(tmp_path, registry):
    users, lacking = registry.add(), registry.add()
    ensure_image(users, SandboxOptions())
    rows = [row("a", users), row("b", lacking), row("c", f"{lacking}-missing")]
    batch = Batch(write_rows(tmp_path / "rows.jsonl", *rows), tmp_path / "run")
    listed = list(describe(batch.dataset, batch.output, Settings(), Selection(), "test"))
    assert listed[:2] == [f"a\t{users}\tpresent", f"b\t{lacking}\tpull"]
    assert not batch.output.exists()

    with ModelServer(players()) as server:
        batch.run(server, sandbox="docker")
    assert "has no bash" in batch.folder.result("b").detail
    assert "There is no image" in batch.folder.result("c").detail
    assert (present([users, lacking]), server.requests, batch.predictions()) == ([users], [], {})


def test_a_batch_waits_out_the_registrys_pull_limit_and_says_so(tmp_path, registry, capsys):
    batch = Batch.of(tmp_path, 1, registry.add())
    registry.refuses = lambda attempt: attempt == 1
    with ModelServer(players()) as server:
        summary = batch.run(server, sandbox="docker")
    assert "has no bash" in summary.refused["id-0"]  # So it was pulled.
    assert (registry.refusals, capsys.readouterr().err.count("Waiting for it to lift, until")) == (1, 1)


def test_rank_removes_the_images_that_it_pulled(tmp_path, registry):
    image = registry.add()  # It has no bash, so it is pulled and then found unfit.
    dataset = Batch.of(tmp_path, 1, image).dataset
    (candidates := tmp_path / "candidates.jsonl").write_text('{"instance_id": "id-0", "source": "a", "patch": ""}')
    flags = [f"--dataset={dataset}", f"--candidates={candidates}", f"--output={tmp_path / 'ranking.jsonl'}"]
    done = CliRunner().invoke(build_app(["rank"]), ["rank", *flags])
    assert "has no bash" in done.stderr
    assert present([image]) == []
