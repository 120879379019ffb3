"""``kcgraph learn`` with a model on loopback."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from kcgraph.cli.main import main
from tests.agents.fakes import arithmetic_log, completion

KEY = "local-secret"


@pytest.fixture
def learn(server, monkeypatch):
    """The command's arguments, up to the name of the output folder."""
    arithmetic_log().write_csv("log.csv")
    server.key = KEY
    monkeypatch.setenv("KCGRAPH_LOCAL_API_KEY", KEY)
    return ["learn", "log.csv", "--llm", "local:tiny", "--base-url", server.url, "--out"]


def results(folder):
    return {
        name: Path(folder, name).read_bytes() for name in ("edges.csv", "history.csv", "transcript.jsonl")
    }


def test_a_troubled_run_leaks_nothing_and_replays_into_its_own_folder(learn, server, capsys):
    troubles = {2: (500, {"error": f"Bad header {KEY}"}), 3: (200, completion("Well..."))}
    server.respond = lambda body: troubles.get(len(server.bodies) % 4) or server.answer(body)
    assert main([*learn, "run", "--max-calls", "20"]) == 0
    shown = capsys.readouterr()
    assert len(server.bodies) == 20 and "20 calls" in shown.out and "limit of 20 calls" in shown.out
    assert "Subtraction" in str(server.bodies) and "pupil-" not in str(server.bodies)
    recorded = results("run")
    assert b"pupil-" not in recorded["transcript.jsonl"] and KEY not in shown.out + shown.err
    assert not any(KEY.encode() in file.read_bytes() for file in Path("run").rglob("*") if file.is_file())

    replay = ["learn", "log.csv", "--out", "run", "--llm", "replay:run/transcript.jsonl"]
    assert main(replay) == 0
    assert results("run") == recorded and len(server.bodies) == 20

    arithmetic_log()[1:].write_csv("log.csv")
    assert main(replay) == 1
    assert "does not match this run" in capsys.readouterr().err and results("run") == recorded


def test_a_wrong_key_stops_the_run_before_the_log_is_read(learn, server, capsys):
    server.key = "another"
    assert main([*learn, "run"]) == 1
    assert capsys.readouterr().err.startswith("kcgraph: Cannot use the model tiny")
    assert not Path("run").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("ending", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_run_that_is_ended_during_a_call_resumes_to_the_same_bytes(learn, server, ending, status):
    assert main([*learn, "unbroken"]) == 0
    calls, waiting, release = len(server.bodies), threading.Barrier(4, timeout=60), threading.Event()
    server.bodies.clear()

    def hang_in_generation_2(body):
        if '"generation": 2' in body["messages"][1]["content"] and not release.is_set():
            waiting.wait()
            release.wait()
        return server.answer(body)

    server.respond = hang_in_generation_2
    # A shell that starts the tests in the background makes them, and their children, ignore SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [sys.executable, "-m", "kcgraph", *learn, "run"], stderr=subprocess.PIPE
    ) as process:
        signal.signal(signal.SIGINT, handler)
        waiting.wait()
        process.send_signal(getattr(signal, ending))
        messages = process.communicate(timeout=30)[1]
    release.set()
    assert process.returncode == status and b"Traceback" not in messages
    assert not Path("run/edges.csv").exists()

    assert main([*learn, "run"]) == 0
    assert results("run") == results("unbroken") and not Path("run/.unfinished").exists()
    assert len(server.bodies) == calls + 3, "only the three calls that were never answered are repeated"
