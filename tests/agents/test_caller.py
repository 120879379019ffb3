import threading
import time
from types import SimpleNamespace

import pytest

from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.backends.mock import MockBackend
from kcgraph.agents.caller import FAILURES_IN_A_ROW, Caller, open_caller
from kcgraph.agents.question import ATTEMPTS, MOST_CALLS, Retrier
from kcgraph.errors import KcgraphError
from tests.agents.models import RULE, VALID, Scripted, echo, in_turn, question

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


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{VALID}\n```",
        f"Sure! {{like so}}: {VALID} I hope that helps.",
        f'<think>Perhaps {{"reason": "a draft", "value": 1}}?</think>\n```\n{VALID}\n```',
        f'Perhaps {{"reason": "a draft", "value": 1}}</think>{VALID}',
        f'{VALID} and also {{"note": 1}}',
        VALID.replace("by the", "</think> } ``` by the"),
    ],
)
def test_json_is_found_amid_fences_prose_and_thinking(text):
    assert Caller(in_turn(text)).ask(question()).value == 0.25


@pytest.mark.parametrize(
    "text", [f"<think>{VALID}", f"<think>{VALID}</think> No idea.", '{"a":' * 3000], ids=len
)
def test_a_draft_or_a_fragment_is_no_answer(text):
    assert Caller(in_turn(text)).ask(question()) is RULE


def test_a_question_that_a_run_repeats_is_paid_for_once():
    caller = Caller(Scripted())
    assert [answer.value for answer in caller.ask_all([question(1), question(2), question(1)])] == [1, 2, 1]
    assert caller.ask(question(2)).value == 2 and caller.calls_left == 238
    assert [line["calls"] for line in caller.transcript[1:]] == [1, 1, 0, 0]


@pytest.mark.parametrize("cap", [7, 20, 29, 240])
def test_the_outcome_does_not_depend_on_how_many_calls_run_at_once(cap):
    def uneven(request):
        number = request.prompt.data["number"]
        time.sleep(0.002 * (number % 3 == 0))
        return "Well..." if number % 5 == 1 or (number % 4 == 0 and not request.complaint) else echo(request)

    transcripts = []
    for width in (1, 4):
        backend = Scripted(uneven)
        backend.side_by_side = width
        caller = Caller(backend, cap)
        caller.ask_all([question(number) for number in range(20)])
        transcripts.append(caller.transcript)
        assert len(backend.requests) == min(cap, 32)
    assert transcripts[0] == transcripts[1]


def test_calls_run_side_by_side():
    meeting = threading.Barrier(3, timeout=20)
    caller = Caller(Scripted(lambda request: (meeting.wait(), echo(request))[1]))
    assert [answer.value for answer in caller.ask_all([question(number) for number in range(3)])] == [0, 1, 2]


@pytest.mark.parametrize(("retry_after", "waits"), [(10, [10, 10, 10, 16, 32]), (0, [2, 4, 8, 16, 32])])
def test_a_rate_limit_is_waited_out(monkeypatch, retry_after, waits):
    waited, said = [], []
    monkeypatch.setattr("kcgraph.agents.question.FIRST_PAUSE", 0.5)
    backend = in_turn(
        *[Reply(failure="HTTP 429", busy=True, retry_after=retry_after, outage=True)] * 5, VALID
    )
    retrier = Retrier(backend, None, said.append, SimpleNamespace(wait=waited.append))
    assert retrier.ask(question(), MOST_CALLS).reply["value"] == 0.25
    assert waited == waits and said[-1] == "  Waiting 32 s for the server (HTTP 429)"
    assert backend.requests[-1].complaint is None


def test_a_wait_of_hours_stops_the_run():
    with pytest.raises(KcgraphError, match="asks to wait 120 minutes"):
        Caller(in_turn(Reply(failure="HTTP 429", busy=True, retry_after=7200))).ask(question())


def test_a_slow_reply_is_waited_for_while_it_keeps_coming(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("kcgraph.agents.question.time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", "0.01")

    def slowly(request):
        for _ in range(5):
            now[0] += 0.009
            request.heard()
            time.sleep(0.01)
        return VALID

    assert Caller(Scripted(slowly)).ask(question()).value == 0.25


def test_a_long_run_says_how_many_calls_it_needs_and_how_much_time_is_left(monkeypatch):
    monkeypatch.setattr("kcgraph.agents.caller.SECONDS_A_MESSAGE", 0)
    said, told = [], threading.Condition()

    def tell(line):
        with told:
            said.append(line)
            told.notify_all()

    def once_the_user_is_told(request):
        news = ["first reply", "1 of about 10 questions asked"][request.prompt.data["number"]]
        with told:
            assert told.wait_for(lambda: news in said[-1], timeout=20)
        return VALID

    caller = Caller(Scripted(once_the_user_is_told), 10, tell)
    caller.announce(50)
    for number in range(2):
        caller.ask(question(number))
    assert said[1] == "Asking scripted: about 10 calls" and said[-1].endswith(" left")


@pytest.mark.parametrize("questions", [1, 40])
def test_a_model_that_answers_nothing_is_an_error(questions):
    backend = in_turn("I cannot say.")
    with (
        pytest.raises(KcgraphError, match=r"scripted answered none.*not a JSON"),
        open_caller(backend) as caller,
    ):
        caller.ask_all([question(number) for number in range(questions)])
    assert len(backend.requests) <= (FAILURES_IN_A_ROW + 2) * ATTEMPTS


def test_a_negative_cap_is_refused():
    with pytest.raises(KcgraphError, match="--max-calls"):
        Caller(MockBackend(), -1)
