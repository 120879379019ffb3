import polars as pl
import pytest

from kcgraph import KcgraphError
from kcgraph.graphs.constraints import Constraints, RoughMap

KCS = ("007", "add", "k3", "k4", "k5")
NAMES = {"k3": "Fractions", "k4": "Twin", "k5": "Twin", "007": "add"}


def test_kcs_are_found_by_id_or_name_and_an_id_wins():
    constraints = Constraints.read(
        [("add", "Fractions"), ("add", "k3")], [("k3", "add"), ("007", "k4")], KCS, NAMES
    )
    assert constraints == Constraints(required=((1, 2),), forbidden=((0, 3), (2, 1)))


def test_no_lists_and_empty_lists_constrain_nothing():
    assert Constraints.read(None, [], KCS, NAMES) == Constraints()


@pytest.mark.parametrize(
    ("require", "forbid", "message"),
    [
        ([("add", "k3")], [("add", "Fractions")], "'add' -> 'Fractions' is both required and forbidden"),
        (
            [("add", "k3"), ("k3", "k4"), ("k4", "add")],
            None,
            "cycle: 'Fractions' -> 'Twin' -> 'add' -> 'Fractions'",
        ),
        ([("k3", "Fractions")], None, "row 1: 'Fractions' cannot be its own prerequisite"),
        (
            None,
            [("add", "k3"), ("add", "fraction")],
            "row 2: there is no KC 'fraction'. Did you mean 'Fractions'",
        ),
        ([("7", "add")], None, "Did you mean '007'"),
        ([("Twin", "add")], None, "several KCs are named 'Twin'.*'k4', 'k5'"),
    ],
)
def test_impossible_constraints_are_refused(require, forbid, message):
    with pytest.raises(KcgraphError, match=message):
        Constraints.read(require, forbid, KCS, NAMES)


VERDICTS = pl.DataFrame(
    [("add", "k3", "accept"), ("k3", "k4", "reject"), ("k5", "k4", "reverse")],
    ["prerequisite", "dependent", "verdict"],
    orient="row",
)


@pytest.mark.parametrize("option", ["require", "forbid", "verdicts"])
def test_verdicts_mean_the_same_under_any_option(option):
    sources = {"require": None, "forbid": None} | {option: VERDICTS}
    assert Constraints.read(kcs=KCS, names=NAMES, **sources) == Constraints(((1, 2), (3, 4)), ((2, 3),))


def test_an_edge_with_no_verdict_is_left_open():
    verdicts = VERDICTS.with_columns(verdict=pl.Series([None, "reject", None]))
    assert Constraints.read(None, None, KCS, NAMES, verdicts) == Constraints(forbidden=((2, 3),))
    with pytest.raises(KcgraphError, match="no edge has a verdict"):
        Constraints.read(None, None, KCS, NAMES, VERDICTS.drop("verdict"))


def test_a_rough_map_may_have_cycles_and_cover_more_than_the_log():
    rows = [("ADD", "fractions", 0.9), ("k3", "add", None), ("k3", "Calculus", 0.5), ("k4", "k4", 1.0)]
    rough = RoughMap.read(pl.DataFrame(rows, ["from", "to", "confidence"], orient="row"), KCS[1:], NAMES)
    assert rough == RoughMap({(0, 1): 0.9, (1, 0): None}, lacking=("Calculus",))
    assert rough.notes == ["The map has 1 KC that the log lacks: 'Calculus'."]


def test_a_rough_map_of_another_course_is_refused():
    with pytest.raises(KcgraphError, match=r"No edge of the map joins.*no KC 'Verbs'"):
        RoughMap.read([("Verbs", "add")], KCS, NAMES)
