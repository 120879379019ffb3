"""Reusing and replaying what a model said."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from kcgraph.agents.caller import Caller, open_caller
from kcgraph.errors import KcgraphError
from tests.agents.models import RULE, Scripted, Verdict, echo, question

TRANSCRIPT = Path("out/transcript.jsonl")


class Crash(Exception):
    pass


def run(llm, numbers=range(6), max_calls=240, crash=False, **options):
    """Ask, and publish the transcript. Gives the values answered, and the use of the model."""
    with suppress(Crash), open_caller(llm, None, max_calls, folder="out", **options) as caller:
        values = [answer.value for answer in caller.ask_all([question(number) for number in numbers])]
        if crash:
            raise Crash
        publish(caller.transcript)
    return values, caller.model_use


def publish(lines):
    TRANSCRIPT.parent.mkdir(exist_ok=True)
    TRANSCRIPT.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")


def second_time_lucky(request):
    return echo(request) if request.complaint or request.prompt.data["number"] % 2 else "Well..."


def never_three(request):
    return "Well..." if request.prompt.data["number"] == 3 else second_time_lucky(request)


@pytest.mark.parametrize("max_calls", [240, 6])
def test_a_rerun_makes_no_call_and_gives_the_same_bytes(max_calls):
    values, first = run(Scripted(second_time_lucky), max_calls=max_calls)
    published, backend = TRANSCRIPT.read_bytes(), Scripted()
    again, use = run(backend, max_calls=max_calls)
    assert again == values and TRANSCRIPT.read_bytes() == published and backend.requests == []
    assert (first["calls"], first["reused"]) == (min(max_calls, 9), 0)
    assert (use["calls"], use["input_tokens"], use["reused"]) == (0, 0, 6 - first["fallbacks"])


def test_replies_outlive_crashes_and_a_torn_line():
    run(Scripted(), [0, 1], crash=True)
    with next(Path("out/.unfinished").iterdir()).open("ab") as journal:
        journal.write(b'\n{"key": "to')
    run(Scripted(), [2], crash=True)
    values, use = run(Scripted(), [3, 2, 1, 0], max_calls=50, fingerprint="more answers")
    assert values == [3, 2, 1, 0] and (use["calls"], use["reused"]) == (1, 3)
    assert not Path("out/.unfinished").exists()


def test_a_reply_that_one_run_does_not_need_is_kept_for_the_next():
    run(Scripted(), [0, 1])
    run(Scripted(), [1, 2])
    earlier = Caller(Scripted(), folder="out").earlier
    assert sorted((each.sent["number"], each.reply["value"]) for each in earlier) == [(0, 0), (1, 1), (2, 2)]
    assert run(Scripted(), [0, 1, 2])[1]["calls"] == 0


def test_a_failure_is_asked_again():
    assert run(Scripted(never_three))[0][3] == RULE.value
    values, use = run(Scripted())
    assert values[3] == 3 and use["calls"] == 1


def test_a_saved_reply_that_is_no_longer_valid_is_asked_again():
    class Explained(Verdict):
        example: str

    run(Scripted())
    caller = Caller(Scripted(), folder="out")
    stricter = replace(question(1), fallback=Explained(reason="", value=0, example=""))
    assert caller.is_recorded(question(1)) and not caller.is_recorded(stricter)


@pytest.mark.parametrize(("name", "temperature"), [("another", None), ("scripted", 0.7)])
def test_another_model_neither_gets_nor_ends_the_journal(name, temperature):
    run(Scripted(), crash=True)
    other = Scripted()
    other.name = name
    assert run(other, temperature=temperature)[1]["calls"] == 6
    assert run(Scripted())[1]["calls"] == 0


def test_paid_replies_outlive_a_run_that_forgot_the_model():
    run(Scripted())
    run("mock")
    assert run(Scripted())[1]["calls"] == 0 and not Path("out/.unfinished").exists()


def test_a_free_backend_is_asked_afresh():
    run(Scripted())
    free = Scripted()
    free.instant = True
    assert run(free, crash=True)[1]["calls"] == 6 and not Path("out/.unfinished").exists()


def test_a_rerun_and_a_replay_have_the_room_of_the_first_run():
    backend = Scripted()
    backend.room = 2500
    run(backend)
    assert (Caller(Scripted()).room, Caller(Scripted(), folder="out").room) == (4096, 2500)
    with open_caller(f"replay:{TRANSCRIPT}") as caller:
        assert caller.room == 2500


@pytest.mark.parametrize(
    ("llm", "max_calls"), [("mock", 240), (Scripted(never_three), 240), (Scripted(never_three), 6)]
)
def test_a_replay_repeats_the_run_with_its_failures_and_its_budget(llm, max_calls):
    values, first = run(llm, [0, 1, 1, 2, 3, 3, 4], max_calls)
    published = TRANSCRIPT.read_bytes()
    again, use = run(f"replay:{TRANSCRIPT}", [0, 1, 1, 2, 3, 3, 4])
    assert again == values and TRANSCRIPT.read_bytes() == published
    assert (use["calls"], use["fallbacks"], use["stopped"]) == (0, first["fallbacks"], first["stopped"])


def test_a_replay_answers_in_any_order_and_says_what_it_lacks():
    run(Scripted())
    said = []
    values, use = run(f"replay:{TRANSCRIPT}", [5, *range(10, 20), 2], progress=said.append)
    assert values == [5, *[RULE.value] * 10, 2]
    assert (use["reused"], use["fallbacks"]) == (2, 10) and "transcript has no answer" in use["failure"]
    assert "transcript has no answer" in said[0]


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda lines: [lines[0] | {"fingerprint": "other"}, *lines[1:]], "other input or settings"),
        (lambda lines: [lines[0] | {"format_version": 3}], "newer kcgraph"),
        (lambda lines: lines[1:], "not a kcgraph transcript"),
        (lambda lines: [], "not a kcgraph transcript"),
        (lambda lines: [*lines[:2], "oops"], "damaged at line 3"),
    ],
)
def test_a_transcript_that_cannot_be_this_runs_is_refused(edit, why):
    run(Scripted())
    publish(edit([json.loads(line) for line in TRANSCRIPT.read_bytes().splitlines()]))
    with pytest.raises(KcgraphError, match=why):
        run(f"replay:{TRANSCRIPT}")


def test_a_transcript_of_format_1_gives_the_upgrade_step_and_does_not_hinder_a_rerun():
    TRANSCRIPT.parent.mkdir()
    TRANSCRIPT.write_bytes(Path(__file__).with_name("transcript_1.jsonl").read_bytes())
    with pytest.raises(KcgraphError, match="Run once with --llm local:local"):
        run(f"replay:{TRANSCRIPT}")
    assert run(Scripted())[1]["calls"] == 6
