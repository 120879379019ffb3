import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from kcgraph import KcgraphError, Student, diagnose, learn, load_run
from kcgraph.run import run_output
from tests.runs.handmade import HOSTILE, arithmetic, chain_of, mastery_of, run_of, saved_run

FORMAT_1 = Path(__file__).with_name("format_1")
EARLIER, LATER = run_of(arithmetic()), run_of(chain_of(["a", "b"]), students=99)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def test_a_saved_run_opens_as_it_was(tmp_path):
    mastery = mastery_of({student: dict.fromkeys(sorted(HOSTILE), 0.25) for student in ("-1", "007", "NA")})
    run = run_of(chain_of(HOSTILE), mastery)
    saved = saved_run(run, tmp_path / "a [new] folder")
    opened = load_run(tmp_path / "a [new] folder")
    assert (opened.kc_graph, opened.overview) == (run.kc_graph, run.overview)
    assert opened.transcript == run.transcript
    assert_frame_equal(opened.mastery, run.mastery)
    assert_frame_equal(opened.history, run.history)
    assert opened.tracer.kcs == saved.tracer.kcs


def test_the_folder_has_the_files_and_columns_of_the_contract(tmp_path):
    saved_run(EARLIER, tmp_path)
    assert set(contents(tmp_path)) == {
        *("edges.csv", "graph.json", "mastery.csv", "history.csv", "transcript.jsonl", "report.html"),
        *("model/model.json", "model/model.safetensors", ".kcgraph/learn.json"),
    }
    lines = (tmp_path / "edges.csv").read_text(encoding="utf-8").splitlines()
    assert lines[0].startswith("prerequisite,dependent,status,confidence,")
    assert lines[4].startswith("count,add,supported,0.988,answers,true,0.9,0.3,40,,,,Counting,Addition,")
    assert {"format_version", "settings", "provenance"} <= set(json.loads(contents(tmp_path)["graph.json"]))


def test_only_mastery_csv_names_students(tmp_path):
    saved_run(EARLIER, tmp_path)
    assert [name for name, data in contents(tmp_path).items() if b"pupil-" in data] == ["mastery.csv"]


def test_a_new_run_replaces_an_earlier_one_and_nothing_else(tmp_path):
    saved_run(EARLIER, tmp_path / "out")
    own = {"notes.txt": b"mine", "model/notes.txt": b"mine too", ".unfinished/checkpoint": b"kept"}
    for name, data in own.items():
        (tmp_path / "out" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "out" / name).write_bytes(data)
    saved_run(LATER, tmp_path / "out")
    saved_run(LATER, tmp_path / "fresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh") | own


def test_a_failure_at_any_rename_leaves_the_earlier_run_as_it_was(tmp_path, monkeypatch):
    saved_run(EARLIER, tmp_path)
    before, rename = contents(tmp_path), Path.replace
    for failing in count():
        calls = count()

        def fail_once(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise PermissionError("The file is open in a spreadsheet")
            return rename(source, target)

        monkeypatch.setattr(Path, "replace", fail_once)
        try:
            saved_run(LATER, tmp_path)
            break
        except KcgraphError:
            assert contents(tmp_path) == before
    assert failing > len(before)
    assert load_run(tmp_path).overview.students == 99


def test_a_kill_at_any_rename_leaves_one_run_or_the_other(tmp_path, monkeypatch):
    saved_run(EARLIER, tmp_path / "out")
    runs, rename, kills = [visible(tmp_path / "out")], Path.replace, []
    whole = contents(tmp_path / "out")

    def note_what_a_kill_would_leave(source, target):
        kills.append(shutil.copytree(tmp_path / "out", tmp_path / f"killed-{len(kills)}"))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", note_what_a_kill_would_leave)
        saved_run(LATER, tmp_path / "out")
    runs.append(visible(tmp_path / "out"))
    outcomes = set()
    for folder in kills:
        assert all(data in (runs[0][name], runs[1][name]) for name, data in visible(folder).items())
        outcomes.add(load_run(folder).overview.students)
        assert visible(folder) in runs
        saved_run(EARLIER, folder)
        assert contents(folder) == whole
    assert outcomes == {40, 99}


def test_a_first_run_that_fails_leaves_no_folder(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("kcgraph.run.save_tracer", full_disk)
    with pytest.raises(KcgraphError, match="No space"):
        saved_run(EARLIER, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_unusable_out_is_refused_early_and_the_check_makes_nothing(tmp_path):
    (tmp_path / "edges.csv").write_text("my own map", encoding="utf-8")
    with pytest.raises(KcgraphError, match=r"edges\.csv is not on record"):
        run_output(tmp_path)
    with pytest.raises(KcgraphError, match="is a file, not a folder"):
        run_output(tmp_path / "edges.csv" / "run")
    run_output(tmp_path / "new" / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["edges.csv"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("graph.json", '{"format_version": 3}', "format version 3.*Update kcgraph"),
        ("graph.json", '{"format_version": 1, "kc', r"graph\.json is not as kcgraph wrote it"),
        ("graph.json", None, "not a finished run"),
        ("mastery.csv", "student;kc\n", r"mastery\.csv is not as kcgraph wrote it"),
        (
            "mastery.csv",
            "student,kc,mastery,answers,success_rate\n",
            r"mastery\.csv is not as kcgraph wrote it",
        ),
        ("history.csv", None, r"lost its history\.csv"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, name, text, message):
    saved_run(EARLIER, tmp_path)
    (tmp_path / name).unlink()
    if text:
        (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(KcgraphError, match=message):
        len(load_run(tmp_path).mastery)


def test_mastery_sorted_by_another_column_gives_the_same_diagnosis(tmp_path):
    expected = diagnose(saved_run(EARLIER, tmp_path))
    EARLIER.mastery.sort("kc").write_csv(tmp_path / "mastery.csv")
    assert diagnose(tmp_path) == expected


def test_a_stored_run_of_format_version_1_still_opens():
    run = load_run(FORMAT_1)
    assert run.graph.edges["count", "add"]["confidence"] == 0.988
    assert run.overview.held_out.students == 8
    assert run.overview.settings["threshold"] == 0.5
    assert set(run.mastery.select("mastery", "state").rows()) == {(0.1, "weak"), (0.9, "mastered")}
    assert run.tracer.kcs == ("k0", "k1")
    assert diagnose(run, "pupil-1", kc="Division").root_causes[0].name == "Addition"


def test_a_run_of_format_1_is_kept_when_it_is_replaced(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    for _ in range(2):
        saved_run(LATER, folder)
        assert load_run(folder).overview.students == 99
        assert visible(folder / "format-1") == contents(FORMAT_1)


def test_a_run_of_format_1_with_edited_edges_is_not_replaced(tmp_path):
    edges = shutil.copytree(FORMAT_1, tmp_path / "run") / "edges.csv"
    edges.write_bytes(edges.read_bytes().replace(b"add,money", b"money,add"))
    with pytest.raises(KcgraphError, match=r"edges\.csv .* would be lost"):
        run_output(edges.parent)


def test_a_run_of_format_1_can_be_saved_over_itself(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    load_run(folder).save(folder)
    assert_frame_equal(load_run(folder).mastery, load_run(FORMAT_1).mastery)
    assert load_run(folder).pairs is None


def test_the_pairs_are_stored_and_do_not_outlive_their_run(tmp_path):
    pairs = pl.DataFrame({"prerequisite": [0], "dependent": [1], "log_odds": [0.5]})
    saved_run(replace(EARLIER, pairs=pairs), tmp_path)
    assert_frame_equal(load_run(tmp_path).pairs, pairs)
    saved_run(LATER, tmp_path)
    assert load_run(tmp_path).pairs is None


def test_mastery_is_read_on_first_use_and_never_from_a_later_run(tmp_path):
    saved_run(EARLIER, tmp_path)
    (tmp_path / "mastery.csv").unlink()
    opened = load_run(tmp_path)
    assert len(opened.edges) == 6
    saved_run(LATER, tmp_path)
    with pytest.raises(KcgraphError, match="has changed since it was opened"):
        len(opened.mastery)


def test_a_stored_run_of_format_version_2_still_opens_with_its_transcript_and_student():
    folder = FORMAT_1.with_name("format_2")
    run = load_run(folder)
    assert (run.graph.edges["k3", "k0"]["confidence"], run.graph.edges["k3", "k0"]["from_model"]) == (
        0.517,
        2.034,
    )
    assert run.mastery.row(0) == ("s00", "k0", 0.6747, 3, 0.3333, "mastered", 0.0)
    assert len(run.pairs) == 12
    assert Student.from_json(run, (folder / "student.json").read_text()).mastery()["k1"] == 0.2532
    replayed = learn(folder / "log.csv", llm=f"replay:{folder / 'transcript.jsonl'}")
    assert replayed.edges.filter(prerequisite="k3", dependent="k0")["model_opinion"].item() == 1
