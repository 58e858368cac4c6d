import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness.sandboxes.pull_record import PulledImage, measure

# As an engine with the containerd image store answers: moby/moby issue 53398.
ANSWERS = {
    "/version": {"ApiVersion": "1.44"},
    "/v1.44/images/some:1/json": {"Id": "sha256:a", "Size": 64},
    "/v1.44/images/json": [{"Id": "sha256:b", "Size": 1}, {"Id": "sha256:a", "Size": 259}],
}


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(ANSWERS[self.path.partition("?")[0]]).encode())


def test_an_image_counts_for_its_size_on_disk_and_not_its_compressed_size(docker_at):
    with HTTPServer(("127.0.0.1", 0), Engine) as engine:
        threading.Thread(target=engine.serve_forever, args=(0.01,), daemon=True).start()
        docker_at(f"tcp://127.0.0.1:{engine.server_port}")
        try:
            assert measure("some:1") == PulledImage("sha256:a", 259)
        finally:
            engine.shutdown()
