"""Updates a second of the Nature network on a CUDA GPU, eager and as a graph.

python benchmarks/gpu.py
"""

import sys
import time
from statistics import median
from typing import Any

import torch

import rlcourse as rl
from rlcourse.agents import Clock

UPDATES, PAIRS = 1_000, 5


def rate(agent: Any) -> float:
    """Sampling included, as in training."""
    torch.cuda.synchronize()
    started = time.perf_counter()
    for step in range(UPDATES):
        agent.learn(agent.sample(), Clock(step))
    torch.cuda.synchronize()
    return UPDATES / (time.perf_counter() - started)


def warmed_up(graph: bool) -> Any:
    config = {"cuda_graph": graph, "replay_size": 10_000, "learning_starts": 1_900}
    return rl.train(
        "dqn-pong-paper", steps=2_000, config=config, device="cuda", progress=False, keep=False
    ).agent


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU. `rlcourse doctor` shows what it can see.")
    agents = warmed_up(graph=False), warmed_up(graph=True)
    pairs = [[rate(agent) for agent in agents] for _ in range(PAIRS)]
    eager, graph = map(median, zip(*pairs, strict=True))
    ratio = median(fast / slow for slow, fast in pairs)
    print(f"{torch.cuda.get_device_name()}: {graph:.0f} against {eager:.0f} a second, {ratio:.2f}×")
