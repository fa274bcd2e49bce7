"""What each departure from the plainest code is worth: a run's time without it, and with it.

python benchmarks/shortcuts.py
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from statistics import median
from typing import Any
from unittest.mock import patch

from torch import Tensor, nn

import rlcourse as rl
from rlcourse import speed
from rlcourse.agents import base
from rlcourse.networks import QNetwork, RecurrentQNetwork
from rlcourse.networks.layers import Convolution
from rlcourse.speed import direct, greedy, traced

PAIRS = 5


def whole_lstm(network: Any, features: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    outputs, (h, c) = network.lstm(features, (h[None].contiguous(), c[None].contiguous()))
    return outputs, h[0], c[0]


def always_scale(network: Any, observations: Tensor) -> Tensor:
    return network.scale * network.head(network.trunk(network.encoder(observations)))


def every_frame(network: Any, observations: Tensor) -> Tensor:
    return network.trunk(network.encoder(observations))


CARTPOLE = "dqn-cartpole-plain", {"steps": 600, "update_every": 1}
PONG = "dqn-pong", {"steps": 400, "overlap": False}
FLICKER = "drqn-pong", {"steps": 400, "max_episode_steps": 20}
WITHOUT: dict[str, tuple[tuple[str, dict[str, Any]], Any]] = {
    "Autograd and Adam called directly": (CARTPOLE, patch.object(direct, "suits", lambda _: False)),
    "No switch of mode": (CARTPOLE, patch.object(base, "depends_on_mode", lambda _: True)),
    "No scaling of outputs by 1": (CARTPOLE, patch.object(QNetwork, "forward", always_scale)),
    "One reordering of channels": (PONG, patch.object(Convolution, "forward", nn.Conv2d.forward)),
    "An LSTM cell for acting": (FLICKER, patch.object(RecurrentQNetwork, "_recur", whole_lstm)),
    "Blank frames only once": (FLICKER, patch.object(RecurrentQNetwork, "_features", every_frame)),
}
WITHOUT_ON_TWO_CORES: dict[str, Any] = {
    "Traced forward passes": patch.object(traced, "suits", lambda _: False),
    "Acting in NumPy": patch.object(greedy, "chooser", lambda *_: None),
    "Freed memory kept": patch.object(speed, "keep_freed_memory", lambda: None),
}


class Stopwatch(rl.Callback):
    def on_start(self, training: Any) -> None:
        self.started = time.process_time()

    def on_step(self, training: Any) -> None:
        self.seconds = time.process_time() - self.started


class WallClock(Stopwatch):
    """Starts after the first updates, which load libraries."""

    only_looks = ignores_agent = True

    def on_step(self, training: Any) -> None:
        if training.clock.step <= 100:
            self.started = time.perf_counter()
        self.seconds = time.perf_counter() - self.started


def seconds(preset: str, config: dict[str, Any], clock: type[Stopwatch] = Stopwatch) -> float:
    config = config | {"learning_starts": 50, "eval_episodes": 0, "eval_every": 0}
    watch = clock()
    rl.train(preset, config=config, device="cpu", progress=False, keep=False, callbacks=[watch])
    return watch.seconds


def seconds_on_two_cores(without: str | None) -> float:
    with WITHOUT_ON_TWO_CORES[without] if without else nullcontext():
        greedy_soon = {"steps": 1500, "epsilon_steps": 50}  # as in most of a whole run
        return seconds("dqn-pong", greedy_soon, WallClock)


def ratio_on_two_cores(name: str) -> float:
    """Each run has a new process, because the allocator's settings outlast a run."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        times = list(pool.map(seconds_on_two_cores, [name, None] * PAIRS))
    return median(slow / quick for slow, quick in zip(times[::2], times[1::2], strict=True))


if __name__ == "__main__":
    for name, (work, removed) in WITHOUT.items():
        ratios = []
        for _ in range(PAIRS):
            with removed:
                without = seconds(*work)
            ratios.append(without / seconds(*work))
        print(f"{name}: {work[0]} takes {median(ratios):.2f} times as long without it")
    for name in WITHOUT_ON_TWO_CORES:
        print(f"{name}: dqn-pong takes {ratio_on_two_cores(name):.2f} times as long without it")
