"""Specs, and the local backend against a server on loopback."""

import socket

import pytest

from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller
from kcgraph.errors import KcgraphError
from tests.agents.fakes import BY_RULE, model_server, question


@pytest.mark.parametrize(
    ("spec", "url", "why"),
    [
        ("gpt", None, "must be mock, openai:MODEL"),
        ("openai:", None, "must be mock, openai:MODEL"),
        ("local:tiny", None, "needs --base-url"),
        ("local:tiny", "localhost:8080", "must be an address"),
        ("openai:gpt", "http://127.0.0.1/v1", "only with --llm local"),
        ("mock", "http://127.0.0.1/v1", "only with --llm local"),
        ("replay:absent.jsonl", None, "no transcript at absent.jsonl"),
    ],
)
def test_a_bad_spec_is_explained(spec, url, why):
    with pytest.raises(KcgraphError, match=why):
        open_backend(spec, url)


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_bad_timeout_is_refused_before_any_work(server, monkeypatch, seconds):
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", seconds)
    with pytest.raises(KcgraphError, match="KCGRAPH_LLM_TIMEOUT must be"):
        open_backend("local:tiny", server.url)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_address_may_be_written_in_any_usual_way(server, ending):
    backend = open_backend("local:llama", server.url.removesuffix("/v1") + ending)
    assert Caller(backend).ask(question()).reason == "A whim."
    schema = server.bodies[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["reason"]["maxLength"] == 160


def test_only_its_own_key_goes_to_a_local_server(server, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "cloud-secret")
    Caller(open_backend("local:tiny", server.url)).ask(question())
    assert "cloud-secret" not in str(server.headers_seen) and "Authorization" not in str(server.headers_seen)
    server.key = "local-secret"
    monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", server.key)
    assert Caller(open_backend("local:tiny", server.url)).ask(question()) != BY_RULE


def test_a_proxy_never_sees_a_call_to_this_machine(server, monkeypatch):
    with model_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert Caller(open_backend("local:tiny", server.url)).ask(question()) != BY_RULE
        assert proxy.headers_seen == []


@pytest.mark.parametrize("models", [["tiny"], None])
@pytest.mark.parametrize(("key", "why"), [("", "needs a key"), ("wrong-secret", "refused the key")])
def test_a_missing_or_wrong_key_is_refused_at_once(server, monkeypatch, models, key, why):
    server.key, server.models = "right", models
    monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", key)
    with pytest.raises(KcgraphError, match=f"{why} in KCGRAPH_LOCAL_API_KEY") as refusal:
        open_backend("local:tiny", server.url)
    assert "secret" not in str(refusal.value)


def test_an_unknown_model_is_refused_with_those_that_there_are(server):
    with pytest.raises(KcgraphError, match=r"no model named huge\. It has: tiny, llama:latest"):
        open_backend("local:huge", server.url)


def test_a_server_that_lists_no_models_works_but_a_wrong_path_does_not(server):
    server.models = None
    assert Caller(open_backend("local:any", server.url)).ask(question()) != BY_RULE
    with pytest.raises(KcgraphError, match="HTTP 404"):
        open_backend("local:any", f"{server.url}/wrong")


def test_an_unreachable_server_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(KcgraphError, match=f"http://{address} cannot be reached"):
            open_backend("local:tiny", f"http://me:secret@{address}")
