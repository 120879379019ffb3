import json
import os
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kcgraph
from kcgraph import KcgraphError
from kcgraph.cli.main import main
from tests.agents.models import Scripted


def by_id(items, **options):
    return {kc.kc: kc for kc in kcgraph.name(items, **options).kcs}


def test_the_subject_comes_before_words_that_every_item_has(item_text):
    kcs = by_id(item_text)
    assert set(kcs["k1"].keywords[:3]) == {"fractions", "common", "denominator"}
    assert set(kcs["k2"].keywords[:3]) == {"slope", "straight", "line"}
    assert set(kcs["k3"].keywords[:2]) == {"area", "circle"}
    assert kcs["k2"].name == "Straight line"


@pytest.mark.parametrize(
    ("phrase", "name"),
    [
        ("area of a circle", "Area of a circle"),
        ("self-assessment", "Self-assessment"),
        ("theorem of Pythagoras", "Theorem of Pythagoras"),
    ],
)
def test_a_name_keeps_the_words_that_join_a_phrase(item_text, phrase, name):
    texts = [f"What is the {phrase}?", f"Why is the {phrase} so?"]
    items = pl.DataFrame({"item": ["a", "b"], "kc": "new", "text": texts})
    assert by_id(pl.concat([item_text.head(6), items]))["new"].name == name


def test_the_question_counts_for_more_than_the_story_before_it():
    items = pl.DataFrame({"kc": ["1"], "text": ["Mia bought apples, pears and plums. What is the ratio?"]})
    assert by_id(items)["1"].keywords.index("ratio") < by_id(items)["1"].keywords.index("plums")


def test_keywords_are_ten_different_words_of_the_kcs_own_text(item_text):
    keywords = by_id(item_text)["k1"].keywords
    text = " ".join(item_text.filter(kc="k1")["text"]).lower()
    assert len(set(keywords)) == 10
    assert all(word.isalpha() and word in text for word in keywords)


UNIT = {
    "light": "In photosynthesis, how do chloroplasts in a leaf absorb light?",
    "water": "In photosynthesis, why do chloroplasts in a leaf split water?",
    "sugar": "In photosynthesis, where do chloroplasts in a leaf store sugar?",
}
LONG = (
    "Chloroplasts in a leaf absorb light, split water and store sugar. Count membranes, stacks and pigments."
)


@pytest.mark.parametrize(
    ("lenders", "text", "borrows"), [(3, LONG, True), (2, LONG, False), (3, LONG.split(".")[0], False)]
)
def test_a_wordy_kc_borrows_the_subject_of_several_related_kcs(item_text, lenders, text, borrows):
    rows = [(kc, kc, question) for kc, question in [*list(UNIT.items())[:lenders], ("new", text)]]
    kcs = by_id(pl.concat([item_text, pl.DataFrame(rows, item_text.columns, orient="row")]))
    assert (kcs["new"].keywords[-1] == "photosynthesis") == borrows
    assert "photosynthesis" not in [*kcs["new"].keywords[:-1], *kcs["k1"].keywords]
    assert "photosynthesis" not in kcs["new"].name.lower()


def test_an_item_on_another_subject_is_not_typical(item_text):
    stray = pl.DataFrame({"item": ["stray"], "kc": ["k3"], "text": ["Conjugate a French verb."]})
    assert sorted(by_id(pl.concat([stray, item_text]))["k3"].typical_items) == ["k3-0", "k3-1", "k3-2"]


def test_hints_and_feedback_count_as_text():
    items = pl.DataFrame(
        {
            "kc": ["1", "2"],
            "Question": ["3 + 4 = ?", "3 x 4 = ?"],
            "Hint 1": ["Count on", None],
            "Feedback": [None, "Multiplication is repeated addition"],
        }
    )
    kcs = by_id(items)
    assert kcs["1"].keywords == ("count",)
    assert kcs["2"].keywords[0] == "multiplication"


def test_kcs_with_the_same_items_still_get_different_names(item_text):
    twins = item_text.with_columns(kc=pl.col("kc").replace("k3", "a~~b~~c~~d~~e"))
    kcs = by_id(twins)
    assert [kcs[kc].items for kc in "abcde"] == [3] * 5
    assert len({kc.name.casefold() for kc in kcs.values()}) == 7


def test_one_kc_alone_is_named(item_text):
    assert set(by_id(item_text.filter(kc="k2"))["k2"].keywords[:5]) >= {"slope", "line"}


@pytest.mark.parametrize("others", [0, 9])
def test_a_kc_without_words_keeps_its_id(item_text, others):
    sums = pl.DataFrame({"item": ["sum"], "kc": ["007"], "text": ["1 + 2 = ?"]})
    naming = kcgraph.name(pl.concat([sums, item_text.head(others)]))
    assert (naming.kcs[0].name, naming.kcs[0].keywords) == ("007", ())
    assert "keep their ids" in naming.summary()


def test_chinese_items_get_chinese_names():
    texts = [
        "求三角形的面积",
        "这个三角形有几条边",
        "已知三角形周长",
        "解方程并检验",
        "列方程求速度",
        "该方程有几个根",
    ]
    kcs = by_id(pl.DataFrame({"kc": list("aaabbb"), "text": texts}))
    assert (kcs["a"].keywords[0], kcs["b"].keywords[0]) == ("三角形", "方程")


PIECES = [
    "<p>",
    "</b>",
    "<",
    "&amp;",
    "$",
    "\\frac",
    " of ",
    " the ",
    "-",
    "?",
    " ",
    "Slope",
    "area",
    "面积",
    "ß",
    "\0",
]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "a~~c"]), st.lists(st.sampled_from(PIECES))), min_size=1)
)
def test_any_text_gives_each_kc_a_name_of_its_own(rows):
    items = pl.DataFrame([(kc, "1 " + "".join(pieces)) for kc, pieces in rows], ["kc", "text"], orient="row")
    kcs = kcgraph.name(items).kcs
    assert len({kc.name.casefold() for kc in kcs}) == len({part for kc, _ in rows for part in kc.split("~~")})
    assert all(len(set(kc.keywords)) == len(kc.keywords) for kc in kcs)


def test_the_command_writes_the_same_bytes_whatever_the_hash_seed(item_text, tmp_path):
    item_text.write_csv(tmp_path / "items.csv")
    for seed in "12":
        command = [sys.executable, "-m", "kcgraph", "name", tmp_path / "items.csv", "--out", tmp_path / seed]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed})
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    assert (tmp_path / "1").read_bytes().startswith(b"kc,name,keywords,")


def test_the_input_is_never_written_over(item_text, tmp_path, capsys):
    path = tmp_path / "items.csv"
    item_text.write_csv(path)
    assert main(["name", str(path), "--out", str(path)]) == 1
    assert "is an input" in capsys.readouterr().err
    assert pl.read_csv(path).equals(item_text)


def test_its_own_file_is_replaced_until_it_has_been_edited(item_text, tmp_path):
    out = tmp_path / "names.csv"
    kcgraph.name(item_text.head(3), out)
    kcgraph.name(item_text, out)
    edited = out.read_text("utf-8").replace("k2,Straight line", "k2,Gradients")
    out.write_text(edited, encoding="utf-8")
    with pytest.raises(KcgraphError, match=r"names\.csv"):
        kcgraph.name(item_text, out)
    assert "k2,Gradients" in out.read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,kc\n1,a\n", "no column 'text'"),
        ("item,text\n1,Slope\n", "gives no item a KC"),
        ("item,kc,text\n", "has no text"),
        ("item,kc,text\n1,a,Slope\n,a,Area\n", "row 3: the item is blank"),
    ],
)
def test_bad_input_is_refused_with_its_cause(content, message, tmp_path):
    (tmp_path / "items.csv").write_text(content, encoding="utf-8")
    with pytest.raises(KcgraphError, match=message):
        kcgraph.name(tmp_path / "items.csv")


def test_a_model_names_kcs_and_a_bad_or_repeated_reply_costs_one_name(item_text):
    reply = json.dumps({"name": "Adding fractions"})
    model = Scripted(lambda request: "Sure! How about this?" if "slope" in request.prompt.user else reply)
    naming = kcgraph.name(item_text, llm=model)
    assert [kc.name for kc in naming.kcs] == [
        "Adding fractions",
        "Straight line",
        by_id(item_text)["k3"].name,
    ]
    assert "gave none for 1 of the KCs" in naming.summary()
    assert any("denominator" in request.prompt.user for request in model.requests)
    assert not any("denominator" in request.prompt.system for request in model.requests)


def test_a_model_that_answers_nothing_is_an_error_and_nothing_is_written(item_text, tmp_path):
    with pytest.raises(KcgraphError, match="answered none"):
        kcgraph.name(item_text, tmp_path / "names.csv", llm=Scripted(lambda request: "Sure!"))
    assert not (tmp_path / "names.csv").exists()


def test_replies_are_not_paid_for_again_after_a_run_that_could_not_write(item_text, tmp_path):
    out = tmp_path / "names.csv"

    def reply(request):
        return json.dumps({"name": f"About {request.prompt.data['keywords'][0]}"})

    def reply_and_take_the_file(request):
        out.write_text("someone else's", encoding="utf-8")
        return reply(request)

    with pytest.raises(KcgraphError, match=r"names\.csv"):
        kcgraph.name(item_text, out, llm=Scripted(reply_and_take_the_file))
    out.unlink()
    model = Scripted(reply)
    assert all(kc.name.startswith("About") for kc in kcgraph.name(item_text, out, llm=model).kcs)
    assert model.requests == []
