"""The report in a real browser. These tests skip where there is none."""

import shutil

import pytest

from kcgraph.report.page import report_page
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec
from tests.runs.handmade import HOSTILE, arithmetic, chain_of, graph_of, run_of, supported

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def tab():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a run's page, which must raise no error and fetch nothing."""
    errors, requests = [], []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "request": lambda sent: requests.append(sent.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(run):
        (tmp_path / "report.html").write_text(
            report_page(run.kc_graph, run.overview, run.mastery, run.history, run.transcript),
            encoding="utf-8",
        )
        tab.emulate_media(media="screen")
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (errors, requests) == ([], [(tmp_path / "report.html").as_uri()])


def lit(page):
    return set(page.locator(".kc:not(.faded) > title").all_text_contents())


def test_clicking_a_kc_shows_its_ancestors_and_descendants(show):
    page = show(run_of(arithmetic()))
    page.locator(".kc", has_text="Multiplication").click()
    assert lit(page) == {"Counting", "Addition", "Multiplication", "Division"}
    assert "25% of them have mastered it" in page.inner_text("#panel")
    page.keyboard.press("Escape")
    assert len(lit(page)) == 7


def test_clicking_an_edge_shows_its_evidence(show):
    page = show(run_of(arithmetic()))
    page.locator(".edge", has_text="Counting → Addition").click()
    assert "With Counting mastered, 90% of answers on Addition were right" in page.inner_text("#panel")
    page.locator("#edges a", has_text="Addition → Multiplication").click()
    assert "It is repeated addition." in page.inner_text("#panel")
    assert "found in 75% of the reruns" in page.inner_text("#panel")


def test_filters_hide_edges_and_suggested_ones_are_dashed(show):
    page = show(run_of(arithmetic()))
    dashes = "line => getComputedStyle(line).strokeDasharray"
    assert page.eval_on_selector(".suggested .line", dashes) != page.eval_on_selector(
        ".supported .line", dashes
    )
    page.uncheck("#suggested")
    assert page.locator(".edge:visible").count() == 5
    page.fill("#confidence", "90")
    assert page.locator(".edge:visible").count() == 4
    page.locator(".kc", has_text="Subtraction").click()
    assert lit(page) == {"Subtraction", "Division"}


def test_the_map_works_by_keyboard(show):
    page = show(run_of(arithmetic()))
    page.focus("#zoom-fit")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#panel h2") == "Addition"
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#panel h2") == "Counting → Addition"
    width = page.locator("#viewport > svg").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator("#viewport > svg").bounding_box()["width"] > 1.2 * width
    page.keyboard.type("/DIVI")
    assert lit(page) == {"Division"}


def test_names_and_reasons_stay_text(show):
    decision = {"value": 0.5, "reason": HOSTILE[0], "edges": [HOSTILE[:2]]}
    line = {"generation": 1, "agent": "positive", "decision": decision, "fallback": HOSTILE[0]}
    page = show(run_of(chain_of(HOSTILE), transcript=[line], notes=HOSTILE, empty_reason=HOSTILE[0]))
    assert lit(page) == set(HOSTILE)
    page.keyboard.type("/script\n")
    assert page.inner_text("#panel h2") == HOSTILE[0]
    assert page.inner_text("#agents").count(HOSTILE[0]) == 3
    assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 2]


def test_the_sections_hold_the_findings_and_print_without_the_controls(show):
    page = show(run_of(arithmetic()))
    page.emulate_media(media="print")
    assert page.locator("[aria-label=Bottlenecks] td").all_inner_texts()[:3] == [
        "Addition",
        "20 of 40",
        "4 KCs",
    ]
    assert page.locator(".steps li").all_inner_texts()[2] == "Multiplication Subtraction Money"
    assert "Telling the time" in page.inner_text("[aria-label='KCs with too little data']")
    assert page.locator(".chart polyline").count() == 5
    assert "The loss fell." in page.inner_text("#agents")
    assert page.is_visible("#viewport > svg")
    assert not page.is_visible("#search")


def test_an_empty_graph_shows_its_kcs_and_the_reason(show):
    page = show(run_of(graph_of([], ["a", "b"]), empty_reason="No KC helps to predict another."))
    assert page.inner_text(".notice") == "No KC helps to predict another."
    assert lit(page) == {"a", "b"}


def test_a_map_of_1000_kcs_opens_readable_and_search_finds_any_kc(show):
    course = simulate_course(CourseSpec(kcs=1000, students=1, answers=1))
    page = show(run_of(graph_of([supported(*edge) for edge in course.truth], course.log.kcs)))
    assert page.locator(".kc text").first.bounding_box()["height"] >= 10
    page.fill("#search", "k777")
    page.keyboard.press("Enter")
    view, chosen = (page.locator(selector).bounding_box() for selector in ("#viewport", ".kc.chosen"))
    assert 0 < chosen["x"] - view["x"] < view["width"]
    assert 0 < chosen["y"] - view["y"] < view["height"]
    assert page.is_visible("#minimap")
