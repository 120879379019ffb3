"""A scripted model, as a backend and as a server on loopback."""

import json
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
from kcgraph.agents.agent import Decision

from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.caller import Question
from kcgraph.data.frame import log_frame
from kcgraph.prompts.prompt import Prompt
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

VALID = '{"reason": "by the model", "value": 0.25}'
BY_RULE = Decision(reason="by rule", value=0.5)


def question(number=0):
    return Question(f"search/{number}/game", Prompt("game", {"generation": number}), BY_RULE)


def arbitrary_answer(user_message):
    """A valid reply to any of our prompts, the same for the same prompt."""
    data = json.loads(user_message.removeprefix("<data>").removesuffix("</data>"))
    rng = random.Random(user_message)
    if "pairs" in data:
        choices = ["first", "second", "neither", "unknown"]
        verdicts = [
            {"pair": pair["pair"], "reason": "Naïve.", "prerequisite": rng.choice(choices), "confidence": 0.8}
            for pair in data["pairs"]
        ]
        return json.dumps({"opinions": verdicts})
    edges = [edge["number"] for edge in data.get("edges", []) if rng.random() < 0.5]
    return json.dumps({"reason": "A whim.", "value": round(rng.random(), 2), "edges": edges})


class Scripted:
    """Replies with ``script(request)``, which gives a Reply or its text, and keeps the requests."""

    name = "scripted"

    def __init__(self, script=lambda request: arbitrary_answer(request.prompt.user)):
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


def completion(text, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    }


class Handler(BaseHTTPRequestHandler):
    """As llama.cpp does, it lists its models to anyone and asks for its key elsewhere."""

    def do_GET(self):
        if self.path == "/v1/models" and self.server.models:
            self.send(200, {"data": [{"id": model} for model in self.server.models]})
        elif self.admit():
            self.send(404, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.admit():
            return
        if self.path != "/v1/chat/completions":
            self.send(404, {})
        elif not body["messages"]:
            self.send(400, {"error": "no messages"})
        else:
            self.server.bodies.append(body)
            self.send(*self.server.respond(body))

    def admit(self):
        self.server.headers_seen.append(str(self.headers))
        admitted = not self.server.key or self.headers["Authorization"] == f"Bearer {self.server.key}"
        if not admitted:
            self.send(401, {"error": {"message": f"Invalid key {self.headers['Authorization']}"}})
        return admitted

    def send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.key = ["tiny", "llama:latest"], None
        self.bodies, self.headers_seen = [], []
        self.respond = self.answer

    @staticmethod
    def answer(body):
        return 200, completion(arbitrary_answer(body["messages"][1]["content"]))

    def handle_error(self, request, client_address):
        """Tests kill clients in the middle of a call."""


@contextmanager
def model_server():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


ARITHMETIC = {
    "Counting": [],
    "Addition": ["Counting"],
    "Subtraction": ["Addition"],
    "Multiplication": ["Addition"],
    "Division": ["Subtraction", "Multiplication"],
    "Fractions": ["Division"],
    "Shapes": [],
    "Area": ["Shapes", "Multiplication"],
}


def arithmetic_log():
    """A small course with readable KC names, and student ids that are easy to search for."""
    course = simulate_course(CourseSpec(kcs=8, students=400, answers=80), 0, ARITHMETIC)
    return log_frame(course.log).with_columns(student="pupil-" + pl.col("student").cast(pl.String))
