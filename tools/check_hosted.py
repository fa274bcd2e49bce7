"""Takes the course as a student on Colab would, in an environment with the versions of hosted.txt.

python tools/check_hosted.py [PYTHON]

In the classic Notebook, which can show ipywidgets 7, it runs the command that the first cell
offers, and without a restart runs lesson 00; then 01 and 09. It moves each of their widgets.
PYTHON is the host's interpreter, whose torch is used if it has one. It needs chromium, and
downloads every dependency, so it is no part of the tests.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from rlcourse_teaching.first_cell import name_source

ROOT = Path(__file__).resolve().parents[1]
LESSONS = "00_start_here", "01_dqn_cartpole", "09_temporl_grids"
QUIET = "--disable-gpu", "--disable-quic", "--disable-background-networking"
PATIENCE = 1_200_000  # milliseconds


def packages(python: str | Path) -> dict[str, str]:
    listing = subprocess.check_output([python, "-m", "pip", "list", "--format=json"])
    return {each["name"].lower(): each["version"] for each in json.loads(listing)}


def make_host(base: str, folder: Path) -> Path:
    subprocess.run([base, "-m", "venv", "--system-site-packages", folder], check=True)
    python, pins = folder / "bin" / "python", (ROOT / "constraints.txt").read_text().split()
    torch = [] if "torch" in packages(python) else [p for p in pins if p.startswith("torch==")]
    wanted = "-r", ROOT / "hosted.txt", "notebook<7", *torch
    subprocess.run([python, "-m", "pip", "install", "-q", *map(str, wanted)], check=True)
    return python


@contextmanager
def serving(python: Path, folder: Path) -> Iterator[dict[str, str]]:
    environment = os.environ | {"JUPYTER_RUNTIME_DIR": str(folder / "runtime")}
    environment["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    options = "--no-browser", "--ip=127.0.0.1", "--allow-root", "--log-level=ERROR"
    server = subprocess.Popen([python, "-m", "notebook", *options], cwd=folder, env=environment)
    try:
        while not (found := [f for f in folder.glob("runtime/nbserver-*.json") if f.read_text()]):
            if server.poll() is not None:
                sys.exit("The notebook server did not start. Its message is above.")
            time.sleep(0.2)
        yield json.loads(found[0].read_text())
    finally:
        server.terminate()
        server.wait()


def execute(page: Page, script: str) -> list[str]:
    """Runs cells, and returns the errors and warnings that the notebook then shows."""
    page.evaluate(f"() => {{ {script} }}")
    expect(page.locator(".cell.running")).to_have_count(0)
    return page.locator(".output_error, .output_stderr").all_inner_texts()


def install_as_advised(page: Page) -> None:
    advice = "\n".join(execute(page, "Jupyter.notebook.get_cell(1).execute()"))
    command = next(line for line in advice.splitlines() if line.startswith("%pip install"))
    new_cell = (
        f"const c = Jupyter.notebook.insert_cell_at_index('code', 0); c.set_text({command!r})"
    )
    execute(page, f"{new_cell}; c.execute()")
    page.evaluate("() => { Jupyter.notebook.delete_cell(0) }")


def take(page: Page, lesson: str) -> None:
    if errors := execute(page, "Jupyter.notebook.execute_all_cells()"):
        sys.exit(f"{lesson} shows:\n" + "\n".join(errors))
    stills = page.locator("[class^=rlcourse-still]")
    expect(page.locator(".widget-image")).to_have_count(stills.count())
    expect(stills.locator("visible=true")).to_have_count(0)
    for widget in page.locator(".widget-vbox").all():
        picture = widget.locator(".widget-image")
        before = picture.screenshot()
        for key in ("Home", "End"):
            source = picture.get_attribute("src") or ""
            widget.locator(".ui-slider-handle").first.press(key)
            expect(picture).not_to_have_attribute("src", source)
        if picture.screenshot() == before:
            sys.exit(f"A widget of {lesson} did not change its picture.")
    pictures = page.locator(".output_area img:visible").count()
    print(f"{lesson}: ran, shows {pictures} pictures, and {stills.count()} widget(s) moved")


def check(base: str, scratch: Path) -> None:
    python, lessons = make_host(base, scratch / "host"), scratch / "lessons"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch],
        cwd=ROOT,
        check=True,
    )
    lessons.mkdir()
    for lesson in LESSONS:
        shutil.copy(ROOT / "notebooks" / f"{lesson}.ipynb", lessons)
    name_source(str(next(scratch.glob("*.whl"))), lessons)
    before = packages(python)
    with serving(python, lessons) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for lesson in LESSONS:
            page = browser.new_page()
            page.set_default_timeout(PATIENCE)
            page.goto(f"{server['url']}notebooks/{lesson}.ipynb?token={server['token']}")
            page.wait_for_function("window.Jupyter?.notebook?.kernel?.info_reply.status === 'ok'")
            if lesson == LESSONS[0]:
                install_as_advised(page)
            take(page, lesson)
    after = packages(python)
    if changed := {name: after.get(name) for name in before if after.get(name) != before[name]}:
        sys.exit(f"Installing changed what the host had: {changed}")
    version = subprocess.check_output([python, "--version"], text=True).strip()
    print(f"{version}, torch {after['torch']}, ipywidgets {after['ipywidgets']}: none of the")
    print(f"host's {len(before)} packages changed. New: {', '.join(sorted(after.keys() - before))}")


if __name__ == "__main__":
    if not shutil.which("chromium") or sys.argv[2:] or "".join(sys.argv[1:]).startswith("-"):
        sys.exit(__doc__)
    expect.set_options(timeout=PATIENCE)
    with tempfile.TemporaryDirectory() as temporary:
        check(sys.argv[1] if sys.argv[1:] else sys.executable, Path(temporary))
