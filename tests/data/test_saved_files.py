"""A file as people save it reads as the clean one does, or gives a message that names the cause."""

import gzip
import unicodedata

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from kcgraph.data import limits
from kcgraph.data.read import read_log
from kcgraph.data.table import read_columns
from kcgraph.errors import KcgraphError
from kcgraph.files import write_csv

HEADER = "student,item,kc,correct,time\n"
ROWS = "Zoë,q1,fracción,0.5,2\nZoë,q2,x² sums~~fracción,1,1\nAl,q1,fracción,0,3\n"
CLEAN = HEADER + ROWS
EXPECTED = [
    ("Al", "q1", "fracción", 0),
    ("Zoë", "q2", "fracción~~x² sums", 1),
    ("Zoë", "q1", "fracción", 0.5),
]

SAVED = {
    "clean": CLEAN.encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "unicode text from excel": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted cells after spaces": "".join(f'"{line}"\n'.replace(",", '", "') for line in CLEAN.splitlines()),
    "titles": 'Term 1\n"Exported\nby",someone,,,\n\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": HEADER + "\n,,,,\n  \n" + ROWS + "\n,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,1.5,\n",
    "header again": CLEAN + HEADER,
    "capitals": HEADER.upper() + ROWS,
    "common names": "User ID,Question,Skill,Is_Correct,Timestamp\n" + ROWS,
    "reversed rows": HEADER + "".join(reversed(ROWS.splitlines(keepends=True))),
    "stray quotation marks": HEADER.replace("\n", ",typed\n") + ROWS.replace("\n", ',5" long\n'),
    "unclosed quotation mark in tabs": (HEADER.replace("\n", ",x\n") + ROWS.replace("2\n", '2,"a\n')).replace(
        ",", "\t"
    ),
    "row names from r": HEADER + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.splitlines())),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_saved_file_reads_as_the_clean_one(write, listing, content):
    assert listing(read_log(write(content))) == EXPECTED


def test_frames_parquet_and_workbooks_read_as_the_file_does(write, listing, tmp_path):
    path = write(CLEAN)
    frame = pl.read_csv(path)
    frame.write_parquet(tmp_path / "log[1].parquet")
    frame.write_excel(tmp_path / "log.xlsx", position="B3")
    with_lists = frame.with_columns(pl.col("kc").str.split("~~"))
    frames = [frame, frame.lazy(), with_lists, pd.read_csv(path), pd.read_csv(path, index_col="student")]
    for source in [*frames, tmp_path / "log[1].parquet", tmp_path / "log.xlsx"]:
        assert listing(read_log(source)) == EXPECTED


def test_pandas_blanks_and_float_ids_read_as_in_a_file(listing):
    frame = pd.DataFrame({"student": [7, 7, None], "kc": ["a", 1, "b"], "correct": [True, None, False]})
    log = read_log(frame)
    assert listing(log) == [("7", "a", "a", 1)]
    assert log.reading.dropped == {"no student": 1, "no result": 1}


def test_pandas_dates_and_lists_are_understood(listing):
    days = pd.Series(["2021-02-14", "2021-02-13"], dtype="datetime64[s]")
    for time in (days, days.dt.tz_localize("UTC")):
        frame = pd.DataFrame({"student": "s", "kc": [["b", "a"], ["a"]], "correct": [1, 0], "time": time})
        assert listing(read_log(frame)) == [("s", "a", "a", 0), ("s", "a~~b", "a~~b", 1)]


def test_a_workbook_gives_every_sheet_of_answers(tmp_path, listing):
    first, second, third = (row.split(",") for row in ROWS.splitlines())
    header = HEADER.strip().split(",")
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        for rows in ([["Read me", "first"]], [header, first, second], [header, third]):
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    log = read_log(tmp_path / "log.xlsx")
    assert listing(log) == EXPECTED
    assert "were not read" in log.reading.notes[0]


def test_several_files_and_a_folder_are_one_log(write, listing, tmp_path):
    lines = ROWS.splitlines(keepends=True)
    paths = [write(HEADER + line, f"{at}.csv") for at, line in enumerate(lines)]
    (tmp_path / "parts").mkdir()
    for path in paths:
        pl.read_csv(path).write_parquet(tmp_path / "parts" / f"{path.stem}.parquet")
    assert listing(read_log(paths)) == listing(read_log(tmp_path / "parts")) == EXPECTED


def test_files_that_overlap_count_an_answer_once(write, listing):
    assert listing(read_log([write(CLEAN, "may.csv"), write(CLEAN, "june.csv")])) == EXPECTED


def test_another_legacy_encoding_is_noted_and_can_be_named(write):
    path = write("student,kc,correct,time\na,дроби,1,1\n", encoding="cp1251")
    assert "--encoding" in read_log(path).reading.notes[0]
    assert read_log(path, encoding="cp1251").kcs == ("дроби",)


def test_ids_are_text_and_never_numbers_or_patterns(write):
    kcs = ["007", "7", "7.0", "NA", "null", "a^2 (b)", ".*", "=1+1", "'=1"]
    log = read_log(write("student,kc,correct\n" + "".join(f"NA,{kc},1\n" for kc in kcs)))
    assert (log.kcs, log.students) == (tuple(sorted(kcs)), ("NA",))


def test_results_have_many_spellings_and_a_blank_is_missing(write):
    cells = ["TRUE", "yes", "Correct", "1.0", "no", "Incorrect", "0", "75%", "1/4", "", "NA", " "]
    log = read_log(write("student,kc,correct\n" + "".join(f"s,k,{cell}\n" for cell in cells)))
    assert log.correct.tolist() == [1, 1, 1, 1, 0, 0, 0, 0.75, 0.25]
    assert log.reading.dropped == {"no result": 3}


def test_marks_are_out_of_a_column_or_of_the_option(write):
    assert read_log(write("student,kc,score,max score\ns,a,2,4\ns,b,2,2\n")).correct.tolist() == [0.5, 1]
    assert read_log(write("student,kc,score\ns,a,50\ns,b,100\n"), max_score=100).correct.tolist() == [0.5, 1]


def test_any_column_can_be_named(write, listing):
    path = write("Wer,item,Thema,kc,Richtig\nx,q,a,other,ja\n")
    log = read_log(path, columns={"student": "wer", "kc": "Thema", "correct": "Richtig"})
    assert listing(log) == [("x", "q", "a", 1)]


BAD = {
    "": "is empty",
    HEADER: "has no answers",
    HEADER + "s,q,k,,1\n": "no result: 1",
    "student,item,kc\ns,q,k\n": "no 'correct' column.*--column correct=NAME",
    "student,item,correct\n" + "".join(f"s,q{n},1\n" for n in range(501)): "--qmatrix",
    "student,kc,correct,correct\ns,k,1,0\n": "two columns named 'correct'",
    "Title\n" + CLEAN + "\ns,q,k,maybe,4\n": "row 7: 'maybe' .* is not a result",
    CLEAN + "s,q,k,85,4\n": "row 5: '85'.*--max-score",
    CLEAN + "s,q,k,-1,4\n": "row 5: '-1'",
    CLEAN + "s,q,k,1,soon\n": "row 5: the time 'soon'",
    CLEAN + "s,q,k,1,inf\n": "row 5: the time 'inf'",
    CLEAN + "s,q,1, or 2,1,4\n": "row 5: there are more cells",
    CLEAN + 's,q,"k,1,4\ns,q,k,1,5\n': "row 5: a quotation mark",
    gzip.compress(CLEAN.encode())[:30]: "incomplete gzip",
    b"PK\3\4\0\0\0\1" * 20: "is not a table",
}


@pytest.mark.parametrize(("content", "message"), BAD.items(), ids=BAD.values())
def test_bad_input_gets_its_cause_and_row(write, content, message):
    with pytest.raises(KcgraphError, match=message):
        read_log(write(content))


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet"])
def test_a_damaged_binary_file_is_named(write, name):
    with pytest.raises(KcgraphError, match=f"{name} cannot be read"):
        read_log(write(CLEAN, name))


def test_bad_options_are_named(write, tmp_path):
    for options, message in [
        ({"columns": {"pupil": "x"}}, "'pupil' is none of"),
        ({"columns": {"kc": "Theme"}}, "no column 'Theme'"),
        ({"qmatrix": tmp_path / "q.csv"}, "does not exist"),
        ({"max_score": 0}, "above 0"),
    ]:
        with pytest.raises(KcgraphError, match=message):
            read_log(write(CLEAN), **options)


def test_free_text_taken_for_the_kc_is_refused():
    kcs = [f"I think it is {n}" for n in range(limits.MAX_KCS + 1)]
    frame = pl.DataFrame({"student": "s", "kc": kcs, "correct": 1})
    assert len(read_log(frame[1:]).kcs) == 5000
    with pytest.raises(KcgraphError, match=r"limit is 5,000.*--column kc=NAME"):
        read_log(frame)


def test_too_many_rows_are_refused_before_they_are_parsed(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANSWERS", 1000)
    with pytest.raises(KcgraphError, match="the limit is 1,000"):
        read_log(write(HEADER + "not,even,a,result,here\n" * 60_000))


def test_a_small_table_that_was_written_comes_back_unchanged(tmp_path):
    names = ["=1+1", "'=x", "-2", "@a", "007", "NA", 'say "hi", twice', "<script>"]
    write_csv(pl.DataFrame({"Dependent": names, "prerequisite": names[::-1]}), tmp_path / "edges.csv")
    edges = read_columns(tmp_path / "edges.csv", ["prerequisite", "dependent"], ["status"])
    assert edges.rows() == list(zip(range(2, 10), names[::-1], names, strict=True))


def test_a_small_table_may_have_no_rows_but_not_lack_a_column(write):
    path = write("prerequisite,dependent\n")
    assert read_columns(path, ["prerequisite", "dependent"]).is_empty()
    with pytest.raises(KcgraphError, match="no column 'kc'"):
        read_columns(path, ["kc"])


def test_two_stray_quotation_marks_do_not_swallow_the_rows_between(write):
    with pytest.raises(KcgraphError, match="row 3: a quotation mark"):
        read_log(write(HEADER + 'a,q1,A,1,1\na,q2,"B,0,2\na,q3,B,1,3\na,q4,C",1,4\n'))


def test_a_large_file_reads_as_a_small_one(write, listing, monkeypatch):
    monkeypatch.setattr("kcgraph.data.text.SMALL_BYTES", 0)
    for name in ("titles", "semicolons and decimal commas", "empty rows", "unicode text from excel"):
        assert listing(read_log(write(SAVED[name]))) == EXPECTED


def test_a_line_or_a_name_past_its_limit_is_refused(write):
    with pytest.raises(KcgraphError, match="line 1: the line is over 4 MB"):
        read_log(write(gzip.compress(b"a" * (5 << 20), 1)))
    with pytest.raises(KcgraphError, match=r"over 10,000 characters.* kc column"):
        read_log(pl.DataFrame({"student": "s", "kc": "k" * 10_001, "correct": 1}))


def test_a_far_cell_is_refused_before_room_is_made_for_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["student", "kc", "correct"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(KcgraphError, match="row 1,048,576 and column 16,384"):
        read_log(tmp_path / "log.xlsx")
