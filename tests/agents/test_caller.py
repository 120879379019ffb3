import threading

import pytest

from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.agents.caller import ATTEMPTS, FAILURES_IN_A_ROW, Caller
from kcgraph.errors import KcgraphError
from tests.agents.models import RULE, VALID, Scripted, in_turn, question

BUSY = Reply(failure="HTTP 429", busy=True)


def test_a_valid_reply_is_used_and_counted():
    caller = Caller(in_turn(VALID))
    assert caller.ask(question()).value == 0.25
    counts = {"calls": 1, "input_tokens": 100, "output_tokens": 10, "reused": 0, "fallbacks": 0}
    assert caller.model_use == {"backend": "scripted", **counts, "failure": None, "stopped": None}


def test_the_mock_gives_the_rules_answer_and_is_never_capped():
    caller = Caller(MockBackend(), max_calls=0)
    assert caller.ask(question()) == RULE
    assert (caller.model_use["calls"], caller.model_use["fallbacks"]) == (0, 0)


@pytest.mark.parametrize(
    "bad",
    [
        BUSY,
        Reply.timed_out(),
        Reply(VALID, failure="the reply was cut off"),
        "I would raise it a little.",
        "",
        "[0.3]",
        '{"reason": "r", "value": 101}',
        '{"reason": "r", "value": NaN}',
        '{"reason": "r", "value": true}',
        '{"value": 0.3}',
        '{"reason": "\ud800", "value": 0.3}',
    ],
    ids=ascii,
)
def test_a_bad_reply_is_retried_and_then_costs_one_decision(bad):
    caller = Caller(in_turn(*[bad] * (ATTEMPTS + 1), VALID))
    assert caller.ask(question(0)) == RULE
    assert caller.ask(question(1)).value == 0.25
    assert (caller.model_use["calls"], caller.model_use["fallbacks"]) == (ATTEMPTS + 2, 1)


def test_a_retry_tells_the_model_what_was_wrong():
    backend = in_turn('{"reason": "r", "value": 700}', VALID)
    Caller(backend).ask(question())
    assert ["less than or equal to 100" in request.system for request in backend.requests] == [False, True]


def test_a_reason_is_cut_to_one_printable_line():
    reason = Caller(in_turn(VALID.replace("by the", "a\\n\\u001b[2J" + "é" * 900))).ask(question()).reason
    assert reason.isprintable() and reason.startswith("a [2Jé") and len(reason) < 200


def test_a_call_that_never_ends_is_left_at_the_deadline(monkeypatch):
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", "0.05")
    release = threading.Event()
    caller = Caller(Scripted(lambda request: release.wait() and VALID))
    assert caller.ask(question()) == RULE
    assert "no reply in time" in caller.model_use["failure"]
    release.set()


def test_repeated_failures_stop_the_calls_and_say_so_once():
    backend, said = in_turn(VALID, BUSY), []
    backend.side_by_side = 1
    caller = Caller(backend, progress=said.append)
    caller.ask(question(99))
    assert caller.ask_all([question(number) for number in range(20)]) == [RULE] * 20
    assert len(backend.requests) == 1 + FAILURES_IN_A_ROW * ATTEMPTS
    assert caller.model_use["fallbacks"] == 20
    assert "in a row failed, the last with: HTTP 429" in caller.model_use["stopped"]
    assert sum("no longer called" in line for line in said) == 1


def test_failures_between_successes_do_not_stop_the_calls():
    caller = Caller(Scripted(lambda request: BUSY if request.prompt.data["number"] % 5 else VALID))
    caller.ask_all([question(number) for number in range(20)])
    assert (caller.model_use["fallbacks"], caller.model_use["stopped"]) == (16, None)


@pytest.mark.parametrize("cap", [0, 1, 4, 8])
@pytest.mark.parametrize("reply", [VALID, BUSY], ids=["valid", "busy"])
def test_the_cap_holds_with_retries_and_calls_side_by_side(cap, reply):
    backend = in_turn(reply)
    caller = Caller(backend, cap)
    caller.ask_all([question(number) for number in range(12)])
    assert len(backend.requests) == caller.model_use["calls"] == cap
    assert f"limit of {cap} calls" in caller.model_use["stopped"]


def test_a_fatal_failure_stops_the_run():
    caller = Caller(in_turn(VALID, Reply(failure="the key was refused", fatal=True)))
    caller.ask(question(0))
    with pytest.raises(KcgraphError, match="key was refused"):
        caller.ask(question(1))


def test_a_negative_cap_is_refused():
    with pytest.raises(KcgraphError, match="--max-calls"):
        Caller(MockBackend(), -1)
