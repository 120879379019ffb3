"""Codes for results, the advice on cells that are none, and cells with several KCs."""

import pytest

from kcgraph.cli.main import main
from kcgraph.data.read import read_log
from kcgraph.errors import KcgraphError


def long_log(cells):
    return "student,item,kc,correct,time\n" + "".join(f"s,q,k,{cell},{at}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "advised", "options", "results"),
    [
        ("1 2 1 1", "--wrong=2", {"wrong": 2}, [1, 0, 1, 1]),
        ("1 2.0 1", "--right=2.0", {"right": "2", "wrong": ["1"]}, [0, 1, 0]),
        ("1 -1 0", "--missing=-1", {"missing": -1}, [1, 0]),
        ("1 9 0 99", "--missing=9", {"missing": [9, 99]}, [1, 0]),
        ("Correct Nearly", "--partial=Nearly", {"partial": "nearly"}, [1, 0.5]),
        ("O X F", "--right=O", {"right": "o", "wrong": "x", "missing": "f"}, [1, 0]),
        ("0 1 2 4", "--max-score", {"max_score": 4}, [0, 0.25, 0.5, 1]),
    ],
)
def test_advice_fits_and_gives_the_right_results(write, cells, advised, options, results):
    path = write(long_log(cells.split()))
    with pytest.raises(KcgraphError, match=advised) as refusal:
        read_log(path)
    assert ("--max-score" in str(refusal.value)) == ("max_score" in options)
    assert read_log(path, **options).correct.tolist() == results


def test_where_two_is_right_one_must_be_declared(write, capsys):
    path = str(write(long_log("1221")))
    assert main(["check", path, "--right=2"]) == 1
    assert main(["check", path, "--right=2", "--wrong=1", "--missing=-1"]) == 0
    assert "50% correct" in capsys.readouterr().out
    with pytest.raises(KcgraphError, match="two meanings"):
        read_log(path, right=2, wrong="2.0")


def test_a_blank_beside_ticks_may_be_declared_wrong(write):
    assert sorted(read_log(write("Name,Q1,Q2\nAna,✔️,\nBo,krank,Abs.\n"), wrong="").correct) == [0, 1]


@pytest.mark.parametrize(
    "table",
    [
        "student,Q1,Q2,Q3\nKey,T,F,b\nana,T,t,B\n",
        "Answer key,T,F,b\nName,Q1,Q2,Q3\nana,T,T,B\n",
        "student,item,response,correct answer\nana,Q1,Yes,Yes\nana,Q2,Yes,No\nana,Q3,0.50,0.5\n",
        "student,item,answer,correct\nana,Q1,A,A\nana,Q2,A,C\nana,Q3,b,B\n",
    ],
)
def test_responses_are_marked_against_a_key(write, listing, table):
    marks = {item: mark for _, item, _, mark in listing(read_log(write(table)))}
    assert marks == {"Q1": 1, "Q2": 0, "Q3": 1}


def tagged(write, cells):
    rows = "".join('s,"{}",1\n'.format(cell.replace('"', '""')) for cell in cells)
    return read_log(write("student,kc,correct\n" + rows))


@pytest.mark.parametrize(
    "form",
    [
        *("{};{}", "{}, {}", "{}|{}", "{} / {}", "{} + {}", "{} & {}", "{} and {}", "{}_{}", "{}\n{}"),
        *(
            "{}::{}",
            "{} && {}",
            "{}\u3001{}",
            "[{}, {}]",
            "['{}', '{}']",
            '["{}","{}"]',
            'c("{}", "{}")',
            "{{{},{}}}",
        ),
    ],
)
def test_a_cell_is_split_where_its_parts_are_kcs(write, form):
    log = tagged(write, ["Long sums", "Ratio", "Area", form.format("Long sums", "Ratio")])
    assert (log.kcs, len(log.tag_kc)) == (("Area", "Long sums", "Ratio"), 5)


@pytest.mark.parametrize(
    ("cells", "kcs"),
    [
        (["Mean", "Mean, median and mode", "Angles, acute", "Angles, obtuse"], 4),
        (["Ratio, rates", "Area", "Ratio, rates, Area"], 2),
        (["a", "a; b"], 2),
        (["a", "b", "a::b", "a::c"], 3),
        (["Sums", "Ratio", "Ratio::Sums", "Ratio::Maps", "Area::Circles"], 5),
        (["a;b", "b;c", "a;c"], 3),
        (["A", "B", "C", "A, B", "B, C", "C, D"], 4),
        (["1", "2", "1.2", "1-2", "1,5"], 5),
        (["a", "b", "a;b", "a~~b"], 3),
        (["Interval [0, 1]", "speed km/h"], 2),
    ],
)
def test_a_name_that_only_holds_a_joiner_stays_whole(write, cells, kcs):
    assert len(tagged(write, cells).kcs) == kcs


def test_kcs_may_stand_in_numbered_columns_and_another_column_is_named(write, listing, notes):
    log = read_log(write("student,item,Skill 1,Skill 2,strand,correct\ns,q,a,b,x,1\ns,p,a,,x,0\n"))
    assert [kcs for _, _, kcs, _ in listing(log)] == ["a~~b", "a"]
    assert "not read: 'strand'" in notes(log)
    assert log.reading.columns == {
        "student": "student",
        "item": "item",
        "kc": "Skill 1 + Skill 2",
        "correct": "correct",
    }


@pytest.mark.parametrize("header", ["item_id,knowledge_code", "QuestionId,SubjectId"])
def test_a_q_matrix_may_have_lists(write, header):
    qmatrix = write(f'{header}\n1,[1]\n2,"[1, 2]"\n3,[]\n', "q.csv")
    log = read_log(write("user_id,item_id,score\n1,1,1\n1,2,0\n1,3,0\n"), qmatrix=qmatrix)
    assert (log.kcs, len(log)) == (("1", "2"), 2)
