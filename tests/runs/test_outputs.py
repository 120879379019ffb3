"""What every command that writes may and may not replace."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

import kcgraph
from kcgraph import KcgraphError
from kcgraph.files import OutputFile, OutputFolder
from tests.agents.models import Scripted

SKILLS = ["Counting", "Addition", "Multiplication", "Division"]
HOLD = """
import sys
from kcgraph.files import OutputFolder
from tests.agents.models import Scripted
with OutputFolder(sys.argv[1], "plan", ["a.txt"]).writing() as staged:
    (staged / "a.txt").write_text("half")
    print(flush=True)
    input()
"""


def write(folder, command="plan", inputs=(), **texts):
    with OutputFolder(folder, command, [f"{name}.txt" for name in texts], inputs).writing() as staged:
        for name, text in texts.items():
            (staged / f"{name}.txt").write_text(text)


def texts(folder):
    return {path.stem: path.read_text() for path in folder.glob("*.txt")}


def test_untouched_results_are_replaced_also_in_a_copy_and_stale_ones_go(tmp_path):
    write(tmp_path / "out", a="1", b="1")
    (tmp_path / "out/mine.txt").write_text("mine")
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    write(copy, a="2")
    assert texts(copy) == {"a": "2", "mine": "mine"}


@pytest.mark.parametrize(("edited", "problem"), [("a", "edited"), ("b", "edited"), ("c", "not on record")])
def test_a_users_work_is_refused_before_the_long_work_and_again_after_it(tmp_path, edited, problem):
    write(tmp_path, a="1", b="1")
    begun = OutputFolder(tmp_path, "plan", ["a.txt", "c.txt"])
    (tmp_path / f"{edited}.txt").write_text("mine")
    with pytest.raises(KcgraphError, match=rf"{edited}\.txt .*{problem}"):
        OutputFolder(tmp_path, "plan", ["a.txt", "c.txt"])
    with pytest.raises(KcgraphError, match=problem), begun.writing() as staged:
        for name in ("a.txt", "c.txt"):
            (staged / name).write_text("2")
    assert texts(tmp_path) == {"a": "1", "b": "1"} | {edited: "mine"}


def test_neither_an_input_nor_another_commands_result_is_replaced(tmp_path):
    write(tmp_path / "out", a="1")
    for given in (str(tmp_path / "out/../out/a.txt"), [tmp_path / "out"]):
        with pytest.raises(KcgraphError, match="is an input"):
            write(tmp_path / "out", inputs=[None, "x" * 999, given], a="2")
    with pytest.raises(KcgraphError, match="not on record as a result of kcgraph trace"):
        write(tmp_path / "out", "trace", a="2")


def test_single_files_share_a_folder_with_each_other_and_with_their_source(tmp_path):
    for name, text in (("a", "1"), ("b", "1"), ("a", "2")):
        OutputFile(tmp_path / f"{name}.txt", "export", inputs=[tmp_path]).write(text)
    assert texts(tmp_path) == {"a": "2", "b": "1"}
    with pytest.raises(KcgraphError, match="is a folder"):
        OutputFile(tmp_path, "export")


def test_a_file_keeps_the_permissions_that_it_was_given(tmp_path):
    write(tmp_path, a="1")
    (tmp_path / "a.txt").chmod(0o600)
    mode = (tmp_path / "a.txt").stat().st_mode
    write(tmp_path, a="2")
    assert (tmp_path / "a.txt").stat().st_mode == mode


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_lock(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(KcgraphError, match="Another kcgraph plan is writing"):
            write(tmp_path, a="2")
        first.kill()
    write(tmp_path, a="2")
    assert texts(tmp_path) == {"a": "2"}
    assert [path.name for path in (tmp_path / ".kcgraph").iterdir()] == ["plan.json"]


@contextmanager
def files_limited_to(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path):
    kcgraph.simulate(tmp_path, students=2)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(KcgraphError, match=r"Cannot write .* Nothing was replaced"), files_limited_to(10_000):
        kcgraph.simulate(tmp_path, students=20)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_learn_replaces_neither_its_required_edges_nor_edited_ones(tmp_path):
    log, edges = kcgraph.simulate(kcs=4, students=60, answers=24).log, tmp_path / "edges.csv"
    kcgraph.learn(log, tmp_path)
    with pytest.raises(KcgraphError, match=r"edges\.csv is an input"):
        kcgraph.learn(log, tmp_path, require=edges)
    edges.write_text("prerequisite,dependent\nk0,k1\n")
    with pytest.raises(KcgraphError, match=r"edges\.csv has been edited"):
        kcgraph.learn(log, tmp_path, progress=pytest.fail)
    assert edges.read_text().endswith("k0,k1\n")


def test_paid_replies_outlive_a_run_that_cannot_be_written(tmp_path):
    model = Scripted(lambda request: request.by_rule.model_dump_json())
    log = kcgraph.simulate(kcs=4, students=60, answers=24).log
    log = log.with_columns(kc=log["kc"].replace(["k0", "k1", "k2", "k3"], SKILLS))

    def take_the_place(step):
        if step == "Writing the results":
            (tmp_path / "edges.csv").write_text("mine")

    with pytest.raises(KcgraphError, match="would be lost"):
        kcgraph.learn(log, tmp_path, llm=model, progress=take_the_place)
    paid = len(model.requests)
    (tmp_path / "edges.csv").unlink()
    kcgraph.learn(log, tmp_path, llm=model)
    assert len(model.requests) == paid > 0
