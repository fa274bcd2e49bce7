import io
import re
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import gymnasium as gym
import ipywidgets
import numpy as np
import pytest
from gymnasium import spaces
from helpers import Counter, quick
from PIL import Image, ImageSequence
from readability import ends, faults

import rlcourse as rl
from rlcourse import claims, plots
from rlcourse.agents.episodic import Lookup
from rlcourse.plots import canvas, live, lookups, recurrence
from rlcourse.plots.canvas import Explorer, new_figure, slider
from rlcourse.plots.diagrams import DIAGRAMS
from rlcourse.plots.learning import smoothed, smoothing_window
from rlcourse.plots.saliency import q_change_when_erased
from rlcourse.sweeps.statistics import running_mean


def assert_described(figure, *labels):
    """Alt text is whole sentences, more than a title, and names the figure's series."""
    text = figure.description
    assert len(text.split()) >= 12 and text.endswith(".") and "{" not in text, text
    assert all(label in text for label in labels), text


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
    assert {"image/png", "application/vnd.jupyter.widget-view+json"} <= {
        *explorer._repr_mimebundle_()
    }
    for control in explorer.controls.values():
        before = explorer.image.value
        if hasattr(control, "options"):
            control.index = 0 if control.index else 1
        else:
            control.value = control.min if control.value == control.max else control.max
        assert explorer.image.value != before
    assert not [(fault, corner) for corner in ends(explorer) for fault in faults(explorer)]


def test_a_label_that_grows_is_laid_out_again_and_a_hidden_cursor_is_noticed():
    figure, axes = new_figure(4, 2)
    cursor = axes["a"].axvline(1)

    def update(n):
        axes["a"].set_yticks([0], ["M" * (1 + n)])
        axes["a"].set_xlim(0, 9)
        cursor.set_xdata([n, n])

    explorer = Explorer(figure, update, "Growing", n=slider("n", 1, 0, 8))
    found = [list(faults(explorer)) for _ in ends(explorer)]
    assert found == [["a cursor hides behind the frame of ''"], []]


def test_a_widget_shows_a_still_copy_without_the_methods_of_ipywidgets_8(monkeypatch):
    monkeypatch.delattr(ipywidgets.Widget, "_repr_mimebundle_")
    shown = []
    monkeypatch.setattr(canvas, "display", lambda bundle, **_: shown.append(bundle))
    explorer = Explorer(new_figure(1, 1)[0], lambda n: None, '"<b>', n=slider("n", 1, 0, 8))
    explorer._ipython_display_()
    controls, still = shown
    assert controls[canvas.WIDGET_VIEW]["model_id"] == explorer.model_id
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


def test_a_pendulums_picture_shows_the_state_before_a_step_and_the_torque_of_that_step():
    episode = quick("ddpg-pendulum", 1).play(steps=4, config={"eval_epsilon": 1})
    pendulum = gym.make("Pendulum-v1", render_mode="rgb_array").unwrapped
    for step, frame in zip(episode.steps, episode.frames, strict=False):
        cos, sin, speed = step.observation.astype(float)
        pendulum.state, (pendulum.last_u,) = (np.arctan2(sin, cos), speed), step.decision.action
        assert (pendulum.render() != frame).mean() < 1e-4


def test_the_band_spans_the_seeds_around_their_median():
    runs = [quick(env=lambda reward=reward: Counter(reward=reward)) for reward in (1, 2, 9)]
    (ax,) = plots.curves({"mine": runs}).figure.axes
    assert set(ax.lines[0].get_ydata()) == {20}
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {10, 90}
    assert (ax.get_xlabel(), ax.lines[0].get_label()) == ("environment steps", "mine (3 seeds)")


def test_episodes_that_end_together_are_one_point_of_a_curve():
    steps, means = smoothed(np.array([799, 800, 1599, 1600]), np.array([0.0, 2, 4, 8]), 2)
    assert steps.tolist() == [800, 1600] and means.tolist() == [1, 6]
    assert smoothing_window([np.arange(1, 7201)[np.arange(7200) % 800 >= 796]]) == 4
    for one_by_one in [5], [1, 2, 3, 4], [9, 20, 520, 1020]:
        assert smoothed(np.array(one_by_one), np.array(one_by_one), 1)[0].tolist() == one_by_one


def test_still_figures_draw(pong, tmp_path):
    config = {"eval_every": 20, "eval_episodes": 2, "heldout_states": 3, "log_every": 10}
    runs = [quick(seed=seed, config=config) for seed in (0, 1)]
    for picture in (
        plots.curves(runs[0], "loss", table="metrics", x="seconds"),
        plots.curves({"a": runs, "b": runs[0]}, each_seed=True, panels=True),
        plots.scores({"a": runs, "b": runs[0]}),
        plots.evaluations(runs[0]),
        plots.predicted_against_true({"a": runs}),
        plots.preprocessing(rl.pretrained("dqn-pong")),
        plots.value_against_return(pong),
    ):
        assert_described(picture)
        picture.save(tmp_path / "figure.png")
        assert np.asarray(Image.open(tmp_path / "figure.png")).std() > 10


def test_alt_text_names_the_axes_and_series_that_were_drawn():
    run = quick(env=Counter)
    for panels in (False, True):
        curves = plots.curves({"one": run, "two": [run, run]}, "length", panels=panels)
        assert_described(curves, "steps per episode", "environment steps", "one and two", "median")
    lines = plots.lines({"one": {0: 1}, 2: {0: 2}}, "width", "height")
    assert_described(lines, "height (vertical axis)", "width (horizontal axis)", "one and 2")


def test_diagrams_and_the_claims_figures_have_alt_text():
    claim = claims.load("mfec")
    assert_described(claims.environment(claim), *claim.labels)
    assert_described(claims.environment("transfer"), "8 episodes")
    assert_described(claims.contest(claim), claim.method, *claim.baselines)
    assert_described(claims.dial(claim), claim.dial_label, claim.method)
    assert_described(claims.overview(), claim.title)
    for name in DIAGRAMS:
        assert_described(plots.diagram(name))


def test_every_figure_is_drawn_in_this_file_where_its_alt_text_is_checked():
    drawn = re.findall(r"plots\.(\w+)", Path(__file__).read_text(encoding="utf-8"))
    assert set(plots.__all__) <= set(drawn)


def test_a_movie_moves_without_a_display(pong):
    assert_described(movie := plots.movie(pong), "80 steps")
    assert Image.open(io.BytesIO(movie._repr_png_())).n_frames > 40


def test_saliency_finds_the_pixel_that_matters():
    class Spotter:
        def q_values(self, observations):
            return observations[..., 0, 3, 9, None].astype(float)

    image = np.zeros((2, 14, 14), np.uint8)
    image[:, 3, 9] = image[:, 10, 2] = 200
    assert np.argwhere(q_change_when_erased(Spotter(), image)).tolist() == [[3, 9, 0]]


def test_the_live_curve_keeps_its_size_while_no_episode_has_ended(monkeypatch):
    monkeypatch.setattr(live, "display", lambda picture, display_id: None)
    plot = live.LivePlot([], "", 100, "step")
    for _ in range(3):
        plot.draw(np.empty(0), np.empty(0), "waiting")
    assert plot.ax.get_position().height > 0.6


def test_the_live_curve_updates_one_output_over_the_band(monkeypatch):
    shown = []

    class Handle:
        update = shown.append

    monkeypatch.setattr(live, "display", lambda picture, display_id: Handle())
    curve = live.LiveCurve("title", rl.reference("dqn-cartpole"))
    run = quick(steps=200, callbacks=[curve])
    assert_described(shown[-1], "200 of 200", "return per episode", "environment steps")
    assert np.array_equal(curve.dots.get_ydata(), run.episodes["return"])
    assert len(curve.ax.collections) == 1


def test_a_running_mean_starts_with_the_values_so_far():
    assert running_mean(np.array([2.0, 4, 6, 8]), 3).tolist() == [2, 3, 4, 6]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.curves(quick(steps=1)), "Train for longer"),
        (lambda: plots.scores({"a": quick()}), "never evaluated"),
        (lambda: plots.movie(quick(env=Counter).play()), "render_mode"),
        (lambda: plots.streams(quick().play()), "dueling"),
        (lambda: plots.preprocessing(quick()), "Atari"),
    ],
)
def test_what_cannot_be_drawn_is_explained(call, message):
    with pytest.raises(rl.UsageError, match=message):
        call()


def test_figures_of_holds_draw():
    figar = quick("figar-pendulum", 24, {"eval_episodes": 1})
    for picture in (
        plots.pendulum_maps(quick("ddpg-pendulum", 1).agent),
        plots.pendulum_maps(figar.agent),
        plots.grid_skips(quick("temporl-q-zigzag")),
        plots.return_against_decisions({"FiGAR": figar}),
        plots.lines({"a": {0: 1, 1: 2}}, "key size", "error"),
    ):
        assert_described(picture)
        assert Image.open(io.BytesIO(picture._repr_png_())).width > 600


def test_a_movie_marks_decisions_blue_and_held_steps_red():
    episode = quick("figar-pendulum", 1).play(steps=12)
    film = Image.open(io.BytesIO(plots.movie(episode)._repr_png_()))
    corners = [frame.convert("RGB").getpixel((0, 0)) for frame in ImageSequence.Iterator(film)]
    shown = groupby(blue > red for red, _, blue in corners)  # the file merges equal frames
    decided = groupby(step.held == 1 for step in episode.steps)
    assert [blue for blue, _ in shown] == [decision for decision, _ in decided]
    assert len(set(corners)) == 2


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


def test_a_widget_for_one_environment_says_what_it_needs():
    with pytest.raises(rl.UsageError, match="needs runs on rlcourse/RingRoad-v0"):
        plots.ring_road_values({"a": quick(steps=1)})
    with pytest.raises(rl.UsageError, match="not lists of seeds"):
        plots.ring_road_values({"a": rl.reference("dqn-ringroad")})
    with pytest.raises(rl.UsageError, match="snapshot_every"):
        plots.ring_road_values({"a": quick("dqn-ringroad", 1)})
    with pytest.raises(rl.UsageError, match="one car"):
        plots.ring_road_values({"a": with_snapshots("dqn-ringroad", num_envs=2)})
    with pytest.raises(rl.UsageError, match="divides target_every"):
        plots.casino_values(with_snapshots("double-casino", target_every=7))


def test_curves_can_mark_where_each_run_was_last_evaluated():
    runs = rl.reference("dqn-pong")
    stars = plots.curves(runs, mark_evaluation=True).figure.axes[0].lines[-1]
    last = [run.evaluations.last() for run in runs]
    assert stars.get_xydata().tolist() == [[row["step"], row["return"]] for row in last]
    both = plots.curves({"a": runs[:2], "b": runs[2:]}, mark_evaluation=True).figure.axes[0]
    assert both.get_legend_handles_labels()[1].count("last evaluation, greedy") == 1
    with pytest.raises(rl.UsageError, match="never evaluated"):
        plots.curves(quick(), mark_evaluation=True)
