"""Fills the paper preset's replay with 84×84 frames, and reports the memory that it took.

python benchmarks/replay_memory.py [TRANSITIONS]
"""

import sys

import numpy as np
import psutil
from gymnasium import spaces

from rlcourse.memory import Replay

GAME_LENGTH = 800  # about that of random Pong


def main(transitions: int = 1_000_000) -> None:
    rng, process = np.random.default_rng(0), psutil.Process()
    observation = rng.integers(256, size=(4, 84, 84), dtype=np.uint8)
    before = process.memory_info().rss
    space = spaces.Box(0, 255, observation.shape, np.uint8)
    replay = Replay(transitions, space, spaces.Discrete(6), gamma=0.99)
    for step in range(transitions):
        replay.add(
            observation, 0, 0.0, observation, terminated=False, first=step % GAME_LENGTH == 0
        )
    replay.sample(32, rng)
    grown = process.memory_info().rss - before
    print(f"{transitions:,} steps: {len(replay):,} transitions kept in {grown / 1e9:.2f} GB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
