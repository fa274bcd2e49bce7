"""Runs each assignment's experiment with the master's answers, and says whether its effect shows.

A master's `design` cell defines `arms`, `score(run)`, where more is better, and `comparisons`:
pairs of labels, with the variant that should win first.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import rlcourse as rl
from rlcourse.cli.options import parse_seeds
from rlcourse.rules import probability_of_improvement
from rlcourse_teaching import cells

MASTERS = Path(__file__).parents[1] / "teaching" / "assignments"
ENOUGH = 0.8


def design_of(master: Path) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "__main__"}
    for cell in cells.read(master):
        if cell.cell_type == "code" and not (cells.is_experiment(cell) or cells.is_test(cell)):
            exec(cell.source, names)
    return names


def check(master: Path, seeds: list[int], workers: int | None) -> bool:
    design, shows = design_of(master), True
    runs = rl.sweep(
        design["arms"], seeds, workers=workers, device="cpu", progress=False, keep=False
    )
    scores = {label: np.array([*map(design["score"], each)]) for label, each in runs.items()}
    for label, values in scores.items():
        listed = ", ".join(f"{value:.3g}" for value in values)
        print(f"{master.stem}: {label}: mean {values.mean():.3g} of {listed}")
    for method, baseline in design["comparisons"]:
        probability = probability_of_improvement(scores[method], scores[baseline])
        print(f"{master.stem}: P({method} is better than {baseline}) = {probability:.2f}")
        shows &= probability >= ENOUGH
    return shows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masters", nargs="*", type=Path, default=sorted(MASTERS.glob("*.ipynb")))
    parser.add_argument("--seeds", type=parse_seeds, default="200-209")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    shown = [check(master, options.seeds, options.workers) for master in options.masters]
    raise SystemExit(not all(shown))
