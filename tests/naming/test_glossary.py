import polars as pl
import pytest

import kcgraph
from kcgraph import KcgraphError
from kcgraph.data.read import read_log
from kcgraph.naming.glossary import is_bare_id, name_log_kcs


def log_of(items):
    return read_log(items.select("item", "kc", student=pl.lit("s"), correct=1))


@pytest.mark.parametrize(
    "kc", ["k017", "311", "KC_4", "skill 12", "1.2.3", "6.RP.A.1", "B", "ab47a71e83034210b800"]
)
def test_ids_are_recognised(kc):
    assert is_bare_id(kc)


@pytest.mark.parametrize(
    "kc", ["Slope", "pi", "Add 2", "2D shapes", "a^2 (b)", "分数1", "times-7", "GCD", "log2"]
)
def test_readable_names_are_not_ids(kc):
    assert not is_bare_id(kc)


@pytest.mark.parametrize("columns", [["item", "kc", "text"], ["item", "text"]])
def test_only_ids_are_renamed_and_every_kc_is_described(item_text, columns):
    items = item_text.with_columns(pl.col("kc").replace("k3", "Round things"))
    found = name_log_kcs(items.select(columns), log_of(items))
    assert found.names[0] == "Round things" and "circle" in found.descriptions[0]
    assert found.names[2] == "Straight line"
    assert found.note.startswith("2 of 3")


def test_a_new_name_never_repeats_one_that_is_kept(item_text):
    items = item_text.with_columns(pl.col("kc").replace("k3", "straight line"))
    assert len({name.casefold() for name in name_log_kcs(items, log_of(items)).names}) == 3


def test_an_edited_output_of_name_is_used_as_written(item_text, tmp_path):
    path = tmp_path / "names.csv"
    kcgraph.name(item_text, path)
    path.write_text(path.read_text("utf-8").replace("k2,Straight line", "k2,Gradients"), encoding="utf-8")
    found = name_log_kcs(path, log_of(item_text))
    assert found.names[1] == "Gradients" and "slope" in found.descriptions[1]


def test_names_that_repeat_are_told_apart_and_blank_ones_keep_the_id(item_text):
    names = pl.DataFrame({"kc": ["k1", "k2", "k3"], "name": ["Maths", "maths", None]})
    assert name_log_kcs(names, log_of(item_text)).names == ("Maths", "maths (k2)", "k3")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"kc": ["x"], "name": ["Slope"]}, "No KC of the log"),
        ({"item": ["x"], "text": ["Slope"]}, "No item of the log"),
        ({"kc": ["k1", "k1"], "name": ["Slope", "Area"]}, "row 2: 'k1' is given a second name"),
    ],
)
def test_a_file_that_does_not_fit_the_log_is_refused(item_text, columns, message):
    with pytest.raises(KcgraphError, match=message):
        name_log_kcs(pl.DataFrame(columns), log_of(item_text))
