"""The static site, built once and read in Chromium with no network."""

import base64
import re
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import nbformat
import pytest
from browsing import BROWSER, QUIET
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.xdist_group("site")  # one worker, so one build
ROOT = Path(__file__).parents[2]
BUILD_SITE = ROOT / "tools" / "build_site.py"
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))
WORKSHOPS = sorted(ROOT.glob("notebooks/workshops/*.ipynb"))
PHONE, DESKTOP = 390, 1280
WIDGET_ENDING = "; run the cell to get its controls>"
RUN_OFFLINE = """
import runpy, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise SystemExit(f"The network was used: {event}")

sys.addaudithook(refuse)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
PROSE = """() => {
    const copy = document.querySelector("article").cloneNode(true);
    copy.querySelectorAll("pre, code").forEach(code => code.remove());
    return copy.textContent;
}"""
NOTES = """() => [...document.querySelectorAll(".controls-note")].map(note => [
    note.innerText,
    note.nextElementSibling.querySelector("img").alt,
    ...[...note.querySelectorAll("a")].map(link => link.href),
])"""
BAD_TEX = {
    r"\gama + 1": "is unknown",
    r"\frac{a}{b": "braces do not match",
    r"\frac{a}": "AssertionError",
    r"\begin{alined} a \end{alined}": "alined is unknown",
    r"\text{猫}": "cannot draw",
    "x^": "MissingSuperScript",
}
GOOD_TEX = (
    r"\begin{aligned} a &= \hat b \\ c &< \{d\} \end{aligned}",
    r"f = \left\{ \begin{array}{l} 1 \\ 0 \end{array} \right.",
    r"\begin{cases} 1 & \text{if } x > 0 \\ 0 & \text{otherwise} \end{cases}",
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-c", RUN_OFFLINE, BUILD_SITE, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("no browser: install chromium to run this")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture(params=[DESKTOP, PHONE])
def page(browser, request):
    """Fails its test if a script breaks, or if anything but a local file is asked for."""
    viewport = {"width": request.param, "height": 800}
    page = browser.new_page(viewport=viewport, has_touch=True, is_mobile=request.param == PHONE)
    outside, errors = [], []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    page.route(re.compile("^(?!file:)"), refuse)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not outside and not errors


def visit(page, file):
    page.goto(file.as_uri())
    assert_no_sideways_scroll(page)


def assert_no_sideways_scroll(page):
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], f"{page.url} scrolls sideways"


def as_path(url):
    return Path(url2pathname(urlparse(url).path))


def assert_equations_are_typeset(page, cells):
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    written = [" ".join(tex.split()) for _, tex in re.findall(r"(\$\$?)(.+?)\1", prose, re.S)]
    drawn = page.locator("article .math > svg").evaluate_all(
        "all => all.filter(svg => svg.getBBox().width).map(svg => svg.ariaLabel)"
    )
    assert drawn == written
    assert not re.findall(r"\$|\\\S+", page.evaluate(PROSE))


def assert_widgets_say_where_their_controls_are(page, cells, lesson):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    texts = [output.get("data", {}).get("text/plain", "") for output in outputs]
    widgets = [text[1 : -len(WIDGET_ENDING)] for text in texts if text.endswith(WIDGET_ENDING)]
    notes = page.evaluate(NOTES)
    for widget, (text, alt, download, installing) in zip(widgets, notes, strict=True):
        assert alt.startswith(widget) and lesson.name in text and "python start.py" in text
        assert as_path(download).read_bytes() == lesson.read_bytes()
        assert as_path(installing).match("docs/installing.html")
    assert WIDGET_ENDING[:-1] not in page.evaluate("document.body.textContent")


def assert_figures_link_to_their_files(page):
    linked = "all => all.map(image => image.naturalWidth > 0 && image.parentNode.href == image.src)"
    assert set(page.locator("article img").evaluate_all(linked)) == {True}


def test_the_site_builds_without_a_warning_and_without_the_masters(site):
    assert len([*site.glob("notebooks/*.html")]) == len(LESSONS) == 12
    assert len([*site.glob("notebooks/workshops/*.html")]) == len(WORKSHOPS) == 4
    assert "<img" in (site / "notebooks/02_dqn_pong.html").read_text(encoding="utf-8")
    assert not [*site.glob("**/a1_replay*")]


@pytest.mark.parametrize("page", [DESKTOP], indirect=True)
def test_every_lesson_has_its_equations_figures_and_notes_and_fits_both_widths(site, page):
    for lesson in WORKSHOPS + LESSONS:
        cells = nbformat.read(lesson, 4).cells
        visit(page, site / lesson.relative_to(ROOT).with_suffix(".html"))
        assert_equations_are_typeset(page, cells)
        assert_figures_link_to_their_files(page)
        assert_widgets_say_where_their_controls_are(page, cells, lesson)
        for width in (PHONE, DESKTOP):  # quicker than loading each page twice
            page.set_viewport_size({"width": width, "height": 800})
            assert_no_sideways_scroll(page)
    assert page.locator(".cell_output table").count()  # the last lesson prints the claims


@pytest.mark.parametrize("name", ["index.html", "notebooks/04_transfer.html"])
def test_a_tap_opens_a_figure_at_full_size_and_another_closes_it(site, page, name):
    visit(page, site / name)
    assert_figures_link_to_their_files(page)
    figure = page.locator("article a.full-size").first
    figure.locator("img").tap()
    opened = page.locator("dialog[open] img")
    opened.evaluate("image => image.decode()")
    box = opened.bounding_box()
    with Image.open(as_path(figure.evaluate("link => link.href"))) as file:
        assert (box["width"], box["height"]) == file.size
    assert box["x"] >= 0 and box["y"] >= 0  # or a part of it could not be scrolled to
    opened.evaluate("image => image.parentNode.scrollBy(9999, 0)")
    assert opened.bounding_box()["x"] + box["width"] <= page.viewport_size["width"]
    page.get_by_role("button", name="Close").tap()
    assert not page.locator("dialog[open]").count()


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_long_equation_scrolls_in_place_and_follows_the_dark_theme(site, page):
    page.emulate_media(color_scheme="dark")
    visit(page, site / "notebooks/09_temporl_grids.html")
    wrapper = page.locator(".math-wrapper").first
    before = wrapper.locator("svg").bounding_box()
    wrapper.evaluate("wrapper => wrapper.scrollBy(9999, 0)")
    after = wrapper.locator("svg").bounding_box()
    assert before["x"] >= 0 and after["x"] + after["width"] <= PHONE < before["width"]
    inks = wrapper.locator("path").evaluate_all("all => all.map(p => getComputedStyle(p).fill)")
    assert set(inks) == {wrapper.evaluate("wrapper => getComputedStyle(wrapper).color")}


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_the_manual_fits_a_phone(site, page):
    files = sorted(site.glob("docs/*.html"))
    assert files
    for file in files:
        visit(page, file)


@pytest.fixture(scope="module")
def odd_lesson(tmp_path_factory):
    """The build's result and page for a lesson with bad TeX, and a widget saved in each way."""
    folder = tmp_path_factory.mktemp("odd")
    png = {"image/png": base64.b64encode((ROOT / "docs/pong.png").read_bytes()).decode()}
    together = [png | {"text/plain": f"<Together{WIDGET_ENDING}"}]
    apart = [{"text/plain": f"<Apart{WIDGET_ENDING}"}, png | {"text/plain": "<Apart>"}]
    cells = [new_markdown_cell("# Odd")]
    cells += [new_markdown_cell(f"$${tex}$$") for tex in (*BAD_TEX, *GOOD_TEX)]
    for saved in (together, apart):
        outputs = [new_output("display_data", data) for data in saved]
        cells.append(new_code_cell("explore()", outputs=outputs))
    metadata = {"language_info": {"name": "python"}}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), folder / "index.ipynb")
    (folder / "docs").mkdir()
    (folder / "docs/installing.md").write_text("---\norphan: true\n---\n# Installing")
    (folder / "conf.py").write_text(runpy.run_path(str(BUILD_SITE))["CONF"], encoding="utf-8")
    html = tmp_path_factory.mktemp("odd-site") / "html"
    command = sys.executable, "-X", "utf8", "-m", "sphinx", "-qW", folder, html
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    return result, (html / "index.html").read_text(encoding="utf-8")


def test_an_equation_that_cannot_be_typeset_fails_the_build_and_is_named(odd_lesson):
    result, html = odd_lesson
    warnings = [line for line in result.stderr.splitlines() if "WARNING" in line]
    assert result.returncode
    for warning, (tex, reason) in zip(warnings, BAD_TEX.items(), strict=True):
        assert "index.ipynb" in warning and tex in warning and reason in warning
    assert html.count('role="img"') == len(GOOD_TEX)


def test_a_widget_gets_one_note_whether_it_is_saved_as_one_output_or_two(odd_lesson):
    _, html = odd_lesson
    in_order = re.findall(r'(?:class|alt)="(controls-note|Together|Apart)"', html)
    assert in_order == ["controls-note", "Together", "controls-note", "Apart"]
    assert "&lt;Together" not in html and "&lt;Apart" not in html
