"""The workshops as they are committed. nbval runs them."""

import dataclasses
import json
import re
from pathlib import Path

import gymnasium as gym
import pytest
from torch import nn

from rlcourse.plots import live
from rlcourse.workshops import Workshop, probes

pytest_plugins = ["pretend_cuda"]
pytestmark = pytest.mark.filterwarnings("error:RNN module weights")  # only a real GPU gives it

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/workshops/*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_part_has_a_hint_a_stub_and_a_current_solution_that_can_be_pasted(path):
    cells, names = json.loads(path.read_text(encoding="utf-8"))["cells"], {}
    sources = ["".join(cell["source"]) for cell in cells]
    exec(f"{sources[2]}\n{sources[3]}", names)
    workshop = names["workshop"]
    stubs = {
        m[1]: i for i, s in enumerate(sources) if (m := re.search(r"(\w+) = workshop.check", s))
    }
    assert list(stubs) == list(workshop.checks)
    for part, at in stubs.items():
        assert "<summary>Hint" in sources[at - 1]
        assert "not written yet" in "".join(cells[at]["outputs"][0]["text"])
        saved = "".join(cells[at + 1]["outputs"][0]["data"]["text/markdown"])
        assert saved == workshop.solution(part)._repr_markdown_(), "run tools/save_lessons.py"
        exec(workshop.solution(part).code, names)
        assert workshop.check(names[part]) is names[part]


def briefly(train):
    def shortened(*arguments):
        *others, settings = arguments
        soon = {"learning_starts": 36} if hasattr(settings, "learning_starts") else {}
        train(*others, dataclasses.replace(settings, steps=40, **soon))

    return shortened


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_workshop_probes_and_trains_on_the_device_that_it_is_given(path, gpu, monkeypatch):
    monkeypatch.setattr(probes, "PROBES", ["ProbeMax"])
    monkeypatch.setattr(live.LivePlot, "draw", lambda *_: None)
    cells, names = json.loads(path.read_text(encoding="utf-8"))["cells"], {}
    code = ["".join(cell["source"]) for cell in cells[2:] if cell["cell_type"] == "code"]
    exec("\n".join(code[:2]).replace('device="cpu"', f"device={gpu!r}"), names)
    parts = names["workshop"].parts
    parts |= {name: briefly(part) for name, part in parts.items() if name.startswith("train_")}
    names |= parts | {"evaluate": lambda *_: 0}
    for cell in code[2:]:
        if not re.search(r"workshop\.(check|solution)|plots\.", cell):
            # So short a run learns nothing, and a few steps of play meet every line.
            exec(re.sub(r"range\(200?\)", "range(2)", re.sub("\nassert .*", "", cell)), names)
    trained = nn.ModuleList(part for part in names.values() if isinstance(part, nn.Module))
    assert {weights.grad.device.type for weights in trained.parameters()} == {gpu}


def test_the_live_curve_follows_any_loop_over_the_shipped_band(monkeypatch):
    shown = []
    handle = type("Handle", (), {"update": shown.append})()
    monkeypatch.setattr(live, "display", lambda picture, display_id: handle)

    def play():
        lengths = []
        with Workshop("dqn").live("dqn", gym.make("CartPole-v1"), seed=3) as env:
            for _ in range(4):
                env.reset()
                lengths.append(1)
                while not env.step(env.action_space.sample())[2]:
                    lengths[-1] += 1
        return env, lengths

    env, lengths = play()
    assert env.returns == lengths == play()[1] == list(env.plot.dots.get_ydata())
    assert len(env.plot.ax.collections) == 1 and f"step {sum(lengths)}" in shown[-1].description
