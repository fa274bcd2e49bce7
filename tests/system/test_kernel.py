"""Stop, resuming and rerunning, in a real kernel. Stop is a signal that a callback sends."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

import rlcourse as rl
from rlcourse.cli.lab import LESSONS

pytestmark = pytest.mark.xdist_group("kernel")
SET_UP = """
import signal, time
import rlcourse as rl
from rlcourse import rules
from rlcourse.classroom import check, probe

def press():
    signal.raise_signal(signal.SIGINT)

class At(rl.Callback):
    def __init__(self, step, *actions):
        self.step, self.actions = step, actions

    def on_step(self, training):
        for action in self.actions if training.clock.step == self.step else ():
            action()

def train(preset="q-cliff", steps=200, config={"eval_every_episodes": 0}, **options):
    return rl.train(preset, steps=steps, config=config, progress=False, **options)
"""


@pytest.fixture(scope="module")
def client():
    manager, client = start_new_kernel(kernel_name="python3")
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(client):
    """Runs a cell in the test's folder, and returns the text that it shows."""

    def run(code, status="ok"):
        shown = []

        def keep(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            shown.append("\n".join(content.get("traceback", [])))

        options = {"output_hook": keep, "timeout": 300, "stop_on_error": False}
        reply = client.execute_interactive(code, **options)
        assert reply["content"]["status"] == status, "".join(shown)
        return "".join(shown)

    run(f"%reset -f\nimport os\nos.chdir({os.fspath(Path.cwd())!r})\n{SET_UP}")
    return run


@pytest.mark.parametrize("presses", ["press", "press, press"])
def test_stop_ends_the_cell_and_assigns_a_run_that_outlasts_the_kernel(cell, presses):
    cell("run = 'the run before'")
    code = f"run = rl.train('q-cliff', steps=90, callbacks=[At(41, {presses})])\nprint('went on')"
    shown = cell(code, "error")
    assert all(part in shown for part in ("step 41", str(Path("runs/q-cliff-1")), "run.resume()"))
    assert not re.search("went on|Traceback", shown)
    assert cell("run.step, run.interrupted") == "(41, True)"
    cell("%reset -f\nimport gc\ngc.collect()")
    assert rl.load("runs/q-cliff-1").resume(progress=False).step == 90


def test_a_stopped_run_with_no_name_gets_a_line_to_paste(cell):
    (advice,) = re.findall("run = rl.load.*", cell("train(callbacks=[At(5, press)])", "error"))
    cell(advice)
    assert cell("run.step") == "200"


def test_a_stopped_run_names_the_parts_that_loading_it_needs(cell):
    code = "train(rules={'q_update': rules.q_update}, callbacks=[At(5, press)])"
    assert "the same rules" in cell(code, "error")


def test_a_later_press_gets_out_of_an_endless_step(cell):
    options = "config={'checkpoint_every': 30}, callbacks=[At(41, press, stuck)]"
    cell("def stuck():\n    while True:\n        time.sleep(0.2)\n        press()")
    assert "step 30. It is saved" in cell(f"run = rl.train('q-cliff', {options})", "error")
    assert cell("run.resume(60, callbacks=[], progress=False).step").endswith("\n60")


def test_stop_in_the_probes_trains_no_other_and_leaves_nothing(cell):
    cell("steps = []\nsteps_taken = At(1, lambda: steps.append(1))")
    shown = cell("report = probe(callbacks=[steps_taken, At(9, press)])", "error")
    assert "nothing is kept" in shown
    assert (cell("steps"), [*Path().iterdir()]) == ("[1]", [])


def test_stop_in_an_evaluation_says_that_nothing_is_lost(cell):
    cell("run = train()\nrun.agent.act = lambda *_: press()")
    assert cell("run.evaluate()", "error").endswith("the run is as it was.")


def test_lesson_00_stopped_and_resumed_has_a_slider_to_the_end_and_cells_that_run_twice(cell):
    lesson = nbformat.read(LESSONS / "00_start_here.ipynb", 4)
    for code in [each.source for each in lesson.cells if each.cell_type == "code"][1:]:
        code = code.replace("assert doctor()", "assert doctor")  # nbval runs it
        if "rl.train" in code:
            cell(code.replace("[CopyTable()]", "[CopyTable(), At(900, press)]"), "error")
            cell("run.resume(progress=False)")
            assert "episodes already" in cell("run.resume(progress=False)")
        else:
            cell(code), cell(code)
    last = cell("plots.grid_values(run, tables).controls['episode'].options[-1]")
    assert last == cell("run.config['episodes']")


def test_resuming_to_a_total_that_has_passed_is_a_note(cell):
    cell("run = train().resume(300, progress=False)")
    for total in (300, 250):
        assert "has had 300 steps already" in cell(f"run.resume({total});")


def test_training_says_whose_code_it_uses_once_in_a_cell(cell):
    twice = "mine = check({}, 'q_update')\nfor _ in range(2): train(rules=mine)"
    passing, failing = (cell(twice.format(rule)) for rule in ("rules.q_update", "lambda *_: 0.0"))
    assert passing.count("your q_update") == 1
    assert failing.count("none of yours") == 1
    assert "Training with" not in cell("train();")


def test_a_failed_probe_shows_its_report_in_lesson_01(cell):
    lesson = nbformat.read(LESSONS / "01_dqn_cartpole.ipynb", 4)
    code = next(each.source for each in lesson.cells if "probe(rules=my_rules)" in each.source)
    cell("my_rules = {'dqn_target': lambda r, d, g, n: r + g * n.amax(1)}")
    assert "In ProbeReward," in cell(code, "error")
