"""A scripted model on loopback that speaks OpenAI's protocol, so that tests and benchmarks go through real litellm.

with ModelServer(in_turn(bash("ls"), call("submit", reflection="Done."))) as server:
    options = ModelOptions(model="scripted", api_base=server.url)
"""

import json
import threading
import traceback
import uuid
from dataclasses import dataclass, field

from benchmarks.support.loopback import Handler, LoopbackServer


@dataclass(frozen=True)
class Response:
    """An assistant `message`, or else a raw `body`. With neither, the server never answers."""

    message: dict | None = None
    finish_reason: str = "stop"
    usage: dict | None = None
    body: dict | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)


def say(text, **fields):
    return Response({"role": "assistant", "content": text, **fields})


def calls(*pairs, **fields):
    """Several calls in one reply, each as (tool, arguments). Arguments that are text are sent as they are."""
    made = [
        {
            "id": f"call_{uuid.uuid4().hex[:12]}",
            "type": "function",
            "function": {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for tool, arguments in pairs
    ]
    return Response({"role": "assistant", "content": None, "tool_calls": made, **fields}, "tool_calls")


def call(tool, /, **arguments):
    return calls((tool, arguments))


def bash(command):
    return call("bash", command=command)


def fail(status, message="scripted failure", headers=None):
    return Response(body={"error": {"message": message, "type": "error"}}, status=status, headers=headers or {})


def hang():
    return Response()


def in_turn(*responses):
    """A `respond` that gives each response once, and then the last one for ever."""
    left = iter(responses)
    return lambda request: next(left, responses[-1])


class ModelServer(LoopbackServer):
    """Answers each request with `respond(request)`, on a thread per connection. A token is four bytes.

    `requests` and `headers` hold what was received, unless `keep_requests` is off.
    """

    def __init__(self, respond, *, keep_requests=True):
        super().__init__(_Handler)
        self.respond, self.keep_requests = respond, keep_requests
        self.url = f"{self.origin}/v1"
        self.requests, self.headers = [], []
        self.closing = threading.Event()

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        if len(raw) < length or self.server.closing.is_set():
            self.close_connection = True
            return
        request = json.loads(raw)
        if self.server.keep_requests:
            self.server.requests.append(request)
            self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        response = self._response_to(request)
        if response.message is None and response.body is None:
            self.server.closing.wait()
            self.close_connection = True
        else:
            body = json.dumps(response.body or _completion(request, response, length)).encode()
            self.reply(response.status, body, {"Content-Type": "application/json", **response.headers})

    def _response_to(self, request):
        try:
            return self.server.respond(request)
        except Exception as error:  # As a 400, so that a broken script fails its test at once instead of being retried.
            traceback.print_exc()
            return fail(400, f"the script raised {error!r}")


def _completion(request, response, length):
    sent, received = length // 4, len(json.dumps(response.message)) // 4
    counted = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    return {
        "id": uuid.uuid4().hex,
        "object": "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [{"index": 0, "message": response.message, "finish_reason": response.finish_reason}],
        "usage": response.usage or counted,
    }
