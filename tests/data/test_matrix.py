import pandas as pd
import pytest

from kcgraph.data.qmatrix import read_qmatrix
from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError

MATRIX = "id,A,B,C\n1,1,0,\n2,,1,1\n"
QMATRIX = "item,KC1,KC2\nA,1,0\nB,1,1\nC,0,1\n"
EXPECTED = [("1", "KC1", 1), ("1", "KC1~~KC2", 0), ("2", "KC1~~KC2", 1), ("2", "KC2", 1)]


@pytest.fixture
def read(write, listing):
    """The (student, KCs, result) of a matrix with a Q-matrix."""

    def answers(matrix, qmatrix, **options):
        sources = [
            write(one, name) if isinstance(one, str) else one for one, name in ((matrix, "m"), (qmatrix, "q"))
        ]
        log = read_log(sources[0], qmatrix=sources[1], **options)
        assert (log.reading.format, log.ordered) == ("matrix", False)
        return sorted((student, kcs, correct) for student, _, kcs, correct in listing(log))

    return answers


MATRICES = {
    "clean": MATRIX,
    "from r": '"","A","B","C"\n"1",1,0,NA\n"2",NA,1,1\n',
    "from write.table": '"A" "B" "C"\n"1" 1 0 NA\n"2" NA 1 1\n',
    "no ids": "A,B,C\n1,0,\n,1,1\n",
    "no header": "1\t0\t\n\t1\t1\n",
    "no header but spaces": "1 0 NA\nNA 1 1\n",
    "other columns": "Class 7\nName,Student,Sex,C,b,A,Total\nAl,1,F,,no,yes,1\nBo,2,F,yes,yes,,2\n"
    ",Average,,1,0.5,1,1.5\n",
    "maxima in the header": "id,A /5,B /2,C /4\n1,5,0,\n2,,2,4\n",
    "a row of maxima": "id,A,B,C\nOut of,5,2,4\n1,5,0,\n2,,2,4\n",
}


@pytest.mark.parametrize("matrix", MATRICES.values(), ids=MATRICES)
def test_a_matrix_has_many_forms_and_missing_is_never_wrong(read, matrix):
    assert read(matrix, QMATRIX) == EXPECTED


QMATRICES = {
    "rows in another order": "item,KC1,KC2\nC,0,1\nA,1,0\nB,1,1\n",
    "from r": '"","KC1","KC2"\n"A",1,0\n"B",1,1\n"C",0,1\n',
    "crosses and a description": "Nr,Text,KC1,KC2\nA,Add,x,\nB,Both,X,x\nC,Cut,,x\n",
    "transposed": "skill,A,B,C\nKC1,1,1,0\nKC2,0,1,1\n",
    "no item names": "KC1,KC2\n1,0\n1,1\n0,1\n",
    "no header": "1,0\n1,1\n0,1\n",
    "no header and transposed": "1,1,0\n0,1,1\n",
    "a row for each tag": "item,kc\nA,KC1\nB,KC1\nB,KC2\nC,KC2\n",
    "a row for each item": "Skill;Question\nKC1;a\nKC2 ~~ KC1;b\nKC2;c\n",
    "a row for each kc": 'Skill,Questions\nKC1,"A, B"\nKC2,B; C\n',
    "rows and no header": "A,KC1\nB,KC1~~KC2\nC,KC2\n",
}


@pytest.mark.parametrize("qmatrix", QMATRICES.values(), ids=QMATRICES)
def test_a_q_matrix_has_many_forms(read, qmatrix):
    assert read(MATRIX, qmatrix) == EXPECTED


def test_numbers_that_count_from_zero_do_not_shift_the_items(read):
    assert read("1,0,\n,1,1\n", ",KC1,KC2\n0,1,0\n1,1,1\n2,0,1\n") == EXPECTED
    frames = pd.DataFrame([[1, 0, None], [None, 1, 1]]), pd.DataFrame([[1, 0], [1, 1], [0, 1]])
    assert read(*frames) == [("1", "0", 1), ("1", "0~~1", 0), ("2", "0~~1", 1), ("2", "1", 1)]


def test_a_matrix_with_no_header_may_start_with_ids(read):
    assert read("al,1,0,1\nbo,0,0,0\n", "A,1,0,0\nB,0,1,0\nC,0,0,1\n")[:2] == [
        ("al", "KC1", 1),
        ("al", "KC2", 0),
    ]


def test_a_sparse_matrix_is_not_taken_for_a_research_file(write):
    log = read_log(write("id,A,B,C\n1,1,,\n2,1,0,\n3,0,1,\n4,1,1,1\n"), need_kcs=False)
    assert (log.reading.format, len(log)) == ("matrix", 8)


def test_a_log_with_unknown_columns_is_not_taken_for_a_matrix(write):
    with pytest.raises(KcgraphError, match="--column correct=NAME"):
        read_log(write("student,unit,solved,hinted\n" + "a,x,1,0\na,y,0,1\nb,x,0,1\n" * 2), need_kcs=False)


def test_marks_above_one_are_an_error_and_not_a_loss(write):
    path = write("name,Q1,Q2,Q3\nal,1,0,4\nbo,0,1,2\n")
    with pytest.raises(KcgraphError, match=r"row 2: '4' for the item 'Q3'.*'Out of'"):
        read_log(path, need_kcs=False)
    assert read_log(path, need_kcs=False, max_score=4).correct.max() == 1


def test_gaps_in_the_q_matrix_are_reported(write):
    log = read_log(write(MATRIX), qmatrix=write("item,a,b,c\nA,1,1,0\nB,0,0,0\n", "q.csv"))
    untagged, unused, identical, _ = log.reading.notes
    assert "no KC for these items: 'B', 'C'" in untagged
    assert "no answered item: 'c'" in unused
    assert "always tagged together" in identical
    assert log.reading.dropped["no KC"] == 3


def test_a_second_column_of_kcs_in_the_q_matrix_is_named(write):
    assert read_qmatrix(write("Question,Topic,Skill\nQ1,Number,Sums\n")).notes == (
        "Not read in the Q-matrix: 'Topic'.",
    )


def test_a_q_matrix_may_name_its_kcs_and_keeps_guarded_text(write):
    qmatrix = read_qmatrix(write("item,kc,name\n'-1,'=k,Sums\n007,k2,\n7,,\n"))
    assert (qmatrix.tags, qmatrix.kc_names) == ({"-1": ("=k",), "007": ("k2",), "7": ()}, {"=k": "Sums"})


@pytest.mark.parametrize(
    ("qmatrix", "message"),
    [
        ("item,kc\nx,a\ny,b\nz,c\n", "No item of the log is in"),
        ("1,0,1,0\n0,1,0,1\n", "no item names"),
        ("item,a,b\nA,1,0\nB,2,1\n", "row 3: '2' is not 0 or 1"),
        ("item,kc\nA,\nB,\n", "Fill in its kc column"),
    ],
)
def test_a_q_matrix_that_does_not_fit_says_why(read, qmatrix, message):
    with pytest.raises(KcgraphError, match=message):
        read(MATRIX, qmatrix)


def test_the_row_numbers_of_r_match_by_position(read):
    assert (
        read('"V1" "V2" "V3"\n"1" 1 0 NA\n"2" NA 1 1\n', '"KC1" "KC2"\n"1" 1 0\n"2" 1 1\n"3" 0 1\n')
        == EXPECTED
    )
