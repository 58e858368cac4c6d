import base64
import json
from functools import partial

import pytest

from benchmarks.support.loopback import Handler, LoopbackServer
from benchmarks.support.model_server import ModelServer, fail
from benchmarks.support.players import players
from harness.pictures import LARGEST_PICTURE, MOST_PICTURES, fetch_pictures
from tests.support.batches import Batch, step

PNG = b"\x89PNG\r\n\x1a\n a picture"
AS_SENT = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


class Host(Handler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = {"/page": b"<html>", "/large": PNG + bytes(LARGEST_PICTURE)}.get(self.path, PNG)
        elsewhere = {"Location": f"http://localhost:{self.server.server_port}/elsewhere"}
        self.reply({"/moved": 302, "/gone": 404}.get(self.path, 200), body, elsewhere)


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with LoopbackServer(Host, paths=[]) as server:
        yield server


@pytest.fixture
def batch(tmp_path, host, monkeypatch):
    monkeypatch.setattr("harness.batch.runner.fetch_pictures", partial(fetch_pictures, origins=[host.origin]))
    return Batch.of(tmp_path, 1, image_assets={"problem_statement": [f"{host.origin}/a.png"]})


def test_only_small_pictures_from_known_hosts_are_fetched_and_the_rest_are_named(host):
    notes = []
    assert fetch_pictures([f"{host.origin}/unlisted"], notes.append) == ()
    paths = ["/moved", "/gone", "/page", "/large", *["/a.png"] * MOST_PICTURES]
    pictures = fetch_pictures([host.origin + path for path in paths], notes.append, [host.origin])
    assert (pictures, host.paths, len(notes)) == ((AS_SENT,) * (MOST_PICTURES - 4), paths[:MOST_PICTURES], 6)


def test_pictures_reach_the_model_also_after_a_resume_and_stay_out_of_the_log(batch):
    play = players()
    with ModelServer(lambda request: fail(401, "bad key") if step(request) else play(request)) as first:
        batch.run(first)
    with ModelServer(play) as second:
        assert not batch.run(second).unfinished
    for request in [*first.requests, *second.requests]:
        assert {"type": "image_url", "image_url": {"url": AS_SENT}} in request["messages"][1]["content"]
    assert "base64" not in (batch.output / "instances/id-0/events.jsonl").read_text()


def test_a_model_that_refuses_pictures_works_from_the_text(batch):
    play = players()
    with ModelServer(
        lambda request: fail(400, "no") if "image_url" in json.dumps(request) else play(request)
    ) as server:
        assert not batch.run(server).unfinished
    assert ["image_url" in json.dumps(request) for request in server.requests] == [True, False, False]
