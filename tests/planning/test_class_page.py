"""class.html in a real browser. These tests skip where there is none."""

import polars as pl
import pytest

from kcgraph.api.plan import plan
from tests.planning.classes import CHAIN, pupils, sat, twelve
from tests.report.test_page import BROWSER, PHONE

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
A4_TEXT = {"width": 688, "height": 1017}


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a plan's page, which must raise no error and fetch nothing."""
    address, errors, requests = (tmp_path / "class.html").as_uri(), [], set()

    def open_page(log, given_map=CHAIN, **context):
        plan(log, tmp_path, map=given_map)
        tab = browser.new_page(offline=True, **context)
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("request", lambda sent: requests.add(sent.url))
        tab.goto(address)
        return tab

    yield open_page
    assert (errors, requests) == ([], {address})


def two_classes():
    log = pl.concat([twelve(), sat("Week 2", pupils("3300", *["3000"] * 4, *["3333"] * 7))])
    return log.with_columns(Class=pl.format("8{}", pl.col("student").str.tail(1).cast(int) % 2))


def test_the_page_can_be_read_with_no_script(show):
    tab = show(twelve(), [*CHAIN, ("Place value", "Adding")], java_script_enabled=False)
    text = tab.inner_text("main")
    for phrase in (
        "Private",
        "starts here for 5 of 12 students",
        "Test first: Place value",
        "no earlier quiz",
    ):
        assert phrase in text
    assert not {"KC", "KCs", "edge", "edges"} & set(text.split())
    row = tab.locator(".grid tbody tr", has_text="Pupil 06").locator("td")
    assert [cell.get_attribute("class") for cell in row.all()[1:]] == ["mastered", "mastered", "root", "weak"]
    assert row.locator("small").all_inner_texts() == ["3/3", "3/3", "0/3", "0/3"]


def test_a_slip_names_one_student_and_plots_their_rise(show):
    tab = show(two_classes())
    tab.click(".grid >> text=Pupil 01")
    slip = tab.locator(".slip:target")
    assert slip.inner_text().count("Pupil") == 1
    line = slip.locator("tr", has_text="Adding").locator("path").first.get_attribute("d")
    first_x, first_y, last_x, last_y = map(float, line[1:].split())
    assert first_x < last_x
    assert first_y > last_y


def test_a_class_is_viewed_and_printed_apart(show):
    tab = show(two_classes())
    tab.select_option("#class", label="81")
    assert ("Pupil 01" in tab.inner_text("main"), "Pupil 02" in tab.inner_text("main")) == (True, False)
    tab.evaluate("window.print = () => {}; 0")
    for button, shown in (("Print slips", (0, 6)), ("Print plan", (1, 0))):
        tab.emulate_media(media="screen")
        tab.click(f"text={button}")
        tab.emulate_media(media="print")
        assert (tab.locator(".grid:visible").count(), tab.locator(".slip:visible").count()) == shown


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)>{{ 7*7 }}"
    log = sat(name, {f"{name} 1": "03", f"{name} 2": "33"}, [name, "Adding"]).with_columns(Class=pl.lit(name))
    tab = show(log, [(f"{name} first", name)])
    assert tab.locator("img").count() == 0
    for place in ("h1", ".reteach h3", ".group li", ".questions tbody th", ".slip h3", ".rows th"):
        assert name in tab.locator(place).first.inner_text()


@pytest.mark.parametrize(("media", "context"), [("screen", PHONE), ("print", {"viewport": A4_TEXT})])
def test_many_skills_with_long_names_fit_a_phone_and_a_sheet(show, media, context):
    skills = [f"Solving simultaneous equations by substitution {number}" for number in range(24)]
    marks = {"maximilian.featherstonehaugh-cholmondeley@example.org": "03" * 12, "Pupil 02": "30" * 12}
    tab = show(sat("Week 1", marks, skills), None, **context)
    tab.emulate_media(media=media)
    assert tab.evaluate("document.documentElement.scrollWidth") <= context["viewport"]["width"]
    assert tab.locator(".grid td[class]").count() == 48
