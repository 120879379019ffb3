import json
from pathlib import Path

import numpy as np
import pytest

from kcgraph.agents.backends.backend import Reply
from tests.agents.models import completion, model_server


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    """A graph of 12 KCs in the working folder, where no developer's settings reach."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KCGRAPH_LOCAL_API_KEY", raising=False)
    edges = np.argwhere(np.tril(np.random.default_rng(0).random((12, 12)) < 0.4, -1))
    Path("truth.csv").write_text("prerequisite,dependent\n" + "".join(f"k{a},k{b}\n" for a, b in edges))


class Steady:
    """A model that always sets each factor to one value. It fails for good after ``lasts`` calls."""

    def __init__(self, value, name="steady", lasts=np.inf):
        self.value, self.name, self.lasts, self.requests = value, name, lasts, []

    def complete(self, request):
        if len(self.requests) >= self.lasts:
            return Reply(failure="no credit", fatal=True)
        self.requests.append(request)
        return Reply(request.by_rule.model_copy(update={"value": self.value}).model_dump_json(), 100, 10)


@pytest.fixture
def steady():
    return Steady


@pytest.fixture
def server():
    """A model on loopback that sets each factor to 0.77."""
    reply = {"reason": "Steady.", "value": 77, "share": 50, "stop": False, "skills": [], "pairs": []}

    def respond(body):
        fields = body["response_format"]["json_schema"]["schema"]["properties"]
        return 200, completion(json.dumps({name: reply[name] for name in fields}))

    with model_server() as server:
        server.respond = respond
        yield server
