"""A real llama.cpp server, on request, and the replay of what it once said. See docs/models.md."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import kcgraph
from kcgraph.agents.agent import Decision, FeedbackDecision
from kcgraph.agents.backends.registry import open_backend
from kcgraph.agents.caller import Caller, Question
from kcgraph.agents.judge import Verdicts
from kcgraph.agents.session import Session
from kcgraph.optimizer.table import LossTable
from kcgraph.prompts.prompt import Prompt
from tests.agents.fakes import arithmetic_log

URL = os.environ.get("KCGRAPH_TEST_LLAMA")
TRANSCRIPT = Path(__file__).parent / "llama" / "transcript.jsonl"
INPUTS = TRANSCRIPT.with_name("inputs.json")
"""What the recorded run judged and searched, so that the replay does not depend on the evidence."""


def recorded_lines():
    return [json.loads(line) for line in TRANSCRIPT.read_bytes().splitlines()]


@pytest.mark.skipif(not URL, reason="set KCGRAPH_TEST_LLAMA to the address of a llama.cpp server")
def test_a_whole_run_on_a_real_server(monkeypatch):
    inputs, judge, search = {}, Session.judge, Session.search

    def noting_judge(session, pairs, *glossary):
        inputs["pairs"] = pairs
        return judge(session, pairs, *glossary)

    def noting_search(session, table, names, descriptions):
        outcome = search(session, table, names, descriptions)
        inputs.update(names=names, candidates=table.candidates.tolist(), loss=table.loss.tolist())
        inputs["edges"] = outcome.edges
        return outcome

    monkeypatch.setattr(Session, "judge", noting_judge)
    monkeypatch.setattr(Session, "search", noting_search)
    monkeypatch.setenv("KCGRAPH_LLM_TIMEOUT", "600")
    run = kcgraph.learn(arithmetic_log(), "live", llm="local:local", base_url=URL, max_calls=8)
    assert run.overview.model_use["calls"] == 8 and run.overview.model_use["output_tokens"] > 0
    assert run.overview.model_use["fallbacks"] < 3 * run.overview.generations
    kcgraph.learn(arithmetic_log(), "again", llm="replay:live/transcript.jsonl")
    assert Path("again/edges.csv").read_bytes() == Path("live/edges.csv").read_bytes()
    if os.environ.get("KCGRAPH_TEST_RECORD"):
        shutil.copyfile("live/transcript.jsonl", TRANSCRIPT)
        INPUTS.write_text(json.dumps(inputs) + "\n", encoding="utf-8")


def test_the_recorded_run_replays(tmp_path):
    """If the search was changed on purpose, record again: see docs/models.md."""
    inputs, lines = json.loads(INPUTS.read_bytes()), recorded_lines()
    session = Session(open_backend(f"replay:{TRANSCRIPT}"), tmp_path, lines[0]["fingerprint"])
    session.judge(inputs["pairs"], inputs["names"])
    outcome = session.search(
        LossTable(np.array(inputs["candidates"]), np.array(inputs["loss"])), inputs["names"]
    )
    assert [list(edge) for edge in outcome.edges] == inputs["edges"]
    assert session.transcript == lines
    assert session.model_use["calls"] == 8 and session.model_use["fallbacks"] > 0


def test_each_stored_reply_is_still_read():
    caller = Caller(open_backend(f"replay:{TRANSCRIPT}"))
    blanks = {"judge": Verdicts(opinions=[]), "game": Decision(reason="", value=0)}
    answered = [line for line in recorded_lines()[1:] if line["reply"]]
    assert answered
    for line in answered:
        task = line.get("agent", "judge")
        blank = blanks.get(task, FeedbackDecision(reason="", value=0, edges=[]))
        assert (
            caller.ask(Question(line["key"], Prompt(task, line["sent"]), blank)).model_dump() == line["reply"]
        )
