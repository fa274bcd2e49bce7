"""The final score of each agent's quick preset on several seeds, and the time of a run.

python benchmarks/quick_presets.py [PRESET ...] [--seeds A B]
"""

import argparse
import time
from functools import partial
from statistics import fmean, median
from tempfile import TemporaryDirectory

import rlcourse as rl

PRESETS = ["drqn-catch", "mfec-mspacman", "nec-cartpole"]
PRESETS += ["ddpg-pendulum", "figar-pendulum", "temporl-ddpg-pendulum"]


def report(preset: str, seeds: range) -> str:
    """The time is that of the whole call, with its evaluation and its last save."""
    train = partial(rl.train, preset, device="cpu", progress=False, config={"log_level": "error"})
    rows, seconds = [], []
    with TemporaryDirectory() as folder:
        train(steps=1, out=f"{folder}/warm")  # the first run also imports
        for seed in seeds:
            started = time.perf_counter()
            run = train(seed=seed, out=f"{folder}/{seed}")
            seconds.append(time.perf_counter() - started)
            rows.append(run.evaluations.last())
    scores = [row["return"] for row in rows]
    return (
        f"{preset}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f}). "
        f"Mean score {fmean(scores):.4g}, from {', '.join(f'{score:.4g}' for score in scores)}. "
        f"Decisions {', '.join(format(row['decisions'], '.0f') for row in rows)}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 102))
    chosen = parser.parse_args()
    for name in chosen.presets:
        print(report(name, range(chosen.seeds[0], chosen.seeds[1] + 1)), flush=True)
