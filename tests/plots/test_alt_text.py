"""How a description reaches the reader: live, from a saved notebook, and in the site."""

import base64
import html
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from browsing import cell_with, lab, move_slider, needs_browser, run_all, wait_until_idle
from IPython.core.formatters import DisplayFormatter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import expect

from rlcourse.plots import output
from rlcourse.plots.canvas import new_figure
from rlcourse.plots.output import Explorer, Picture, slider

TOOLS = Path(__file__).parents[2] / "tools"
STILL = """A "still" <b>one</b> & it's {worth} $1 or $2."""
MOVING = 'A widget. Its "series" is <i>a</i>.'
CELLS = (
    "from rlcourse.plots.canvas import new_figure\nfrom rlcourse.plots.output import *\n"
    "figure, (ax,) = new_figure(3, 2)",
    f"Picture(figure, {STILL!r})",
    f"Explorer(figure, lambda n: ax.set_title(n), {MOVING!r}, n=slider('n', 1, 0, 8))",
)


def alts(markup):
    return [html.unescape(alt) for alt in re.findall(r'<img [^<>]*?alt="([^"<>]*)"', markup)]


@pytest.fixture
def saved(monkeypatch):
    """A notebook with the outputs of CELLS, in the form in which lessons are committed."""
    figure, shown = new_figure(3, 2)[0], []

    def display(data, metadata=None, raw=True):
        shown.append(new_output("display_data", data, metadata=metadata or {}))

    monkeypatch.setattr(output, "display", display)
    display(*DisplayFormatter().format(Picture(figure, STILL)))
    Explorer(figure, lambda n: None, MOVING, n=slider("n", 1, 0, 8))._ipython_display_()
    committed = runpy.run_path(str(TOOLS / "save_lessons.py"))["committed"]
    outputs = [], committed(shown[:1]), committed(shown[1:])
    cells = [new_code_cell(code, outputs=each) for code, each in zip(CELLS, outputs, strict=True)]
    metadata = runpy.run_path(str(TOOLS / "save_lessons.py"))["METADATA"]
    return new_notebook(cells=[new_markdown_cell("# Figures"), *cells], metadata=metadata)


def test_a_picture_is_drawn_once_and_offered_as_a_png_and_as_html_with_alt_text(monkeypatch):
    drawn = []
    monkeypatch.setattr(output, "to_png", lambda figure: drawn.append(figure) or b"png")
    data, metadata = DisplayFormatter().format(Picture(new_figure(1, 1)[0], STILL))
    assert len(drawn) == 1 and base64.b64decode(data["image/png"]) == b"png"
    assert alts(data["text/html"]) == [metadata["image/png"]["alt"]] == [STILL]


def test_a_saved_lesson_has_each_picture_once_and_keeps_its_alt_text(saved):
    for cell, description in zip(saved.cells[2:], (STILL, MOVING), strict=True):
        *_, stand_in, picture = cell.outputs
        assert str(cell).count(picture.data["image/png"]) == 1
        assert alts(stand_in.data["text/html"]) == [picture.metadata["image/png"].alt]
        assert picture.metadata["image/png"].alt == description


def test_a_saved_widget_keeps_only_its_name_and_not_its_view(saved):
    ((kind, text),) = saved.cells[3].outputs[0].data.items()
    assert kind == "text/plain" and text.startswith("<A widget;")


def test_the_site_gives_the_alt_text_to_the_pictures_themselves(saved, tmp_path):
    (source := tmp_path / "source" / "docs").mkdir(parents=True)
    (source / "installing.md").write_text("---\norphan: true\n---\n# Installing")
    nbformat.write(saved, source.parent / "index.ipynb")
    conf = runpy.run_path(str(TOOLS / "build_site.py"))["CONF"]
    (source.parent / "conf.py").write_text(conf, encoding="utf-8")
    command = sys.executable, "-m", "sphinx", "-qW", source.parent, tmp_path / "html"
    subprocess.run(command, check=True)
    page = (tmp_path / "html" / "index.html").read_text(encoding="utf-8")
    assert alts(page) == [STILL, MOVING]
    assert "rlcourse-alt" not in page and page.count('class="controls-note"') == 1


@needs_browser
def test_jupyterlab_has_the_alt_text_in_an_untrusted_notebook_and_once_it_has_run(saved):
    def images():
        shown = page.locator(".jp-OutputArea img[alt]:visible")
        expect(shown).to_have_count(2)
        return shown.evaluate_all("all => all.map(each => [each.alt, each.naturalWidth])")

    nbformat.write(saved, "figures.ipynb")
    with lab(["rlcourse", "lab", "."], "lab/tree/figures.ipynb") as page:
        wait_until_idle(page)
        assert images() == [[STILL, 1], [MOVING, 1]]
        run_all(page)
        expect(page.locator("img.widget-image")).to_have_attribute("alt", MOVING)
        move_slider(page, cell_with(page, "Explorer("))
        assert images() == [[STILL, 270], [MOVING, 270]]
        expect(page.locator(".jp-OutputArea img:visible")).to_have_count(2)
