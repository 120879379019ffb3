"""Scripted models, as backends and as a server on loopback, and questions for them."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import Field

from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.caller import Question
from kcgraph.agents.question import Answer, Reason
from kcgraph.prompts.prompt import Prompt


class Verdict(Answer):
    reason: Reason
    value: float = Field(ge=0, le=100)


RULE = Verdict(reason="by rule", value=99)
VALID = '{"reason": "by the model", "value": 0.25}'


def question(number=0):
    return Question(f"test/{number}", Prompt("game", {"number": number}), RULE)


def echo(request):
    return json.dumps({"reason": "An echo.", "value": request.prompt.data["number"]})


class Scripted:
    """Replies with ``script(request)``, which gives a Reply or its text, and keeps the requests."""

    name = "scripted"

    def __init__(self, script=echo):
        self.script = script
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        reply = self.script(request)
        return Reply(reply, 100, 10) if isinstance(reply, str) else reply


def in_turn(*replies):
    """A backend that gives these replies, and then the last for ever."""
    queue = list(replies)
    return Scripted(lambda request: queue.pop(0) if len(queue) > 1 else queue[0])


def completion(text, finish_reason="stop", **message):
    return {
        "choices": [
            {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    }


def chunks(text, finish_reason="stop", field="content"):
    """A chat completion as a stream."""
    for start in range(0, len(text), 7):
        yield {"choices": [{"delta": {field: text[start : start + 7]}, "finish_reason": None}]}
    yield {"choices": [{"delta": {}, "finish_reason": finish_reason}]}
    yield {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    yield "[DONE]"


def message_events(text, stop_reason="end_turn"):
    """A message as Anthropic streams it."""
    yield {
        "type": "message_start",
        "message": {"content": [], "usage": {"input_tokens": 100, "output_tokens": 1}},
    }
    yield {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm {}."}}
    yield {"type": "ping"}
    for start in range(0, len(text), 7):
        yield {
            "type": "content_block_delta",
            "delta": {"type": "text_delta", "text": text[start : start + 7]},
        }
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def error(status, message, headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


class Handler(BaseHTTPRequestHandler):
    """As llama.cpp does, it lists its models to anyone and asks for its key elsewhere."""

    def do_GET(self):
        self.server.headers_seen.append(f"{self.path}\n{self.headers}")
        path = self.path.partition("?")[0]
        if path == "/v1/models" and self.server.models:
            self.send(200, {"data": self.server.models})
        elif self.admit():
            self.send(*self.server.pages.get(path, (404, {})))

    def do_POST(self):
        self.server.headers_seen.append(f"{self.path}\n{self.headers}")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0].removeprefix(self.server.root)
        if not self.admit():
            return
        if path not in ("/chat/completions", "/messages"):
            self.send(*self.server.pages.get(path, (404, {})))
        elif not body["messages"]:
            self.send(*error(400, "no messages"))
        else:
            self.server.bodies.append(body)
            self.send(*self.server.respond(body))

    def admit(self):
        admitted = not self.server.key or self.headers["Authorization"] == f"Bearer {self.server.key}"
        if not admitted:
            self.send(*error(401, f"Invalid key {self.headers['Authorization']}"))
        return admitted

    def send(self, status, body, headers=None):
        """A generator is streamed, bytes go as they are, and all else is JSON."""
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        streamed = isinstance(body, Iterator)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        if not streamed:
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())
        for event in body if streamed else ():
            text = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{text}\n\n".encode() if text.startswith(":") else f"data: {text}\n\n".encode())

    def log_message(self, *args):
        pass


class ModelServer(ThreadingHTTPServer):
    """``respond(body)`` gives a call's status, body and headers. ``pages`` has those of other paths."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin, self.root = f"http://127.0.0.1:{self.server_port}", "/v1"
        self.url = f"{self.origin}/v1"
        self.models, self.key = [{"id": "tiny"}], None
        self.pages = {"/v1/models/tiny": (200, {"id": "tiny"})}
        self.bodies, self.headers_seen = [], []
        self.respond = self.answer

    @staticmethod
    def answer(body, text=VALID):
        if "system" in body:
            return 200, message_events(text)
        return 200, chunks(text) if body.get("stream") else completion(text)

    def handle_error(self, request, client_address):
        """Tests kill clients in the middle of a call."""


@contextmanager
def model_server():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        yield server
        server.shutdown()
