"""A figure says, in its own text, what its bands and bars are and how Atari was played."""

import numpy as np
import pytest
from matplotlib.text import Text

import rlcourse as rl
from rlcourse import claims, plots
from rlcourse.sweeps.statistics import mean_interval


def text_of(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_the_bar_of_three_seeds_is_their_interval_and_one_seed_has_none():
    runs = rl.reference("dqn-breakout")
    figure = plots.scores({"three": runs, "one": runs[0]}).figure
    three, one = (bar.lines[2][0].get_segments()[0] for bar in figure.axes[0].containers)
    scores = np.array([run.evaluations["return"][-1] for run in runs])
    assert three[:, 0] == pytest.approx(mean_interval(scores)[1:])
    assert not len(one)
    assert "give no interval" in text_of(figure)


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda: plots.curves(rl.reference("dqn-breakout")), "lowest to the highest"),
        (lambda: plots.curves(rl.reference("dqn-breakout"), panels=True), "lowest to the highest"),
        (lambda: plots.curves(rl.reference("dqn-breakout"), each_seed=True), "median"),
        (lambda: plots.curves(rl.reference("dqn-pong-one-core")), "where the first seed ends"),
        (lambda: plots.evaluations(rl.reference("nec-pong")[0]), "standard deviation"),
        (lambda: claims.contest("dueling"), "lowest to the highest"),
        (lambda: claims.contest("dueling", claims.load("dueling").shipped()), "lowest to highest"),
        (lambda: claims.dial("dueling"), "median and range"),
        (claims.overview, "lowest to the highest"),
    ],
)
def test_every_band_says_what_it_is(draw, words):
    assert words in text_of(draw().figure)


@pytest.mark.parametrize(
    "draw",
    [plots.curves, plots.scores, plots.predicted_against_true, plots.return_against_decisions],
)
def test_atari_scores_state_their_protocol(draw):
    plain, sticky = rl.reference("mfec-mspacman"), rl.reference("mfec-sticky")
    assert "without sticky actions." in text_of(draw({"a": plain}).figure)
    both = text_of(draw({"a": plain, "b": sticky}).figure)
    assert "without sticky actions for “a”" in both
    assert "with sticky actions at 0.25 for “b”" in both
    assert "sticky" not in text_of(draw({"a": rl.reference("dqn-cartpole")}).figure)


@pytest.mark.parametrize("each_seed", [False, True])
def test_no_seed_is_drawn_past_its_run(each_seed):
    runs = rl.reference("dqn-pong-one-core")
    ends = sorted(run.episodes["step"][-1] for run in runs)
    ax = plots.curves(runs, each_seed=each_seed).figure.axes[0]
    *seeds, median = (line.get_xdata()[-1] for line in ax.lines)
    assert (sorted(seeds), median) == (ends, ends[0])
    assert all(band.get_paths()[0].vertices[:, 0].max() == ends[0] for band in ax.collections)
