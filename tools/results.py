"""Prints the two main tables of docs/results.md from the shipped curves."""

import tomllib

import numpy as np

import rlcourse as rl
from rlcourse import claims
from rlcourse.api import ASSETS


def short(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


if __name__ == "__main__":
    print(claims.table(), end="\n\n")
    arms = {arm.preset for claim in claims.every_claim().values() for arm in claim.arm.values()}
    print("| Experiment | Last evaluation, by seed | Mean | Median seconds |\n|---|---|---|---|")
    for name in tomllib.loads((ASSETS / "experiments.toml").read_text(encoding="utf-8")):
        if name in arms:
            continue
        rows = [run.evaluations.last() for run in rl.reference(name)]
        returns = [row["return"] for row in rows]
        by_seed = ", ".join(map(short, returns))
        seconds = np.median([row["seconds"] for row in rows])
        print(f"| `{name}` | {by_seed} | {short(float(np.mean(returns)))} | {seconds:.0f} |")
