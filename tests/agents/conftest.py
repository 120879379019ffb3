import os

import pytest

from kcgraph.agents.backends.registry import open_backend
from tests.agents.models import model_server


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch, tmp_path):
    """No real key or .env can reach a test, and retries do not wait."""
    for variable in list(os.environ):
        if variable.startswith(("OPENAI_", "AZURE_", "ANTHROPIC_", "KCGRAPH_L", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(variable)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kcgraph.agents.question.FIRST_PAUSE", 0.001)


@pytest.fixture
def server():
    with model_server() as server:
        yield server


@pytest.fixture(params=["local", "openai", "anthropic"])
def connect(request, server, monkeypatch):
    """Opens each kind of backend on the server."""
    kind = request.param

    def open_with(key="a-key"):
        if kind == "local":
            monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", key)
            return open_backend("local:tiny", server.url)
        monkeypatch.setenv(f"{kind.upper()}_API_KEY", key)
        monkeypatch.setenv(f"{kind.upper()}_BASE_URL", server.url if kind == "openai" else server.origin)
        return open_backend(f"{kind}:tiny")

    return open_with
