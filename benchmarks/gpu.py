"""Training steps a second on the CPU and on a CUDA GPU, and the device that "auto" takes.

python -m benchmarks.gpu [PRESET ...] [--seconds S]

Each run is timed once it learns and acts greedily, as for most of a real run.
"""

import argparse
import sys
from typing import Any

import torch

import rlcourse as rl
from benchmarks.stopwatch import Stopwatch
from rlcourse import presets
from rlcourse.training.config import Config
from rlcourse.training.graphs import GraphDescent

PRESETS = ["dqn-cartpole", "dqn-minatar", "dqn-pong", "dqn-atari-gpu", "double-breakout-paper"]
PRESETS += ["drqn-pong", "mfec-mspacman", "nec-pong", "ddpg-pendulum", "ddpg-pendulum-paper"]
LEARNS_FROM, TIMED_FROM = 1_200, 1_600
QUICK_START: dict[str, Any] = {"learning_starts": LEARNS_FROM, "replay_size": 20_000}
QUICK_START |= {"epsilon_steps": 1, "random_steps": 0, "solved_return": "off"}
QUICK_START |= {"eval_episodes": 0, "eval_steps": 0, "eval_every": 0, "heldout_states": 0}
SHORT_GAMES = {"max_episode_steps": 36}  # DRQN waits for a batch of whole games


def measure(preset: str, device: str, seconds: float, **changes: Any) -> tuple[float, Any]:
    """Return the steps a second, and the agent."""
    known, watch = Config(*presets.find(preset)[1]), Stopwatch(TIMED_FROM, limit=seconds)
    config = {key: value for key, value in QUICK_START.items() if key in known}
    config |= {"log_level": "error", **(SHORT_GAMES if "window" in known else {}), **changes}
    quietly: dict[str, Any] = {"progress": False, "keep": False}
    run = rl.train(preset, config=config, device=device, callbacks=[rl.StopWhen(watch)], **quietly)
    return watch.steps_per_second, run.agent


def row(preset: str, seconds: float) -> str:
    on_cpu, _ = measure(preset, "cpu", seconds)
    on_gpu, agent = measure(preset, "cuda", seconds)
    eager = ""
    if any(isinstance(part, GraphDescent) for part in vars(agent).values()):
        eager = f"{measure(preset, 'cuda', seconds, cuda_graph=False)[0]:,.0f}"
    rates = f"{on_cpu:,.0f} | {on_gpu:,.0f} | {on_gpu / on_cpu:.2g} | {eager}"
    return f"| `{preset}` | {rates} | {'GPU' if agent.gains_from_gpu() else 'CPU'} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--seconds", type=float, default=3)
    chosen = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU. `rlcourse doctor` shows what it can see.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print('| Preset | CPU | GPU | Ratio | GPU, with no graph | "auto" takes |')
    for name in chosen.presets:
        print(row(name, chosen.seconds), flush=True)
