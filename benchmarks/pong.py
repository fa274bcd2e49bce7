"""How long `dqn-pong` takes on the shipped seeds, in runs of `dqn-cartpole` on the same machine.

python benchmarks/pong.py [FOLDER]

Give runs/assets/dqn-pong as the folder, and tools/build_assets.py ships these same runs.
"""

import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import mean, median

import rlcourse as rl
from rlcourse.api import ASSETS


def seconds(run: rl.Run) -> float:
    """With every evaluation, and without start-up."""
    return run.evaluations.last()["seconds"]


def cartpole() -> float:
    return seconds(rl.train("dqn-cartpole", device="cpu", progress=False, keep=False))


def measure(folder: str) -> None:
    if any(Path(folder).glob("*/seed-*")):
        sys.exit(f"{folder} has runs that were timed earlier. Remove them, or name another folder.")
    arms, ratios, before = {"dqn-pong": {"preset": "dqn-pong", "config": None}}, [], cartpole()
    experiments = tomllib.loads((ASSETS / "experiments.toml").read_text(encoding="utf-8"))
    first, last = experiments["dqn-pong"]["seeds"]
    for seed in range(first, last + 1):
        (run,) = rl.sweep(arms, [seed], folder, device="cpu", workers=1, progress=False)["dqn-pong"]
        after = cartpole()  # a machine's speed drifts
        ratios.append(seconds(run) / mean([before, after]))
        print(
            f"Seed {seed}: {run.evaluations.last()['step']:,.0f} steps in {seconds(run):.0f} s, "
            f"between CartPole runs of {before:.1f} and {after:.1f} s: {ratios[-1]:.1f} times",
            flush=True,
        )
        before = after
    print(f"Median {median(ratios):.1f}, slowest {max(ratios):.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1] if sys.argv[1:] else scratch)
