"""The curve that is drawn while a run trains."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import quick
from readability import assert_described

from rlcourse.plots import live


@pytest.fixture(autouse=True)
def shown(monkeypatch):
    """The pictures that replace the first one in its output."""
    pictures = []
    monkeypatch.setattr(live, "display", lambda *_, **__: SimpleNamespace(update=pictures.append))
    return pictures


def test_it_keeps_its_size_while_no_episode_has_ended():
    plot = live.LivePlot([], "", 100, "step")
    for _ in range(3):
        plot.draw(np.empty(0), np.empty(0), "waiting")
    assert plot.ax.get_position().height > 0.6


def test_it_updates_one_output_with_every_episode(shown):
    curve = live.LiveCurve("mine", "CartPole-v1")
    run = quick(steps=200, callbacks=[curve])
    assert_described(shown[-1], "200 of 200", "return per episode", "environment steps")
    assert np.array_equal(curve.plot.dots.get_ydata(), run.episodes["return"])


@pytest.mark.parametrize(
    ("preset", "env", "bands"),
    [
        ("dqn-cartpole", "CartPole-v1", 1),
        ("dqn-cartpole", "Acrobot-v1", 0),
        ("mine", "CartPole-v1", 0),
    ],
)
def test_its_band_is_the_presets_reference_runs_on_the_same_environment(preset, env, bands):
    quick(steps=1, callbacks=[curve := live.LiveCurve(preset, env)])
    assert len(curve.plot.ax.collections) == bands


def test_it_says_whether_the_run_and_the_band_have_sticky_actions():
    curve = live.LiveCurve("dqn-pong-one-core", "ALE/Pong-v5")
    quick("dqn-pong", 2, {"sticky_actions": 0.25}, callbacks=[curve])
    assert "sticky actions at 0.25" in curve.plot.ax.get_title()
    assert "without sticky" in curve.plot.figure.legends[0].texts[-1].get_text()
