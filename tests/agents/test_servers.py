"""The three kinds of backend, against imitations of real servers on loopback."""

import itertools
import json
import threading
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from kcgraph.agents.backends.backend import Request
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller, open_caller
from kcgraph.agents.question import Answer
from kcgraph.errors import KcgraphError
from tests.agents.models import RULE, VALID, Verdict, chunks, completion, error, message_events, question

REQUEST = Request("key", question().prompt, RULE)
LOCAL, OPENAI, ANTHROPIC = (
    pytest.mark.parametrize("connect", [kind], indirect=True) for kind in ("local", "openai", "anthropic")
)
CHAT = pytest.mark.parametrize("connect", ["local", "openai"], indirect=True)
HOSTED = pytest.mark.parametrize("connect", ["openai", "anthropic"], indirect=True)


def use_after_asking(backend, questions=1):
    caller = Caller(backend)
    caller.ask_all([question(number) for number in range(questions)])
    return caller.model_use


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


def test_a_streamed_reply_is_read_and_its_tokens_counted(connect, server):
    caller = Caller(connect())
    assert caller.ask(question()).reason == "by the model" and server.bodies[0]["stream"]
    assert [caller.model_use[name] for name in ("calls", "input_tokens", "output_tokens")] == [1, 100, 10]


@OPENAI
def test_openai_gets_a_strict_schema_and_stores_nothing(connect, server):
    Caller(connect()).ask(question())
    (body,) = server.bodies
    assert body["store"] is False and body["response_format"]["json_schema"]["strict"] is True
    assert "max_completion_tokens" in body and not {"temperature", "max_tokens"} & set(body)


@LOCAL
def test_a_local_server_gets_the_bounds_and_the_limit_of_the_reply(connect, server):
    Caller(connect()).ask(replace(question(), reply_tokens=77))
    (body,) = server.bodies
    assert (body["max_tokens"], body["temperature"], body["reasoning_effort"]) == (77, 0, "none")
    assert body["response_format"]["json_schema"]["schema"]["properties"]["reason"]["maxLength"] == 160


def test_a_temperature_goes_where_it_is_taken(connect, server):
    caller = Caller(connect(), temperature=0.7)
    assert caller.ask(question()) != RULE
    assert server.bodies[0].get("temperature") == (None if "anthropic" in caller.backend.name else 0.7)


@HOSTED
def test_a_hosted_schema_is_closed_and_has_no_bounds(connect, server):
    class Verdicts(Answer):
        verdicts: list[Verdict]

    connect().complete(replace(REQUEST, by_rule=Verdicts(verdicts=[])))
    sent = json.dumps(server.bodies)
    assert sent.count('"properties"') == sent.count('"additionalProperties": false') == 2
    assert not any(f'"{word}"' in sent for word in ("minimum", "maximum", "maxLength", "title"))


@CHAT
@pytest.mark.parametrize(
    "reply",
    [
        lambda: completion(VALID),
        lambda: completion("", reasoning_content=VALID),
        lambda: completion(VALID, reasoning='{"reason": "a draft", "value": 1}'),
        lambda: completion([{"type": "thinking"}, {"type": "text", "text": VALID}]),
        lambda: chunks(VALID, field="reasoning_content"),
        lambda: itertools.chain([": waiting", {"choices": []}], chunks(f"```json\n{VALID}\n```")),
    ],
)
def test_a_reply_is_found_wherever_a_server_puts_it(connect, server, reply):
    server.respond = lambda body: (200, reply())
    assert Caller(connect()).ask(question()).reason == "by the model" and len(server.bodies) == 1


@ANTHROPIC
def test_a_whole_message_is_read_too(connect, server):
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": VALID}]
    message = {"content": blocks, "stop_reason": "end_turn", "usage": {"input_tokens": 9, "output_tokens": 3}}
    server.respond = lambda body: (200, message)
    assert use_after_asking(connect())["output_tokens"] == 3


@pytest.mark.parametrize(
    ("connect", "reply", "why"),
    [
        ("openai", lambda: chunks(VALID, "length"), "cut off"),
        ("openai", lambda: completion(None, refusal="No."), "refused"),
        ("local", lambda: chunks(VALID, "content_filter"), "refused"),
        ("anthropic", lambda: message_events(VALID, "max_tokens"), "cut off"),
        ("anthropic", lambda: message_events(VALID, "refusal"), "refused"),
        ("anthropic", lambda: message_events(VALID, "schema_enforcement_failed"), "did not finish"),
    ],
    indirect=["connect"],
)
def test_an_unfinished_reply_is_not_used_though_it_parses(connect, server, reply, why):
    server.respond = lambda body: (200, reply())
    use = use_after_asking(connect())
    assert why in use["failure"] and use["output_tokens"] == 30


@LOCAL
@pytest.mark.parametrize("field", ["reasoning", "content"])
def test_a_model_that_thinks_regardless_gets_room_to(connect, server, field):
    server.respond = lambda body: (
        (200, chunks("<think>Let me see", "length", field))
        if body["max_tokens"] < 3000
        else server.answer(body)
    )
    use = use_after_asking(connect(), 3)
    assert (use["calls"], use["fallbacks"]) == (4, 0)


@CHAT
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "words",
    [
        ["json_schema"],
        ["response_format"],
        ["stream_options", "temperature"],
        ["reasoning_effort", "chat_template_kwargs", "store"],
        ["stream"],
    ],
)
def test_what_a_server_rejects_is_left_out_from_then_on(connect, server, words, named):
    def respond(body):
        found = [word for word in words if f'"{word}"' in json.dumps(body)]
        return (
            error(400, f"Unsupported: {found[0]}" if named else "Bad request")
            if found
            else server.answer(body)
        )

    server.respond = respond
    caller = Caller(connect(), temperature=1)
    assert caller.ask(question(0)) != RULE
    sent = len(server.bodies)
    assert caller.ask(question(1)) != RULE and len(server.bodies) == sent + 1
    last = server.bodies[-1]
    assert caller.model_use["calls"] == 2
    assert (
        '"json_schema"' in json.dumps(last)
        or '"required":["reason","value"]' in last["messages"][0]["content"]
    )


@pytest.mark.parametrize(
    ("connect", "word", "status", "message"),
    [
        ("local", "max_tokens", 400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("openai", "max_completion_tokens", 422, "Extra inputs are not permitted: max_completion_tokens"),
        ("local", "system", 500, "System role not supported"),
        ("anthropic", "output_config", 400, "This model does not support output_config.format"),
    ],
    indirect=["connect"],
)
def test_a_request_is_put_another_way_where_a_server_asks(connect, server, word, status, message):
    server.respond = lambda body: (
        error(status, message) if f'"{word}"' in json.dumps(body) else server.answer(body)
    )
    assert Caller(connect()).ask(question()) != RULE and len(server.bodies) == 2


@pytest.mark.parametrize(
    ("reply", "why", "calls"),
    [
        (error(429, "Slow down"), "HTTP 429: Slow down", 6),
        (
            (429, [{"error": {"message": "You exceeded your current quota, check billing"}}]),
            "429: You exceeded",
            6,
        ),
        (error(529, "Overloaded"), "HTTP 529: Overloaded", 6),
        ((502, b"<html><h1>Bad Gateway</h1></html>"), "HTTP 502: Bad Gateway", 3),
        ((500, {"error": "out of memory"}), "HTTP 500: out of memory", 3),
        ((400, {"message": "It exceeds the context size"}), "HTTP 400: It exceeds the context size", 1),
        ((200, {"error": {"code": 502, "message": "Provider down"}}), "HTTP 502: Provider down", 3),
        ((200, b"<html>"), "not a model's message", 3),
        ((200, {}), "not a model's message", 3),
    ],
)
def test_a_failed_call_gives_the_servers_words_and_every_request_is_counted(
    connect, server, reply, why, calls
):
    server.respond = lambda body: reply
    use = use_after_asking(connect())
    assert why in use["failure"] and len(server.bodies) == use["calls"] == calls


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (error(429, "", {"Retry-After": "10"}), 10),
        (error(503, "", {"Retry-After": formatdate(2_000_000_010, usegmt=True)}), 10),
        (error(429, "", {"retry-after-ms": "1500", "Retry-After": "2"}), 1.5),
        (error(429, "Please retry in 44.5s."), 44.5),
        (error(429, "", {"Retry-After": "soon"}), 0),
    ],
)
@LOCAL
def test_the_wait_that_a_server_asks_for_is_read(connect, server, monkeypatch, reply, seconds):
    clock = SimpleNamespace(time=lambda: 2_000_000_000, monotonic=lambda: 0)
    monkeypatch.setattr("kcgraph.agents.backends.server.time", clock)
    server.respond = lambda body: reply
    assert connect().complete(REQUEST).retry_after == seconds


@pytest.mark.parametrize(
    "reply",
    [
        error(429, "You exceeded your current quota", code="insufficient_quota"),
        error(400, "Your credit balance is too low"),
        error(402, "Your wallet is empty"),
    ],
)
def test_no_credit_stops_the_run_and_keeps_what_was_paid_for(connect, server, reply):
    backend, words = connect(), reply[1]["error"]["message"]
    with (
        pytest.raises(KcgraphError, match=f"no credit.*{words}.*saved"),
        open_caller(backend, folder="out") as caller,
    ):
        caller.ask(question(0))
        server.respond = lambda body: reply
        caller.ask(question(1))
    assert len(server.bodies) == 2 and Caller(backend, folder="out").is_recorded(question(0))


def test_a_server_that_has_been_answering_is_given_time_to_come_back(connect, server):
    server.respond = lambda body: (
        error(503, "Restarting") if 1 < len(server.bodies) < 7 else server.answer(body)
    )
    caller = Caller(connect())
    assert RULE not in [caller.ask(question(number)) for number in range(2)]


def test_a_server_that_is_loading_its_model_is_waited_for(server):
    class Loading(dict):
        def get(self, *_):
            server.models = [{"id": "tiny", "meta": {"n_params": 1.7e9}}]
            return error(503, "Loading model")

    server.models, server.pages = None, Loading()
    assert open_backend("local:tiny", server.url).name == "local:tiny (1.7B)"


def test_each_piece_of_a_stream_is_a_sign_of_life(connect):
    heard = []
    connect().complete(replace(REQUEST, heard=lambda: heard.append(True)))
    assert len(heard) > 5


@LOCAL
@pytest.mark.parametrize("filler", [None, ": keep-alive"])
def test_silence_is_given_up_on_and_soon_ends_the_run(connect, server, monkeypatch, filler):
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", "0.05")
    ended = threading.Event()

    def nothing():
        while not ended.wait(0.01):
            yield from [filler] if filler else []

    server.respond = lambda body: (200, nothing())
    caller = Caller(connect())
    with pytest.raises(KcgraphError, match=r"answered none.*KCGRAPH_LLM_TIMEOUT"):
        caller.ask_all([question(number) for number in range(9)])
    ended.set()
    assert caller.model_use["calls"] == 4


@CHAT
def test_a_server_that_is_silent_from_the_start_ends_the_run(connect, server, monkeypatch):
    monkeypatch.setattr("kcgraph.agents.backends.server.SECOND_CHANCE_SECONDS", 0.01)
    ended = threading.Event()
    hasty, fresh, proven = replace(REQUEST, timeout=0.05), connect(), connect()
    assert proven.complete(REQUEST).failure is None
    server.respond = lambda body: ended.wait() and server.answer(body)
    replies = [backend.complete(hasty) for backend in (proven, proven, fresh, fresh)]
    ended.set()
    assert [replies[at].fatal for at in (0, 1, 3)] == [False, False, True]
    assert "accepts calls, but has answered none" in replies[3].failure


@LOCAL
def test_a_server_that_is_silent_when_it_is_timed_is_refused(connect, server, monkeypatch):
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", "0.05")
    server.models = [{"id": "tiny", "owned_by": "llamacpp"}]
    backend, ended = connect(), threading.Event()
    server.pages["/completions"] = (200, iter(ended.wait, True))
    with pytest.raises(KcgraphError, match="accepts calls, but has answered none"):
        Caller(backend)
    ended.set()


@LOCAL
def test_a_reply_that_never_ends_is_left(connect, server, monkeypatch):
    monkeypatch.setattr("kcgraph.agents.backends.server.THINKING_TOKENS", 0)
    server.respond = lambda body: (200, itertools.repeat(next(chunks("And on "))))
    assert "does not end" in connect().complete(replace(REQUEST, reply_tokens=10)).failure


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_address_may_be_written_in_any_usual_way(server, ending):
    assert Caller(open_backend("local:tiny", server.origin + ending)).ask(question()) != RULE


@pytest.mark.parametrize(("name", "listed"), [("Llama3", "llama3:latest"), ("gemini-x", "models/gemini-x")])
def test_a_model_is_known_by_the_name_that_its_users_write(server, name, listed):
    server.models = [{"id": listed, "owned_by": "library"}]
    assert Caller(open_backend(f"local:{name}", server.url)).ask(question()) != RULE


@CHAT
def test_a_model_that_is_not_listed_is_tried(connect, server):
    server.models, server.pages = [{"id": "catalogued"}], {}
    assert Caller(connect()).ask(question()) != RULE
    server.respond = lambda body: error(404, "The API deployment for this resource does not exist.")
    with pytest.raises(KcgraphError, match=r"does not serve tiny.*deployment"):
        connect()


def test_an_azure_deployment_gets_its_version_and_its_header(server, monkeypatch):
    monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", "azure-key")
    server.root = "/openai/deployments/mine"
    address = f"{server.origin}{server.root}/chat/completions?api-version=2024-10-21"
    assert Caller(open_backend("local:mine", address)).ask(question()) != RULE
    path, headers = server.headers_seen[-1].split("\n", 1)
    assert server.origin + path == address and "api-key: azure-key" in headers


def test_a_server_that_would_answer_to_any_name_is_held_to_its_list(server):
    server.models = [{"id": "tiny", "owned_by": "llamacpp"}]
    with pytest.raises(KcgraphError, match=r"no model named huge\. It has: tiny"):
        open_backend("local:huge", server.url)


def test_a_server_that_lists_no_models_works_but_a_wrong_path_does_not(server):
    server.models = None
    assert Caller(open_backend("local:any", server.url)).ask(question()) != RULE
    with pytest.raises(KcgraphError, match="HTTP 404"):
        open_backend("local:any", f"{server.url}/wrong")


@HOSTED
@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_look_up_that_is_forbidden_or_busy_does_not_stop_the_run(connect, server, status):
    server.pages["/v1/models/tiny"] = error(status, "Not now")
    assert connect().name.endswith(":tiny") and server.bodies == []


def each_request_takes(seconds, monkeypatch):
    clock = SimpleNamespace(perf_counter=itertools.count(step=seconds).__next__)
    monkeypatch.setattr("kcgraph.agents.backends.providers.time", clock)


@pytest.mark.parametrize(
    ("listing", "seconds", "room"),
    [
        ({}, 1, 4096),
        ({"owned_by": "vllm", "max_model_len": 131_072}, 1, 32_000),
        ({"owned_by": "library"}, 0.1, 6000),
        ({"owned_by": "organization_owner"}, 0.1, 7000),
        ({"owned_by": "llamacpp", "meta": {"n_ctx": 3000}}, 1, 3000),
        ({"owned_by": "llamacpp", "meta": {"n_ctx": 32_768}}, 2, 8192),
        ({"owned_by": "llamacpp", "meta": {"n_ctx": 32_768}}, 30, 2048),
    ],
)
def test_the_room_fits_the_servers_context_and_speed(server, monkeypatch, listing, seconds, room):
    each_request_takes(seconds, monkeypatch)
    server.models = [{"id": "tiny", **listing}]
    server.pages = {
        "/completions": (200, {"usage": {"prompt_tokens": 130, "completion_tokens": 16}}),
        "/api/ps": (200, {"models": [{"name": "tiny:latest", "context_length": 6000}]}),
        "/api/v0/models": (200, {"data": [{"id": "tiny", "loaded_context_length": 7000}]}),
    }
    assert Caller(open_backend("local:tiny", server.url)).room == room


@LOCAL
@pytest.mark.parametrize(("seconds", "at_once"), [(1, 4), (20, 2), (90, 1)])
def test_calls_go_side_by_side_only_once_the_server_has_been_quick(connect, monkeypatch, seconds, at_once):
    each_request_takes(seconds, monkeypatch)
    backend = connect()
    assert backend.side_by_side == 1
    backend.complete(REQUEST)
    assert backend.side_by_side == at_once


def test_a_rerun_follows_a_server_that_now_has_other_weights_or_less_context(server):
    def reopened(**meta):
        server.models = [{"id": "tiny", "meta": meta}]
        return Caller(open_backend("local:tiny", server.url), folder="out")

    reopened(n_params=1.7e9, n_ctx=8192).ask(question())
    assert reopened(n_params=1.7e9, n_ctx=16_384).room == 8192
    assert reopened(n_params=1.7e9, n_ctx=4096).room == 4096
    assert reopened(n_params=1.7e9).earlier and not reopened(n_params=135e6).earlier
