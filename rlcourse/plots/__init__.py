"""Figures, and the widgets built on them. Each shows itself as a notebook cell's last line."""

from rlcourse.plots.episodes import movie, preprocessing, q_explorer, streams, value_against_return
from rlcourse.plots.learning import curves, evaluations, predicted_against_true, scores
from rlcourse.plots.values import grid_values, overestimation, q_landscape

__all__ = [
    "curves",
    "evaluations",
    "grid_values",
    "movie",
    "overestimation",
    "predicted_against_true",
    "preprocessing",
    "q_explorer",
    "q_landscape",
    "scores",
    "streams",
    "value_against_return",
]
