import json

from benchmarks.support.loopback import Handler, LoopbackServer
from harness.sandboxes.pull_record import PulledImage, measure

# As an engine with the containerd image store answers: moby/moby issue 53398.
ANSWERS = {
    "/version": {"ApiVersion": "1.44"},
    "/v1.44/images/some:1/json": {"Id": "sha256:a", "Size": 64},
    "/v1.44/images/json": [{"Id": "sha256:b", "Size": 1}, {"Id": "sha256:a", "Size": 259}],
}


class Engine(Handler):
    def do_GET(self):
        self.reply(200, json.dumps(ANSWERS[self.path.partition("?")[0]]).encode())


def test_an_image_counts_for_its_size_on_disk_and_not_its_compressed_size(docker_at):
    with LoopbackServer(Engine) as engine:
        docker_at(f"tcp://127.0.0.1:{engine.server_port}")
        assert measure("some:1") == PulledImage("sha256:a", 259)
