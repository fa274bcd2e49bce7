"""Runs the course and Stable-Baselines3 in turn, and prints how they compare.

python -m benchmarks.versus_sb3 [steps] [memory] [cartpole] [pong] [hopper]
                                [--works NAME ...] [--pairs N] [--seeds A B]

It needs the bench extra, and Linux or macOS. Close other programs first.
"""

import argparse
import importlib
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any

from .works import CARTPOLE_BAR, WORKS

SIDES = "ours", "theirs"
PONG_SECONDS, HOPPER_STEPS = 300, 100_000


def _measure(side: str, name: str, *arguments: Any) -> tuple[Any, float]:
    result = getattr(importlib.import_module(f"{__package__}.{side}"), name)(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def alone(side: str, name: str, *arguments: Any) -> tuple[Any, float]:
    """A function's result in a process of its own, and that process's peak memory in GB."""
    # A child imports its function by name, which it cannot do from __main__.
    measure = importlib.import_module(f"{__package__}.__main__")._measure
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, side, name, *arguments).result()


def steps(options: argparse.Namespace) -> None:
    trials = ("ours", "steps_per_second"), ("theirs", "steps_per_second"), ("ours", "floor")
    for name in options.works:
        rounds = [[alone(*trial, WORKS[name]) for trial in trials] for _ in range(options.pairs)]
        ours, theirs, floor = (median(row[i][0] for row in rounds) for i in range(3))
        ratios = sorted(row[0][0] / row[1][0] for row in rounds)
        print(
            f"{name}: {ours:.0f} against {theirs:.0f} steps/s, floor {floor:.0f}. "
            f"Ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}). "
            f"Peak memory {rounds[0][0][1]:.2f} against {rounds[0][1][1]:.2f} GB."
        )


def memory(options: argparse.Namespace) -> None:
    ours, theirs = (alone(side, "fill_replay", 100_000)[1] for side in SIDES)
    print(f"100,000 Pong transitions: {ours:.2f} against {theirs:.2f} GB, or {ours / theirs:.2f}.")


def cartpole(options: argparse.Namespace) -> None:
    seeds, pairs = range(options.seeds[0], options.seeds[1] + 1), []
    for seed in seeds:
        pairs.append([alone(side, "seconds_to_cartpole", seed)[0] for side in SIDES])
        print(f"seed {seed}: {pairs[-1][0]:.1f} against {pairs[-1][1]:.1f} s")
    for label, column in zip(("ours", "SB3"), zip(*pairs, strict=True), strict=True):
        times = sorted(column)
        most = times[-(-len(times) * 9 // 10) - 1]
        print(f"{label} to {CARTPOLE_BAR}: median {median(times):.1f} s, 9 in 10 by {most:.1f} s")
    print(f"Median ratio {median(theirs / ours for ours, theirs in pairs):.1f}.")


def pong(options: argparse.Namespace) -> None:
    taken, score = alone("theirs", "pong_after", PONG_SECONDS, options.seeds[0])[0]
    print(f"SB3 on Pong after {PONG_SECONDS} s: {taken:,} steps, and a score of {score:.1f}.")


def hopper(options: argparse.Namespace) -> None:
    for seed in range(options.seeds[0], options.seeds[1] + 1):
        score = alone("theirs", "hopper_after", HOPPER_STEPS, seed)[0]
        print(f"SB3's DDPG on Hopper after {HOPPER_STEPS:,} steps, seed {seed}: {score:.0f}.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, memory, cartpole, pong, hopper)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all but hopper, the longest")
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 109))
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - parts.keys():
        parser.error(f"there is no part '{min(unknown)}'")
    for part in chosen.parts or ("steps", "memory", "cartpole", "pong"):
        parts[part](chosen)
