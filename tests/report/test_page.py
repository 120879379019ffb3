"""The report in a real browser. These tests skip where there is none."""

import csv
import re
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest

from kcgraph.graphs.edge_list import read_edges
from kcgraph.report.page import report_page
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.runs.handmade import HOSTILE, arithmetic, chain_of, graph_of, guess, run_of, supported

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def desktop(browser):
    return browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)


@pytest.fixture
def show(desktop, tmp_path):
    """Opens a run's page, which must raise no error and fetch nothing."""
    path, errors, requests, tabs = tmp_path / "report.html", [], set(), []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda sent: requests.add(sent.url),
    }

    def open_page(run, tab=desktop):
        page = report_page(run.kc_graph, run.overview, run.mastery, run.history, run.transcript)
        path.write_text(page, encoding="utf-8")
        tab.set_default_timeout(10_000)
        tab.emulate_media(media="screen")
        for event, listener in listeners.items():
            tab.on(event, listener)
        tabs.append(tab)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tabs[0].remove_listener(event, listener)
    assert (errors, requests) == ([], {path.as_uri()})


def with_guesses():
    """The likely edges are a -> b -> c -> d."""
    likely = [supported("a", "b"), supported("b", "c", 0.696), guess("c", "d", 0.55)]
    return run_of(graph_of([*likely, guess("d", "e", 0.497), guess("e", "f", 0.2)]))


@pytest.fixture(scope="module")
def large():
    course = simulate_course(CourseSpec(kcs=200, students=1, answers=1))
    return run_of(graph_of([supported(*edge) for edge in course.truth], course.log.kcs))


def lit(page):
    return set(page.locator("#viewport .kc:not(.faded) > title").all_text_contents())


def seen(page, selector):
    return page.locator(f"{selector} >> visible=true").all_text_contents()


def title(page):
    return page.inner_text("#panel h2")


def zoom(page):
    return page.locator("#viewport > svg").bounding_box()["width"]


def inside(page, inner, outer):
    a, b = (page.locator(selector).bounding_box() for selector in (inner, outer))
    return all(0 <= a[at] - b[at] <= b[size] - a[size] for at, size in (("x", "width"), ("y", "height")))


def touch(page, moments):
    """Each moment has the place of each finger."""
    session = page.context.new_cdp_session(page)
    kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
    for kind, fingers in zip(kinds, [*moments, []], strict=True):
        session.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in fingers]}
        )


def downloaded(page):
    with page.expect_download() as download:
        page.click("#edges .download")
    return download.value.path()


def verdict_rows(page):
    with downloaded(page).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_choosing_a_skill_shows_what_it_needs_and_leads_to(show):
    page = show(run_of(arithmetic()))
    page.locator(".kc", has_text="Multiplication").click()
    assert lit(page) == {"Counting", "Addition", "Multiplication", "Division"}
    panel = page.inner_text("#panel")
    assert "25% of the students have mastered it" in panel
    assert "40 students gave 400 answers, and 41% were right" in panel
    assert re.search(r"Needs\s+Addition\s+supported 99%\s+Through these, 1 more skill", panel)
    page.keyboard.press("Escape")
    assert len(lit(page)) == 7


def test_an_edge_shows_its_evidence_and_what_each_source_added(show):
    sources = {"from_answers": 3.0, "from_pathways": 0.05, "from_model": -0.5}
    edges = [
        supported("a", "b", model_opinion=-0.3, model_reason="Not so.", recurrence=0.75, **sources),
        supported("b", "c", rate_with=0.3),
        guess("c", "d", 0.6),
        replace(supported("d", "e"), status="required", answers_support=True),
    ]
    page = show(run_of(graph_of(edges)))
    for ends, words in {
        "a → b": "With a mastered, 80% of answers on b were right",
        "b → c": "do not run the way that a prerequisite's should",
        "c → d": "Too few tried",
        "d → e": "the answers alone support it too",
    }.items():
        page.locator("#edges a", has_text=ends).click()
        assert words in page.inner_text("#panel")
    page.locator(".edge", has_text="a → b").click()
    assert seen(page, "#panel li b") == ["strongly for", "neither way", "a little against"]
    assert all(words in page.inner_text("#panel") for words in ("Not so.", "75% of the reruns"))


def test_the_map_opens_without_guesses_and_no_advice_rests_on_them(show):
    page = show(with_guesses())
    assert (page.locator(".edge:visible").count(), page.locator("[data-row]:visible").count()) == (3, 3)
    page.check("#guesses")
    assert page.locator(".edge.guess:visible").count() == 2
    assert seen(page, "[data-row] td:nth-child(3)") == ["49%", "55%", "70%", "20%", "98%"]
    assert seen(page, ".steps a") == ["a", "b", "c", "d"]
    assert set(seen(page, "[aria-label=Bottlenecks] a")) == {"a", "b", "c"}


def test_the_table_and_the_advice_follow_the_filters_by_the_figure_shown(show):
    page = show(with_guesses())
    page.fill("#confidence", "70")
    assert seen(page, "[data-row] a") == ["b → c", "a → b"]
    assert seen(page, ".steps a") == ["a", "b", "c"]
    page.fill("#confidence", "80")
    assert seen(page, "[aria-label=Bottlenecks] a") == ["a"]
    page.fill("#confidence", "0")
    page.check("#supported")
    assert page.locator(".edge:visible").count() == 2
    assert seen(page, ".steps a") == ["a", "b", "c"]


def test_with_no_likely_edge_the_page_says_what_it_cannot_tell_and_what_would_help(show):
    page = show(run_of(graph_of([guess("a", "b")]), empty_reason="The answers show nothing."))
    assert all(
        words in page.inner_text(".notice") for words in ("show nothing", "--prior", "--llm", "students")
    )
    assert "cannot tell what holds students back" in page.inner_text(".advice")
    page.click("#panel .show-guesses button")
    assert seen(page, "[data-row] a") == ["a → b"]
    page.go_back()
    page.click("#panel .review")
    assert title(page) == "a → b"


def test_the_teaching_order_keeps_unrelated_strands_apart(show):
    page = show(run_of(graph_of([supported(*pair) for pair in ("ab", "xy", "xz")])))
    assert [strand.split() for strand in seen(page, ".steps")] == [["x", "y", "z"], ["a", "b"]]


def test_a_review_goes_from_the_most_doubtful_and_outlasts_a_reload(show):
    page = show(with_guesses())
    page.click("#panel .review")
    for ends, press in (("c → d", "[value=reject]"), ("b → c", ".skip"), ("a → b", "[value=reverse]")):
        assert title(page) == ends
        page.click(f"#panel {press}")
    page.reload()
    assert seen(page, "#edges [aria-pressed=true]") == ["Reject", "Reverse"]
    page.locator("[data-row]", has_text="b → c").get_by_text("Accept").click()
    page.locator("[data-row]", has_text="c → d").get_by_text("Reject").click()
    assert verdict_rows(page) == [
        ["prerequisite", "dependent", "verdict"],
        ["a", "b", "reverse"],
        ["b", "c", "accept"],
    ]


def test_the_download_carries_earlier_verdicts_unless_they_are_overruled(show):
    required = [replace(supported(*pair), status="required") for pair in ("ab", "bc")]
    settings = {"threshold": 0.6, "required": [["a", "b"], ["b", "c"]], "forbidden": [["a", "d"], ["c", "b"]]}
    page = show(run_of(graph_of(required, "d"), settings=settings))
    page.locator("[data-row]", has_text="b → c").get_by_text("Reverse").click()
    assert verdict_rows(page)[1:] == [["a", "b", "accept"], ["b", "c", "reverse"], ["a", "d", "reject"]]


def test_any_id_is_safe_in_a_spreadsheet_and_reads_back_from_the_download(show, tmp_path):
    page = show(run_of(chain_of(HOSTILE)))
    for accept in page.locator("#edges [value=accept]").all():
        accept.click()
    assert not any(cell.startswith("=") for row in verdict_rows(page) for cell in row)
    edges = read_edges(shutil.copy(downloaded(page), tmp_path / "verdicts.csv")).as_graph().edges
    assert {(edge.prerequisite, edge.dependent) for edge in edges} == set(pairwise(HOSTILE))


def test_reload_and_back_keep_the_choice_and_the_filters(show):
    page = show(with_guesses())
    page.check("#guesses")
    page.locator(".kc", has_text="e").click()
    page.locator("#edges a", has_text="e → f").click()
    page.reload()
    assert (title(page), page.is_checked("#guesses")) == ("e → f", True)
    page.go_back()
    assert title(page) == "e"


def test_the_map_works_by_keyboard_and_focus_returns_to_the_table(show):
    page = show(run_of(arithmetic()))
    page.focus("#zoom-fit")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert title(page) == "Addition"
    before = zoom(page)
    page.keyboard.press("+")
    assert zoom(page) > 1.2 * before
    page.locator("#edges a", has_text="Counting → Addition").press("Enter")
    assert page.inner_text("#panel :focus") == "Counting → Addition"
    page.keyboard.press("Escape")
    assert page.inner_text("#edges :focus") == "Counting → Addition"
    page.keyboard.type("/TIME tell")
    assert lit(page) == {"Telling the time"}


def test_on_a_large_map_search_finds_a_skill_and_clicks_leave_the_view_alone(show, large):
    page = show(large)
    assert page.locator(".kc text").first.bounding_box()["height"] >= 10
    page.keyboard.type("/k177\n")
    assert inside(page, ".kc.chosen", "#viewport")
    assert not inside(page, "#minimap", "#viewport")
    page.keyboard.press("Escape")
    page.click("#zoom-in")
    skill, before = page.locator(".kc", has_text="k177"), zoom(page)
    skill.click()
    assert (title(page), zoom(page)) == ("k177", before)
    skill.dblclick()
    assert title(page) == "k177"
    assert inside(page, ".kc.chosen", "#viewport")


def test_on_a_phone_the_panel_opens_on_screen_and_the_map_lets_the_page_scroll(show, browser, large):
    page = show(large, browser.new_page(**PHONE))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    before = zoom(page)
    touch(page, [[(200 - apart, 600), (200 + apart, 600)] for apart in range(40, 100, 10)])
    assert zoom(page) > 1.5 * before
    touch(page, [[(200, y)] for y in range(650, 400, -25)])
    page.wait_for_function("() => scrollY > 100")
    page.locator("#skills a").first.tap()
    panel, skill = (page.locator(selector).bounding_box() for selector in ("#panel", ".kc.chosen"))
    assert 0 < skill["y"] < skill["y"] + skill["height"] < panel["y"] < 700


def test_print_keeps_the_filter_and_the_open_evidence(show):
    page = show(with_guesses())
    page.fill("#confidence", "70")
    page.locator("#edges a", has_text="a → b").click()
    page.emulate_media(media="print")
    assert "2 of 5 arrows: confidence at least 70%" in page.inner_text("#map")
    assert seen(page, "#panel h2") == ["a → b"]
    assert seen(page, "[data-row] a") == ["b → c", "a → b"]
    assert not page.is_visible("#search")


@pytest.mark.parametrize("wide", [False, True])
def test_a_large_map_prints_legibly_in_parts_that_hold_every_linked_skill(show, large, wide):
    run = run_of(chain_of([f"k{kc}" for kc in range(420)])) if wide else large
    page = show(run)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    scales = page.eval_on_selector_all("#sheets svg", "parts => parts.map(svg => svg.getScreenCTM().a)")
    assert min(scales) * 13 * 72 / 96 >= 7
    printed = set(page.locator("#sheets .kc title").all_text_contents())
    assert printed >= {run.kc_graph.kcs[kc].name for kc in run.kc_graph.teaching_order()}
    assert len(set(page.locator("#sheets .edge title").all_text_contents())) == len(run.kc_graph.edges)


def test_names_and_reasons_stay_text_and_the_search_is_folded_away(show):
    decision = {"value": 0.5, "reason": HOSTILE[0], "edges": [HOSTILE[:2]]}
    line = {"generation": 1, "agent": "positive", "decision": decision, "fallback": HOSTILE[0]}
    overview = {"twins": [[*HOSTILE[:2], "mutual"]], "weights": {"names": [0.25, 0]}}
    page = show(run_of(chain_of(HOSTILE), transcript=[line], empty_reason=HOSTILE[0], **overview))
    assert lit(page) == set(HOSTILE)
    page.keyboard.type("/script\n")
    assert title(page) == HOSTILE[0]
    assert seen(page, "#twins a") == HOSTILE[:2]
    assert seen(page, ".chart") == []
    page.click("#details summary")
    assert page.inner_text("#details").count(HOSTILE[0]) == 3
    assert "The skills' names\t0.25\t0.00" in page.inner_text("#details")
    assert page.locator(".chart polyline").count() == 5
    assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 2]
