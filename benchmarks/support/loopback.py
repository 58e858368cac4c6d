"""What the HTTP servers of the tests and benchmarks share."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """Serves at `origin`, a free port of this machine, during its `with` block. `state` becomes its attributes."""

    request_queue_size = 1024

    def __init__(self, handler, **state):
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        vars(self).update(state)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Clients that hang up are part of the tests.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", headers=None):
        """Send a whole response. The answer to HEAD has the same headers and no body."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
