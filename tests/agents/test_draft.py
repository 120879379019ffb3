"""A map from names alone, which ``learn --prior`` takes."""

from itertools import pairwise

import polars as pl
import pytest

import kcgraph
from kcgraph.agents.backends.backend import Reply
from kcgraph.agents.backends.mock import MapBackend
from kcgraph.cli.main import main
from kcgraph.naming.kc_list import read_kcs
from tests.agents.models import Scripted, in_turn

SKILLS = ["Counting", "Addition", "Angles: acute, obtuse", "Long multiplication"]
KNOWN = "prerequisite,dependent,confidence\nCounting,Addition,0.9\nAddition,Long multiplication,0.8\n"
KNOWN += "Long multiplication,Counting,0.3\nLatin,Addition,1\n"


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "known.csv").write_text(KNOWN)
    (tmp_path / "skills.txt").write_text("\n".join(SKILLS))


def test_the_weakest_edge_of_a_cycle_goes_and_an_edited_draft_is_kept(tmp_path, capsys):
    command = ["draft", "skills.txt", "--llm", "mock:known.csv", "--out", "map.csv"]
    assert main(command) == main(command) == 0
    assert "Counting -> Addition (90%)" in capsys.readouterr().out
    rows = pl.read_csv("map.csv").select("prerequisite", "dependent", "confidence").rows()
    assert rows == [("Counting", "Addition", 0.9), ("Addition", "Long multiplication", 0.8)]
    (tmp_path / "map.csv").write_text("prerequisite,dependent\nmine,too\n")
    assert main(command) == 1
    assert "mine" in (tmp_path / "map.csv").read_text()


def test_learn_takes_a_draft_as_its_prior():
    course = kcgraph.simulate(kcs=8, students=15, answers=40)
    kcgraph.draft(course.log.select("kc"), "map.csv", llm=MapBackend(course.truth))
    assert kcgraph.compare(kcgraph.learn(course.log, prior="map.csv"), course.truth).f1 > 0.85


@pytest.mark.parametrize(
    "text",
    [
        'Counting\r\n\r\nAddition \r\n"Angles: acute, obtuse"\r\nLong multiplication\r\nAddition\r\n',
        "Skill\nCounting\nAddition\nAngles: acute, obtuse\nLong multiplication",
        "Year 7\nid;Name\n1;Counting\n2;Addition\n3;Angles: acute, obtuse\n4;Long multiplication",
        "student\tkc\na\tCounting~~Addition\na\tAngles: acute, obtuse\nb\tLong multiplication",
    ],
)
def test_a_list_of_skills_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "skills.csv").write_bytes(text.encode("utf-8-sig"))
    assert list(read_kcs("skills.csv").names) == SKILLS


def test_bare_ids_are_named_from_item_text():
    texts = ["Add the fractions", "Add these fractions", "Find the triangle area", "The triangle area is"]
    glossary = read_kcs(pl.DataFrame({"kc": ["k01", "k01", "k02", "k02"], "text": texts}))
    assert glossary.ids == ["k01", "k02"]
    assert "fraction" in glossary.names[0].lower()
    assert "triangle" in glossary.descriptions[1]


@pytest.mark.parametrize(
    ("kcs", "llm", "cause"),
    [
        (SKILLS, "mock", "needs a model"),
        (["One"], "mock:known.csv", "1 KC"),
        (["a", "b"], "mock:known.csv", "none of the course"),
        (SKILLS, in_turn(Reply("no")), "answered none"),
        (SKILLS, in_turn('{"skills": [], "reason": "", "value": 1}'), "about none"),
    ],
)
def test_a_draft_that_cannot_be_made_says_why(kcs, llm, cause):
    with pytest.raises(kcgraph.KcgraphError, match=cause):
        kcgraph.draft(kcs, llm=llm)


def test_skills_that_the_budget_did_not_reach_are_named():
    names = [f"Skill {number}" for number in range(40)]
    model = Scripted(MapBackend(list(pairwise(names))).complete)
    result = kcgraph.draft(names, llm=model, max_calls=1)
    assert len(result.unanswered) == 40 - len(model.requests[0].prompt.data["ask"])
    assert "--max-calls" in result.summary()
