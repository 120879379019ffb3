import os

import pytest

from tests.agents.fakes import model_server


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch, tmp_path):
    """No real key or .env can reach a test, and retries do not wait."""
    for variable in list(os.environ):
        if variable.startswith(("OPENAI_", "ANTHROPIC_", "KCGRAPH_L", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(variable)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kcgraph.agents.caller.FIRST_PAUSE", 0.001)


@pytest.fixture
def server():
    with model_server() as server:
        yield server
