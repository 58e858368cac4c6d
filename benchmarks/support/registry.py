"""An image registry on loopback, from which the real engine pulls."""

import gzip
import hashlib
import io
import json
import os
import socket
import tarfile
from contextlib import suppress

from benchmarks.support.loopback import Handler, LoopbackServer
from harness.sandboxes.images import docker_client

_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


class Registry(LoopbackServer):
    """On leaving its block, the engine loses whichever of its images it still has.

    `refuses` is given the number of each attempt to pull, from 1, and says whether it meets Docker Hub's pull limit.
    """

    def __init__(self):
        super().__init__(_Handler)
        self.contents, self.names = {}, []
        self.refuses, self.attempts, self.refusals = lambda attempt: False, 0, 0

    def __exit__(self, *_):
        super().__exit__()
        for name in self.names:
            with suppress(OSError):
                docker_client().api.remove_image(name, force=True)

    def add(self, size=10**6):
        """Offer one more image of `size` random bytes, and return its name."""
        layer, member = io.BytesIO(), tarfile.TarInfo("filling")
        member.size = size
        with tarfile.open(fileobj=layer, mode="w") as tar:
            tar.addfile(member, io.BytesIO(os.urandom(size)))
        rootfs = {"type": "layers", "diff_ids": [_digest(layer.getvalue())]}
        config = {"architecture": docker_client().version()["Arch"], "os": "linux", "config": {}, "rootfs": rootfs}
        return self._publish(json.dumps(config).encode(), [layer.getvalue()], 1)[0]

    def add_copies(self, image, count):
        """Offer a local image under `count` names, and return them."""
        with tarfile.open(fileobj=io.BytesIO(b"".join(docker_client().api.get_image(image)))) as saved:
            (listing,) = json.load(saved.extractfile("manifest.json"))
            config, *layers = (saved.extractfile(name).read() for name in [listing["Config"], *listing["Layers"]])
        return self._publish(config, layers, count)

    def _publish(self, config, layers, count):
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "config": self._offer("container.image.v1+json", config),
            "layers": [self._offer("image.rootfs.diff.tar.gzip", gzip.compress(layer, 0)) for layer in layers],
        }
        for _ in range(count):
            tag = f"tag{len(self.names)}"
            data = json.dumps(manifest | {"annotations": {"tag": tag}}).encode()  # Or the engine's cache would answer.
            self.contents[tag] = self.contents[_digest(data)] = data
            self.names.append(f"127.0.0.1:{self.server_port}/srma-test:{tag}")
        return self.names[-count:]

    def _offer(self, kind, data):
        self.contents[_digest(data)] = data
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(data), "digest": _digest(data)}


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class _Handler(Handler):
    def handle(self):
        if self.connection.recv(1, socket.MSG_PEEK) != b"\x16":  # The engine tries TLS first.
            super().handle()

    def do_HEAD(self):
        data = b"{}" if self.path == "/v2/" else self.server.contents.get(self.path.rpartition("/")[2])
        if not data:
            return self._refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        kind = _MANIFEST if "/manifests/" in self.path else "application/json"
        return self.reply(200, data, {"Content-Type": kind, "Docker-Content-Digest": _digest(data)})

    def do_GET(self):
        if "/manifests/" in self.path:  # As on Docker Hub, only fetching a manifest counts as a pull.
            self.server.attempts += 1
            if self.server.refuses(self.server.attempts):
                self.server.refusals += 1
                return self._refuse(429, "TOOMANYREQUESTS", "You have reached your pull rate limit.")
        return self.do_HEAD()

    def _refuse(self, status, code, message):
        body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
        self.reply(status, body, {"Content-Type": "application/json"})
