"""Prints the table of docs/results.md from the shipped curves."""

import tomllib

import numpy as np

import rlcourse as rl
from rlcourse.api import ASSETS

if __name__ == "__main__":
    print("| Experiment | Last evaluation, by seed | Mean | Median seconds |\n|---|---|---|---|")
    for name in tomllib.loads((ASSETS / "experiments.toml").read_text(encoding="utf-8")):
        rows = [run.evaluations.last() for run in rl.reference(name)]
        returns = [row["return"] for row in rows]
        by_seed = ", ".join(f"{value:.3g}" for value in returns)
        seconds = np.median([row["seconds"] for row in rows])
        print(f"| `{name}` | {by_seed} | {np.mean(returns):.3g} | {seconds:.0f} |")
