import polars as pl
import pytest

from kcgraph.naming.text import content_words, plain_text


def plain(text):
    return plain_text(pl.Series([text]))[0]


def words(*texts):
    return content_words(plain_text(pl.Series(texts)))["word"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '<p class="q">Find the <b>a</b>rea&nbsp;of a circle</p><p>Radius</p>',
            "Find the area of a circle Radius",
        ),
        ("&lt;div style=&quot;color: red&quot;&gt;Slope&lt;/div&gt;", "Slope"),
        ("<style>p {margin: 0}</style><script>alert(1)</script><!-- old -->Slope", "Slope"),
        ('<img src="data:image/png;base64,AAAA"> See https://example.org/a for caf&eacute;', "See for café"),
        ("If a<b and c>d, or x < 3 and y > 2", "If a<b and c>d, or x < 3 and y > 2"),
        ("<p>Make a List&lt;String&gt;</p>", "Make a List<String>"),
        ("<p>Speed</p><p>x<sup>2</sup><br>time", "Speed x 2 time"),
        ("<p>If $a<b$ and x<y, which is larger?</p>", "If a<b and x<y, which is larger?"),
        ("Make a List<String>", "Make a List<String>"),
        (r"$\frac{3}{4} \cdot \text{speed}$ and \(\sin\theta\)", "3 4 speed and sin"),
        (r"\begin{align} \color{red}{mass} \\ volume \end{align}", "mass volume"),
        ("Apples cost $3 and pears $4", "Apples cost $3 and pears $4"),
    ],
)
def test_markup_goes_and_content_stays(text, expected):
    assert plain(text) == expected


def test_function_words_go_only_in_their_own_language():
    assert words("Wie groß ist die Fläche?") == ["groß", "fläche"]
    assert words("The son rolls a die with his friend") == ["son", "rolls", "die", "friend"]


def test_letters_keep_their_marks():
    assert words("त्रिभुज क्षेत्रफल", "Площадь круга", "fraccio\u0301n") == [
        "त्रिभुज",
        "क्षेत्रफल",
        "площадь",
        "круга",
        "fracción",
    ]


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["求三角形的面积", "这个三角形有几条边", "已知三角形周长"], "三角形"),
        (["二次方程式を解きなさい", "次の二次方程式の解を求めよ"], "二次方程式"),
        (["グラフの傾きを求めなさい", "直線のグラフをかきなさい"], "グラフ"),
        (["หาพื้นที่ของวงกลม", "คำนวณพื้นที่สามเหลี่ยม", "วัดพื้นที่ห้อง"], "พื้นที่"),
    ],
)
def test_words_are_found_in_scripts_without_spaces(texts, word):
    assert words(*texts).count(word) == len(texts)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("angle angles property properties speed", [0, 0, 1, 1, 2]),
        ("La ecuación y las ecuaciones de los triángulos, con un triángulo", [0, 0, 1, 1]),
        ("Площадь круга или площади кругов", [1, 0, 1, 0]),
    ],
)
def test_forms_of_a_word_share_a_term_in_the_language_of_the_course(text, terms):
    assert content_words(pl.Series([text]))["term"].to_list() == terms


def test_a_short_passage_is_taken_to_be_in_the_language_of_the_course():
    assert words("Which of these is the side?", "Roll a die") == ["side", "roll", "die"]


def test_the_subjects_of_school_mathematics_are_not_stop_words():
    subjects = "area line number point order value zero mean side interest half greater"
    assert words(subjects) == subjects.split()
