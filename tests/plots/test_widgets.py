"""Widgets follow their controls, and can be read wherever the controls are."""

import re
from fractions import Fraction

import ipywidgets
import numpy as np
import pytest
from gymnasium import spaces
from helpers import Counter, quick
from readability import assert_described, ends, faults

import rlcourse as rl
from rlcourse import plots
from rlcourse.agents.episodic import Lookup
from rlcourse.plots import lookups, output, recurrence
from rlcourse.plots.canvas import new_figure
from rlcourse.plots.episodes import q_change_when_erased
from rlcourse.plots.output import Explorer, slider


@pytest.fixture(scope="module")
def pong():
    return rl.pretrained("dqn-pong").play(steps=80)


def grid_values(_):
    tables = {episode: np.full((60, 4), episode / 4) for episode in range(3)}
    return plots.grid_values(quick("q-cliff"), tables)


def lookup_explorer(_):
    images = spaces.Box(0, 255, (6, 6), np.uint8)
    run = quick(
        "mfec-mspacman", config={"keep_frames": True}, env=lambda: Counter(9, False, images)
    )
    return plots.lookup_explorer(run.play())


def memory_explorer(_):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recurrence, "FITTED_GAMES", 5), patch.setattr(recurrence, "SHOWN_GAMES", 9)
        return plots.memory_explorer(quick("drqn-catch"))


def with_snapshots(preset, **config):
    return quick(preset, config={"snapshot_every": 20, **config})


def neighbours(_):
    run = quick("nec-mspacman", env="Catch", config={"convolutions": "auto"})
    return plots.neighbours({"keys": run.agent}, run.play(0), [run.play(1), run.play(2)])


@pytest.mark.parametrize(
    "build",
    [
        grid_values,
        lambda _: plots.q_landscape(quick().agent),
        lambda _: plots.overestimation(trials=500),
        lambda _: plots.q_explorer(quick().play()),
        lambda _: plots.q_explorer(quick(env=Counter).play()),
        lambda _: plots.q_explorer(quick("q-cliff").play()),
        plots.q_explorer,
        plots.streams,
        lambda _: plots.q_explorer(quick("drqn-catch").play()),
        lambda _: plots.layer_changes(quick("dqn-catch").agent, quick("dqn-harvest").play()),
        lambda pong: plots.projection(pong.observations),
        lambda _: plots.key_map(quick("nec-cartpole", 90, {"snapshot_every": 45})),
        lambda _: plots.critic_explorer(quick("ddpg-pendulum", 30, {"snapshot_every": 10})),
        lambda _: plots.skip_graph(),
        lambda _: plots.resampled_seeds({"a": [1, 5, 2, 9], "b": [4, 3, 8, 7, 6]}),
        lambda _: plots.hold_explorer(quick("figar-pendulum", 24).play(steps=9)),
        lambda _: plots.hold_explorer(quick("temporl-ddpg-pendulum", 24).play(steps=9)),
        lambda _: plots.ring_road_values({"a": with_snapshots("dqn-ringroad")}),
        lambda _: plots.baird_values({"a": with_snapshots("dqn-baird")}),
        lambda _: plots.casino_values(with_snapshots("double-casino", target_every=20)),
        lambda _: plots.lane_values({"a": with_snapshots("dueling-lanes")}),
        lambda _: plots.sign_features({"a": with_snapshots("dqn-signs")}),
        lambda _: plots.key_weights(with_snapshots("nec-noisyline")),
        lambda _: plots.cue_memory(quick("drqn-tmaze")),
        lambda _: plots.bridge_values({"a": np.random.default_rng(0).random((3, 8, 2))}),
        lambda _: plots.runway_decisions(dict.fromkeys("abcd", quick("figar-runway", 24))),
        lookup_explorer,
        memory_explorer,
        neighbours,
    ],
)
def test_every_control_changes_the_picture_and_its_ends_can_be_read(build, pong):
    explorer = build(pong)
    assert_described(explorer)
    for control in explorer.controls.values():
        before = explorer.image.value
        if hasattr(control, "options"):
            control.index = 0 if control.index else 1
        else:
            control.value = control.min if control.value == control.max else control.max
        assert explorer.image.value != before
    assert not [(fault, corner) for corner in ends(explorer) for fault in faults(explorer)]


def test_a_label_that_grows_is_laid_out_again_and_a_hidden_cursor_is_noticed():
    figure, (ax,) = new_figure(4, 2)

    def draw(n):
        ax.set_yticks([0], ["M" * (1 + n)])
        ax.set_xlim(0, 9)
        ax.axvline(n)

    explorer = Explorer(figure, draw, "Growing", n=slider("n", 1, 0, 8))
    found = [list(faults(explorer)) for _ in ends(explorer)]
    assert found == [["a cursor hides behind the frame of ''"], []]


def test_a_widget_shows_a_still_copy_without_the_methods_of_ipywidgets_8(monkeypatch):
    monkeypatch.delattr(ipywidgets.Widget, "_repr_mimebundle_")
    shown = []
    monkeypatch.setattr(output, "display", lambda bundle, **_: shown.append(bundle))
    explorer = Explorer(new_figure(1, 1)[0], lambda n: None, '"<b>', n=slider("n", 1, 0, 8))
    explorer._ipython_display_()
    controls, still = shown
    assert controls[output.WIDGET_VIEW]["model_id"] == explorer.model_id
    assert still["image/png"] in still["text/html"]
    assert "<b>" not in still["text/html"]


def test_the_lookup_explorer_follows_the_action_taken():
    images = spaces.Box(0, 255, (6, 6), np.uint8)
    config = {"keep_frames": True, "eval_epsilon": 1}
    episode = quick("mfec-mspacman", config=config, env=lambda: Counter(9, False, images)).play()
    explorer = plots.lookup_explorer(episode)
    assert len(set(episode.actions)) == 2
    for t, taken in enumerate(episode.actions):
        explorer.controls["t"].value = t
        marked = [label.get_text()[0] == "▶" for label in explorer.figure.axes[2].get_yticklabels()]
        assert explorer.controls["action"].value == marked.index(True) == taken
        q = episode.agent.q_values(episode.observations[t])
        assert ("at random" in explorer.figure.get_suptitle()) == (q[taken] < q.max())
    explorer.controls["action"].value = 1 - taken
    assert "not taken" in explorer.figure.get_suptitle()


@pytest.mark.parametrize("equal", [True, False])
@pytest.mark.parametrize("k", [1, 3, 12])
def test_a_lookups_sum_can_be_checked_by_hand(k, equal):
    rng = np.random.default_rng(k)
    weights = np.full(k, 1 / k) if equal else rng.dirichlet(np.ones(k))
    values = np.where(np.arange(k) == k // 2, 1230.0, 0)
    found = Lookup(np.zeros(k), weights, values, None, weights @ values, False)
    *_, terms, result = re.split("[=≈]", lookups._sum_in_words(found))
    assert len(terms.split("+")) == k
    assert eval(f"({terms.replace('×', '*')})") == pytest.approx(float(result), rel=1e-3)
    assert float(result) == pytest.approx(found.q, abs=1.3)
    assert sum(map(Fraction, lookups._written_weights(found))) == 1


def test_saliency_finds_the_pixel_that_matters():
    class Spotter:
        def q_values(self, observations):
            return observations[..., 0, 3, 9, None].astype(float)

    image = np.zeros((2, 14, 14), np.uint8)
    image[:, 3, 9] = image[:, 10, 2] = 200
    assert np.argwhere(q_change_when_erased(Spotter(), image)).tolist() == [[3, 9, 0]]


def test_a_move_removes_only_what_the_last_move_drew():
    figure, (ax,) = new_figure(2, 1)
    ax.plot([0, 1], label="before")
    explorer = Explorer(figure, lambda n: ax.bar(0, n, label="bar"), "", n=slider("n", 1, 0, 8))
    ax.plot([1, 0], label="the user's")
    explorer.controls["n"].value = 5
    assert [bar.get_height() for bar in ax.patches] == [5]
    assert ax.get_legend_handles_labels()[1] == ["before", "the user's", "bar"]


def test_a_widget_recovers_from_a_move_that_fails():
    figure, (ax,) = new_figure(2, 1)
    explorer = Explorer(figure, lambda n: (ax.plot(n), 1 / n), "", n=slider("n", 1, 0, 8))
    with pytest.raises(ZeroDivisionError):
        explorer.controls["n"].value = 0
    explorer.controls["n"].value = 2
    assert [line.get_ydata()[0] for line in ax.lines] == [2]


@pytest.mark.parametrize(
    "draw",
    [
        plots.memory_explorer,
        plots.key_map,
        plots.critic_explorer,
        plots.grid_skips,
        lambda run: plots.lookup_explorer(run.play()),
        lambda run: plots.hold_explorer(run.play()),
        lambda run: plots.layer_changes(run.agent, run.play()),
    ],
)
def test_a_figure_says_which_agents_it_can_draw(draw):
    with pytest.raises(rl.UsageError, match="needs"):
        draw(quick(steps=1))


@pytest.mark.parametrize(
    ("make_run", "words"),
    [
        (lambda: quick(steps=1), "RingRoad-v0"),
        (lambda: rl.reference("dqn-ringroad"), "lists of seeds"),
        (lambda: quick("dqn-ringroad", 1), "snapshot_every"),
        (lambda: with_snapshots("dqn-ringroad", num_envs=2), "num_envs"),
    ],
)
def test_a_widget_for_one_environment_says_what_it_needs(make_run, words):
    with pytest.raises(rl.UsageError, match=words):
        plots.ring_road_values({"a": make_run()})


def test_the_casino_needs_a_snapshot_at_each_copy_of_the_network():
    with pytest.raises(rl.UsageError, match="target_every"):
        plots.casino_values(with_snapshots("double-casino", target_every=7))


def test_the_bridge_shows_the_whole_of_a_value_that_overshoots():
    explorer = plots.bridge_values({"right": [np.ones((8, 2))], "high": [np.full((8, 2), 7.0)]})
    assert all(ax.get_ylim()[1] > 7 for ax in explorer.figure.axes)
