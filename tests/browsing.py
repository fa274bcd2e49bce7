"""JupyterLab in Chromium, on loopback."""

import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import pytest
from playwright.sync_api import expect, sync_playwright
from processes import running, wait_for

BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser"  # the first is the lightest
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
needs_browser = pytest.mark.skipif(not BROWSER, reason="no browser: install chromium to run this")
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
    environment = dict(os.environ)
    environment |= {name: str(home / place) for name, place in places.items()}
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
        page = browser.new_page(viewport={"width": 1280, "height": 720})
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


def run_new_cell(page, code):
    page.evaluate(f"{APP}.commands.execute('notebook:insert-cell-below')")
    page.evaluate(f"code => {NOTEBOOK}.content.activeCell.model.sharedModel.setSource(code)", code)
    page.evaluate(f"void {APP}.commands.execute('notebook:run-cell')")
