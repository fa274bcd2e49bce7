"""Prints the tables of docs/results.md that come from the shipped curves."""

import numpy as np

import rlcourse as rl
from rlcourse import claims
from rlcourse.claims.benchmarks import every_recipe
from rlcourse.sweeps.markup import markdown_table

# Each experiment has the published score of its agent on its game. The page cites the sources.
ATARI = {
    "dqn-pong": "−3.2",
    "nec-pong": "20.4",
    "mfec-pong-long": "−20.0",
    "nec-mspacman": "4,143",
    "mfec-mspacman": "3,803",
    "mfec-mspacman-paper": "3,803",
}


def number(value: float) -> str:
    return (f"{value:.1f}" if abs(value) < 100 else f"{value:,.0f}").replace("-", "−")


def scores(runs: list[rl.Run]) -> str:
    """Summarise the runs' last evaluations as their mean, followed by their range."""
    returns = np.array([run.evaluations.last()["return"] for run in runs])
    spread = f" ({number(returns.min())} to {number(returns.max())})" if len(runs) > 1 else ""
    return number(returns.mean()) + spread


def atari_table() -> str:
    rows = []
    for name, published in ATARI.items():
        runs = rl.reference(name)
        steps = f"{runs[0].config['steps']:,}"
        rows.append([f"`{name}`", steps, str(len(runs)), scores(runs), published])
    return markdown_table([["Experiment", "Steps", "Seeds", "Mean (range)", "Published"], *rows])


def rivals_table() -> str:
    """Tabulate each claim's best mean on the tuning seeds, after each round of looking for one."""
    rows = []
    for claim in claims.every_claim().values():
        trials = claim.recorded("trials")
        method = {claim.method: trials.pop(claim.method)}
        rounds = method, trials, claim.recorded("variations"), claim.recorded("attempts")
        means = [[x.mean() for arm in each.values() for x in arm.values()] for each in rounds]
        cells = (f"{np.nanmax(x):.2f} ({len(x)})".replace("-", "−") for x in means)
        rows.append([f"`{claim.name}`", *cells])
    header = "Claim", "Method", "Rivals' grids", "Our variations", "Second attempt"
    return markdown_table([header, *rows])


def tables() -> list[str]:
    benchmarks = [claims.benchmark(x).compare().markdown().split("\n\n")[0] for x in every_recipe()]
    return [*benchmarks, claims.table(), rivals_table(), atari_table()]


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
