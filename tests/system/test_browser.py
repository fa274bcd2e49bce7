"""A student's and a teacher's day in JupyterLab. With -s, it prints how long each control took."""

from pathlib import Path
from urllib.parse import urljoin

import nbformat
from browsing import (
    APP,
    NOTEBOOK,
    cell_with,
    lab,
    move_slider,
    needs_browser,
    run_all,
    run_new_cell,
    wait_until_idle,
)
from classwork import as_bytes, solved, tiny_master
from playwright.sync_api import expect
from processes import wait_for

import rlcourse as rl
from rlcourse.cli.lab import LESSONS
from rlcourse_teaching.batch import grade
from rlcourse_teaching.release import Master

pytestmark = needs_browser
STOP = '[data-command="notebook:interrupt-kernel"]'
ERRORS = '[data-mime-type="application/vnd.jupyter.stderr"]'


def opened(name, *needed):
    """The lesson, or only its cells that hold one of `needed`: nbval runs the others."""
    lesson = nbformat.read(LESSONS / name, 4)
    if needed:
        lesson.cells = [cell for cell in lesson.cells if any(c in cell.source for c in needed)]
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            # The preset's own budget would end before Stop could be pressed.
            cell.source = cell.source.replace('"dqn-cartpole", ', '"dqn-cartpole", steps=10**6, ')
    Path("mine").mkdir()
    nbformat.write(lesson, f"mine/{name}")
    return lab(["rlcourse", "lab", "mine"], f"lab/tree/{name}")


def wait_for_the_queue(page):
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    wait_until_idle(page)


def run_again(page, cell):
    cell.locator(".jp-InputPrompt").click()
    page.evaluate(f"{APP}.commands.execute('notebook:run-cell')")


def test_a_lesson_that_was_run_and_saved_shows_its_pictures_to_a_new_kernel():
    def pictures():
        return page.locator(".jp-OutputArea img:visible")

    with opened("00_start_here.ipynb") as page:
        run_all(page)
        widget = cell_with(page, "plots.grid_values")
        expect(page.get_by_text("V(start): learned")).to_be_visible()
        expect(page.get_by_text("Training with the package's code")).to_be_visible()
        move_slider(page, widget)
        expect(pictures()).to_have_count(5)  # and so the widget's still copy is hidden
        page.evaluate(f"{APP}.commands.execute('docmanager:save')")
        page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")

        for trusted in (True, False):
            if not trusted:  # as on another machine: the signature no longer fits
                saved = nbformat.read("mine/00_start_here.ipynb", 4)
                saved.cells[0].source += " "
                nbformat.write(saved, "mine/00_start_here.ipynb")
            page.reload()
            wait_until_idle(page)
            assert widget.evaluate("cell => cell.querySelector('style') !== null") == trusted
            expect(widget.get_by_text("the cell to get").locator("visible=true")).to_have_count(1)
            expect(pictures()).to_have_count(5)
            assert all(pictures().evaluate_all("all => all.map(each => each.naturalWidth)"))
            expect(widget).not_to_contain_text("widget", use_inner_text=True)
            expect(page.locator(ERRORS)).to_have_count(0)


def test_a_double_stop_ends_the_queue_and_keeps_the_run():
    needed = "import ", "check(", "run = rl.train", "run.evaluate", "plots.q_landscape"
    with opened("01_dqn_cartpole.ipynb", *needed) as page:
        run_all(page)
        training = cell_with(page, 'run = rl.train("dqn-cartpole"')
        curve = training.locator(".jp-OutputArea img")
        first = curve.get_attribute("src")
        expect(curve).not_to_have_attribute("src", first)
        page.locator(STOP).dblclick(delay=60)
        expect(training).to_contain_text("To go on: run.resume()")
        wait_for_the_queue(page)
        expect(training).not_to_contain_text("Traceback")
        widget = cell_with(page, "plots.q_landscape")
        expect(widget.locator(".jp-OutputArea-child")).to_have_count(0)
        step = rl.load("mine/runs/dqn-cartpole-1").step
        assert 0 < step < 10**6

        run_again(page, widget)
        move_slider(page, widget)
        run_new_cell(page, f"run.resume({step + 100})")
        expect(page.get_by_text(f"), {step + 100:,} steps on CartPole")).to_have_count(1)
        expect(page.locator(ERRORS)).to_have_count(1)


def wait_for_an_episode(folders):
    """Wait for a row, since a run writes its tables' headings before its first step."""
    tables = f"{folders}/episodes.csv"
    wait_for(lambda: any(file.read_text().count("\n") > 1 for file in Path().glob(tables)))


def test_stop_in_a_cell_of_several_runs_and_in_a_sweep():
    several = "runs = [rl.train('dqn-cartpole-plain', seed=s, progress=False) for s in range(3)]"
    sweep = "arms = {'a': {'preset': 'q-cliff', 'episodes': 20}}\n"
    sweep += "arms['b'] = {'preset': 'dqn-cartpole-plain', 'steps': 9_000}\n"
    sweep += "rl.sweep(arms, [0], workers=2)"
    cells = "import rlcourse as rl", several, sweep
    Path("stop.ipynb").write_bytes(as_bytes([*map(nbformat.v4.new_code_cell, cells)]))
    with lab(["rlcourse", "lab", "."], "lab/tree/stop.ipynb") as page:
        run_all(page)
        wait_for_an_episode("runs/*")
        page.locator(STOP).click()
        expect(cell_with(page, several)).to_contain_text(
            "rl.load('runs/dqn-cartpole-plain-1').resume()"
        )
        wait_for_the_queue(page)
        assert [path.name for path in Path("runs").iterdir()] == ["dqn-cartpole-plain-1"]
        assert rl.load("runs/dqn-cartpole-plain-1").config["seed"] == 0

        cell = cell_with(page, "rl.sweep")
        cell.locator(".jp-InputPrompt").click()
        page.evaluate(f"void {APP}.commands.execute('notebook:run-cell')")
        expect(cell).to_contain_text("[1/2] a, seed 0")
        wait_for_an_episode("runs/sweep-*/b/*")
        page.locator(STOP).dblclick(delay=60)
        expect(cell).to_contain_text("Stopped, with 1 of 2 runs finished")
        expect(cell).not_to_contain_text("Traceback")
        assert rl.load(next(Path("runs").glob("sweep-*/b/*"))).step > 0

        page.evaluate(f"{NOTEBOOK}.sessionContext.restartKernel()")
        run_again(page, cell_with(page, "import rlcourse"))
        run_again(page, cell)
        expect(cell).to_contain_text("1 of 2 runs have finished already")
        expect(cell).to_contain_text("), 9,000 steps on CartPole")
        assert [path.name for path in Path("runs").glob("sweep-*/b/*")] == ["seed-0"]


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
            move_slider(page, cell := cell_with(page, code.split("(")[0]))
            room = page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
            assert cell.locator(".widget-vbox").bounding_box()["height"] <= room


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
