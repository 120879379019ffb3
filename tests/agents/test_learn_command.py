"""``kcgraph learn`` with a model on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

from kcgraph.cli.main import main
from kcgraph.data.log import log_frame
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.agents.models import completion, error

KEY = "local-secret"
LLAMA = os.environ.get("KCGRAPH_TEST_LLAMA")
ARITHMETIC = {
    "Counting": [],
    "Addition": ["Counting"],
    "Subtraction": ["Addition"],
    "Multiplication": ["Addition"],
    "Division": ["Subtraction", "Multiplication"],
    "Shapes": [],
    "Area": ["Shapes", "Multiplication"],
}


def arithmetic_log():
    """A small course with readable KC names, and student ids that are easy to search for."""
    course = simulate_course(CourseSpec(kcs=len(ARITHMETIC), students=200, answers=60), 0, ARITHMETIC)
    return log_frame(course.log).with_columns(student="pupil-" + pl.col("student").cast(pl.String))


def plainest_reply(body):
    """A reply under the request's schema that gives no opinion."""
    plain = {"string": "No view.", "number": 0.5, "integer": 1, "boolean": False, "array": []}
    fields = body["response_format"]["json_schema"]["schema"]["properties"]
    values = {
        name: field["enum"][0] if "enum" in field else plain[field["type"]] for name, field in fields.items()
    }
    return 200, completion(json.dumps(values))


@pytest.fixture
def learn(server, monkeypatch):
    """The command's arguments, up to the name of the output folder."""
    arithmetic_log().write_csv("log.csv")
    server.key, server.respond = KEY, plainest_reply
    monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", KEY)
    return ["learn", "log.csv", "--llm", "local:tiny", "--base-url", server.url, "--out"]


def results(folder):
    return {
        name: Path(folder, name).read_bytes() for name in ("edges.csv", "history.csv", "transcript.jsonl")
    }


def test_a_troubled_run_leaks_nothing_and_replays_into_its_own_folder(learn, server, capsys):
    troubles = {2: error(500, f"Bad header {KEY}"), 3: (200, completion("Well..."))}
    server.respond = lambda body: troubles.get(len(server.bodies) % 4) or plainest_reply(body)
    assert main([*learn, "run", "--max-calls", "4"]) == 0
    shown = capsys.readouterr()
    assert len(server.bodies) == 4 and "4 calls" in shown.out
    assert "pupil-" not in str(server.bodies)
    recorded = results("run")
    assert b"pupil-" not in recorded["transcript.jsonl"] and KEY not in shown.out + shown.err
    assert not any(KEY.encode() in file.read_bytes() for file in Path("run").rglob("*") if file.is_file())

    replay = ["learn", "log.csv", "--out", "run", "--llm", "replay:run/transcript.jsonl"]
    assert main(replay) == 0
    assert results("run") == recorded and len(server.bodies) == 4

    arithmetic_log()[1:].write_csv("log.csv")
    assert main(replay) == 1
    assert "does not match this run" in capsys.readouterr().err and results("run") == recorded


def test_a_rerun_pays_for_nothing(learn, server):
    assert main([*learn, "run"]) == 0
    recorded, calls = results("run"), len(server.bodies)
    assert main([*learn, "run", "--resume"]) == 0
    assert results("run") == recorded and len(server.bodies) == calls > 0


def test_a_model_that_answers_nothing_fails_the_run_and_writes_no_map(learn, server, capsys):
    server.respond = lambda body: error(500, "Out of memory")
    assert main([*learn, "run"]) == 1
    assert "answered none of its questions: HTTP 500: Out of memory" in capsys.readouterr().err
    assert not Path("run/edges.csv").exists()


def test_a_wrong_key_stops_the_run_before_the_log_is_read(learn, server, capsys):
    server.key = "another"
    assert main([*learn, "run"]) == 1
    assert capsys.readouterr().err.startswith("kcgraph: Cannot use the model tiny")
    assert not Path("run").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("ending", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_run_that_is_ended_during_a_call_resumes_to_the_same_bytes(learn, server, ending, status):
    server.models = [{"id": "tiny", "owned_by": "llamacpp"}]  # One call at a time.
    assert main([*learn, "unbroken"]) == 0
    calls, waiting, release = len(server.bodies), threading.Event(), threading.Event()
    server.bodies.clear()

    def hang_at_the_second_call(body):
        if len(server.bodies) == 2:
            waiting.set()
            release.wait()
        return plainest_reply(body)

    server.respond = hang_at_the_second_call
    # A shell that starts the tests in the background makes them, and their children, ignore SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [sys.executable, "-m", "kcgraph", *learn, "run"], stderr=subprocess.PIPE
    ) as process:
        signal.signal(signal.SIGINT, handler)
        waiting.wait(60)
        process.send_signal(getattr(signal, ending))
        messages = process.communicate(timeout=30)[1]
    release.set()
    assert process.returncode == status and b"Traceback" not in messages
    assert not Path("run/edges.csv").exists()

    assert main([*learn, "run"]) == 0
    assert results("run") == results("unbroken") and not Path("run/.unfinished").exists()
    assert len(server.bodies) == calls + 1, "only the call that was never answered is repeated"


@pytest.mark.skipif(not LLAMA, reason="set KCGRAPH_TEST_LLAMA to the address of llama-server --alias local")
def test_a_real_server_answers_and_its_run_replays():
    arithmetic_log().write_csv("log.csv")
    model = ["--llm", "local:local", "--base-url", LLAMA, "--max-calls", "4"]
    assert main(["learn", "log.csv", "--out", "live", *model]) == 0
    assert main(["learn", "log.csv", "--out", "again", "--llm", "replay:live/transcript.jsonl"]) == 0
    assert results("again") == results("live")
