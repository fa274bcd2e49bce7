"""What a few seeds can and cannot show."""

from collections.abc import Mapping

import numpy as np

from rlcourse.errors import UsageError
from rlcourse.plots.canvas import BLUE, ORANGE, RED, Explorer, as_text, new_figure, slider

STUDIES = 2_000


def resampled_seeds(scores: Mapping[str, np.ndarray]) -> Explorer:
    """Imaginary studies of two agents, each on a few seeds drawn from their many real scores."""
    pools = [np.asarray(each, float) for each in scores.values()]
    if len(pools) != 2 or any(pool.ndim != 1 or len(pool) < 3 for pool in pools):
        raise UsageError("resampled_seeds needs two labels, each with three or more scores.")
    rng, most, (first, second) = np.random.default_rng(0), min(map(len, pools)), scores
    draws = [rng.integers(len(pool), size=(STUDIES, most)) for pool in pools]
    truth = pools[1].mean() - pools[0].mean()
    figure, axes = new_figure(9.5, 3.7, "sd", width_ratios=[2, 3])
    left, right, marks = axes["s"], axes["d"], []
    places = [side + np.linspace(-0.3, 0.3, len(pool)) for side, pool in enumerate(pools)]
    for x, pool, colour in zip(places, pools, (BLUE, ORANGE), strict=True):
        left.plot(x, pool, "o", color=colour, alpha=0.25, mew=0)
        marks.append((*left.plot([], "o", color=colour, mec="k"), *left.plot([], color="k")))
    left.set_xticks([0, 1], [as_text(first), as_text(second)])
    left.set(ylabel="a seed's score")
    reach = max(np.ptp(np.concatenate(pools)), 1e-9)
    edges = np.linspace(-reach, reach, 61)  # 0 is an edge
    wrong = (edges[1:] + edges[:-1]) * truth < 0
    bars = [right.stairs(edges[1:], edges, fill=True, color=c) for c in ("#cccccc", RED)]
    right.axvline(truth, color="k", linestyle="--", label="with all seeds")
    cursor = right.axvline(0, color="k", label="this study")
    right.set_xlabel(as_text(f"mean of {second} − mean of {first}"))
    right.set_ylabel(f"share of {STUDIES:,} studies")
    right.yaxis.set_major_formatter("{x:5.1%}")  # about as wide for any number of seeds
    right.legend(loc="upper left", fontsize=9)

    def update(seeds: int, study: int) -> None:
        means = [
            pool[rows[:, :seeds]].mean(axis=1) for pool, rows in zip(pools, draws, strict=True)
        ]
        for side, (dots, line) in enumerate(marks):
            chosen = draws[side][study - 1, :seeds]
            dots.set_data(places[side][chosen], pools[side][chosen])
            line.set_data([side - 0.35, side + 0.35], [means[side][study - 1]] * 2)
        gaps = means[1] - means[0]
        shares = np.histogram(gaps, edges)[0] / STUDIES
        bars[0].set_data(shares * ~wrong)
        bars[1].set_data(shares * wrong)
        cursor.set_xdata([gaps[study - 1]] * 2)
        right.set(ylim=(0, 1.1 * shares.max()), xlim=(-1.02 * reach, 1.02 * reach))
        right.set_title(f"{np.mean(gaps * truth < 0):.0%} of studies rank them the other way (red)")
        left.set_title(f"Study {study} finds {gaps[study - 1]:+.3g}")

    return Explorer(
        figure,
        update,
        f"Studies with a few seeds. Left: every seed's score for {first} and {second}, with one "
        "study's seeds picked out. Right: a histogram of the difference between their means in "
        f"{STUDIES:,} studies, red where a study ranks them the other way.",
        seeds=slider("seeds for each agent", 3, 1, most),
        study=slider("which study", 1, 1, 100),
    )
