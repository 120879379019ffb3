"""The official SDKs, on a mock transport."""

import json
from pathlib import Path

import httpx2
import pytest

from kcgraph.agents.backends.anthropic import AnthropicBackend
from kcgraph.agents.backends.backend import Request
from kcgraph.agents.backends.openai import OpenAIBackend
from kcgraph.agents.caller import Caller
from kcgraph.agents.schema import Answer
from kcgraph.errors import KcgraphError
from kcgraph.prompts.prompt import Prompt
from tests.agents.fakes import completion
from tests.agents.models import RULE, VALID, Verdict, question

KEY = "sk-not-a-real-key"
BOTH = pytest.mark.parametrize("kind", [OpenAIBackend, AnthropicBackend])


def message(text, stop_reason="end_turn"):
    return {
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 100, "output_tokens": 10},
    }


def ok(body):
    return httpx2.Response(200, json=body)


def error(status, **headers):
    return httpx2.Response(status, json={"error": {"message": f"No luck with {KEY}"}}, headers=headers)


def connect(kind, reply=None, lookup=None):
    """A backend, and the requests that it sends. A reply that is an exception is raised."""
    sent = []

    def handle(request):
        sent.append(request)
        response = (lookup or ok({"id": "m"})) if request.method == "GET" else reply
        if isinstance(response, Exception):
            raise response
        return response

    client = httpx2.Client(transport=httpx2.MockTransport(handle))
    return kind("m", http_client=client, base_url="http://127.0.0.1"), sent


@pytest.fixture(autouse=True)
def keys_in_dotenv(tmp_path):
    text = f'OPENAI_API_KEY="{KEY}"\r\nexport ANTHROPIC_API_KEY={KEY}\r\n'
    (tmp_path / ".env").write_text(text, encoding="utf-8-sig")


def test_openai_gets_a_strict_schema_and_stores_nothing():
    backend, sent = connect(OpenAIBackend, ok(completion(VALID)))
    caller = Caller(backend)
    assert caller.ask(question()).value == 0.25
    assert (caller.model_use["input_tokens"], caller.model_use["output_tokens"]) == (100, 10)
    assert [request.url.path for request in sent] == ["/models/m", "/chat/completions"]
    assert sent[1].headers["authorization"] == f"Bearer {KEY}"
    body = json.loads(sent[1].content)
    assert set(body) == {"model", "messages", "response_format", "max_completion_tokens", "store"}
    assert body["store"] is False and body["response_format"]["json_schema"]["strict"] is True


def test_anthropic_gets_an_output_format_and_its_text_block_is_read():
    backend, sent = connect(AnthropicBackend, ok(message(VALID)))
    caller = Caller(backend)
    assert caller.ask(question()).value == 0.25
    assert (caller.model_use["input_tokens"], caller.model_use["output_tokens"]) == (100, 10)
    assert [request.url.path for request in sent] == ["/v1/models/m", "/v1/messages"]
    assert KEY in str(sent[1].headers.raw)
    body = json.loads(sent[1].content)
    assert set(body) == {"model", "system", "messages", "output_config", "max_tokens"}
    assert body["output_config"]["format"]["type"] == "json_schema"


def objects(node):
    if isinstance(node, dict):
        yield node
        for child in node.values():
            yield from objects(child)


class Verdicts(Answer):
    verdicts: list[Verdict]


@BOTH
@pytest.mark.parametrize("answer", [RULE, Verdicts(verdicts=[])], ids=type)
def test_every_schema_is_closed_and_has_no_bounds(kind, answer):
    backend, sent = connect(kind, ok({}))
    backend.complete(Request("key", Prompt("game", {}), answer))
    nodes = list(objects(json.loads(sent[1].content)))
    shapes = [node for node in nodes if "properties" in node]
    assert shapes
    for shape in shapes:
        assert shape["additionalProperties"] is False and shape["required"] == list(shape["properties"])
    assert not {"minimum", "maximum", "maxLength", "maxItems", "default", "allOf"} & set().union(*nodes)


@pytest.mark.parametrize(
    ("kind", "body", "why"),
    [
        (OpenAIBackend, completion(VALID, "length"), "cut off"),
        (OpenAIBackend, completion(None, refusal="No."), "refused"),
        (OpenAIBackend, completion(VALID, "content_filter"), "refused"),
        (AnthropicBackend, message(VALID, "max_tokens"), "cut off"),
        (AnthropicBackend, message(VALID, "refusal"), "refused"),
        (AnthropicBackend, message(VALID, "schema_enforcement_failed"), "did not finish"),
    ],
)
def test_an_unfinished_reply_is_not_used_though_it_parses(kind, body, why):
    caller = Caller(connect(kind, ok(body))[0])
    assert caller.ask(question()) == RULE
    assert why in caller.model_use["failure"]
    assert caller.model_use["output_tokens"] == 30


@BOTH
@pytest.mark.parametrize(
    ("reply", "why", "calls"),
    [
        (error(429), "HTTP 429", 3),
        (error(529), "HTTP 529", 3),
        (error(400), "No luck with ***", 3),
        (httpx2.ReadTimeout("slow"), "no reply in time", 3),
        (httpx2.ConnectError("down"), "cannot be reached", 3),
        (httpx2.Response(200, text="<html>"), "not a model's message", 3),
        (ok({}), "not a model's message", 3),
    ],
)
def test_a_failed_call_falls_back_and_every_request_is_counted(kind, reply, why, calls):
    backend, sent = connect(kind, reply)
    caller = Caller(backend)
    assert caller.ask(question()) == RULE
    fallback = caller.model_use["failure"]
    assert why in fallback and KEY not in fallback
    assert len(sent) - 1 == caller.model_use["calls"] == calls


@BOTH
@pytest.mark.parametrize(
    ("lookup", "why"),
    [
        (error(401), "refused the key in"),
        (error(404), "does not serve m"),
        (httpx2.ConnectError(""), "reached"),
    ],
)
def test_a_wrong_key_model_or_address_is_refused_at_once(kind, lookup, why):
    with pytest.raises(KcgraphError, match=why) as refusal:
        connect(kind, lookup=lookup)
    assert KEY not in str(refusal.value)


@BOTH
@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_look_up_that_is_forbidden_or_busy_does_not_stop_the_run(kind, status):
    assert connect(kind, lookup=error(status))[0].name.endswith(":m")


@BOTH
def test_a_missing_key_is_named(kind):
    Path(".env").unlink()
    with pytest.raises(KcgraphError, match="_API_KEY is not set"):
        connect(kind)


def test_the_environment_takes_precedence_over_dotenv(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other\n")
    assert connect(OpenAIBackend)[1][0].headers["authorization"] == "Bearer sk-other"


def test_a_key_unfit_for_a_header_is_refused_without_being_quoted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-secret”")
    with pytest.raises(KcgraphError, match="Copy it again") as refusal:
        connect(OpenAIBackend)
    assert "secret" not in str(refusal.value)
