"""JupyterLab in Chromium, on loopback. With -s, it prints how long each control took."""

import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urljoin

import nbformat
import pytest
from classwork import as_bytes, solved, tiny_master
from playwright.sync_api import expect, sync_playwright
from processes import running, wait_for

from rlcourse.grading.batch import grade
from rlcourse.grading.release import Master
from rlcourse.lab import LESSONS

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not BROWSER, reason="no browser: install chromium to run this")
QUIET = "--disable-gpu", "--disable-quic", "--disable-background-networking"
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
APP, NOTEBOOK = "window.jupyterapp", "window.jupyterapp?.shell.currentWidget"
expect.set_options(timeout=180_000)


@contextmanager
def lab(command, path, cwd="."):
    """A page at `path` on the JupyterLab that `command` starts."""
    home = Path("jupyter").absolute()
    for name, values in SETTINGS.items():
        file = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    places = {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces"}
    places |= {"JUPYTER_RUNTIME_DIR": "runtime", "JUPYTER_DATA_DIR": "data"}
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    options = "--no-browser", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"
    options += "--LabApp.extension_manager=readonly", "--log-level=WARN"
    with (
        running([sys.executable, "-m", *command, *options], env=environment, cwd=cwd),
        sync_playwright() as playwright,
    ):
        info = wait_for(
            lambda: [
                f.read_text() for f in home.glob("runtime/jpserver-*.json") if f.stat().st_size
            ]
        )
        server = json.loads(info[0])
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(180_000)
        page.goto(f"{server['url']}{path}?token={server['token']}")
        try:
            yield page
        finally:
            page.screenshot(path="last.png")


def wait_until_idle(page):
    page.wait_for_function(f"{NOTEBOOK}?.sessionContext?.session?.kernel?.status === 'idle'")


def run_all(page):
    wait_until_idle(page)
    page.evaluate(f"void {APP}.commands.execute('notebook:run-all-cells')")


def cell_with(page, code):
    return page.locator(".jp-CodeCell", has=page.locator(".jp-InputArea", has_text=code)).first


def move_slider(page, cell):
    picture, seconds = cell.locator("img.widget-image").element_handle(), []
    cell.locator(".noUi-handle").first.focus()
    for key in ("ArrowRight", "ArrowLeft") * 3:
        before, started = picture.get_attribute("src"), time.perf_counter()
        page.keyboard.press(key)
        page.wait_for_function("([p, old]) => p.src !== old && p.complete", arg=[picture, before])
        seconds.append(time.perf_counter() - started)
    shown = picture.screenshot()
    page.keyboard.press("ArrowRight")
    wait_for(lambda: picture.screenshot() != shown)
    print(f"{median(seconds) * 1e3:.0f} ms from a key to its picture")


def test_a_lesson_draws_its_curve_stops_and_goes_on():
    lesson = nbformat.read(LESSONS / "01_dqn_cartpole.ipynb", 4)  # nbval runs its other cells
    needed = "import ", "check(", "run = rl.train", "run.evaluate", "plots.q_landscape"
    lesson.cells = [cell for cell in lesson.cells if any(code in cell.source for code in needed)]
    Path("mine").mkdir()
    nbformat.write(lesson, "mine/01_dqn_cartpole.ipynb")
    with lab(["rlcourse", "lab", "mine"], "lab/tree/01_dqn_cartpole.ipynb") as page:
        run_all(page)
        training = cell_with(page, 'run = rl.train("dqn-cartpole"')
        expect(training.locator(".jp-InputPrompt")).to_have_text("[*]:")
        curve = training.locator(".jp-OutputArea img")
        first = curve.get_attribute("src")
        expect(curve).not_to_have_attribute("src", first)
        page.locator('[data-command="notebook:interrupt-kernel"]').click()
        expect(training).to_contain_text("Stopped and saved at step")

        move_slider(page, cell_with(page, "plots.q_landscape"))  # so the rest of the lesson ran
        expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
        page.evaluate(f"{APP}.commands.execute('notebook:insert-cell-below')")
        page.evaluate(f"{NOTEBOOK}.content.activeCell.model.sharedModel.setSource('run.resume()')")
        page.evaluate(f"void {APP}.commands.execute('notebook:run-cell')")
        expect(page.get_by_text("seed 0, 24,000 steps")).to_have_count(1)
        expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)


def test_the_q_value_lookup_and_repetition_widgets_move():
    setup = "import rlcourse as rl\nfrom rlcourse import plots\n"
    setup += "def played(preset, steps, **config):\n"
    setup += "    config |= {'eval_episodes': 0, 'steps': steps}\n"
    setup += "    return rl.train(preset, config=config, progress=False).play(steps=99)"
    widgets = [
        "plots.q_explorer(rl.pretrained('dqn-pong').play(steps=99))",
        "plots.lookup_explorer(played('mfec-mspacman', 1500, keep_frames=True))",
        "plots.hold_explorer(played('figar-pendulum', 420))",
    ]
    Path("widgets.ipynb").write_bytes(
        as_bytes([*map(nbformat.v4.new_code_cell, [setup, *widgets])])
    )
    with lab(["rlcourse", "lab", "."], "lab/tree/widgets.ipynb") as page:
        run_all(page)
        expect(page.locator("img.widget-image")).to_have_count(3)
        for code in widgets:
            move_slider(page, cell_with(page, code.split("(")[0]))


def test_a_mark_from_the_formgrader_reaches_the_table(tmp_path):
    master, handed_in, marks = tiny_master(tmp_path), tmp_path / "in", tmp_path / "marks"
    handed_in.mkdir()
    (handed_in / "Zoë Roe.ipynb").write_bytes(as_bytes(solved(Master(master))))
    grade(master, handed_in, marks)
    with lab(["jupyterlab", "--allow-root"], "lab", marks) as page:
        page.set_default_timeout(60_000)
        page.get_by_role("menuitem", name="Nbgrader").wait_for()
        page.goto(urljoin(page.url, "/formgrader/gradebook/tiny/tiny"))
        link = page.get_by_role("link", name="Submission #1").get_attribute("href")
        page.goto(urljoin(page.url, link))
        expect(page.get_by_text("The model answer.")).to_be_visible()
        page.wait_for_load_state("networkidle")
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.locator("input#q2").fill("2.5")
            page.keyboard.press("Tab")
    (row,) = grade(master, handed_in, marks)
    assert (row["q2"], row["total"], row["status"]) == ("2.5", "4.5", "complete")
