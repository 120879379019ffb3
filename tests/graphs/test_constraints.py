import pytest

from kcgraph import KcgraphError
from kcgraph.graphs.constraints import Constraints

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
