"""What each departure from the plainest code is worth: a run's time without it, and with it.

python -m benchmarks.shortcuts
"""

import time
from statistics import median
from typing import Any
from unittest.mock import patch

from torch import Tensor, nn

import rlcourse as rl
from benchmarks.stopwatch import Stopwatch
from rlcourse.agents import base
from rlcourse.networks import RecurrentQNetwork
from rlcourse.networks.layers import Convolution

PAIRS = 5


def whole_lstm(network: Any, features: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    outputs, (h, c) = network.lstm(features, (h[None].contiguous(), c[None].contiguous()))
    return outputs, h[0], c[0]


def every_frame(network: Any, observations: Tensor) -> Tensor:
    return network.trunk(network.encoder(observations))


CARTPOLE = "dqn-cartpole-plain", {"steps": 600, "update_every": 1}
PONG = "dqn-pong", {"steps": 800, "num_envs": 1}
FLICKER = "drqn-pong", {"steps": 400, "max_episode_steps": 20}
WITHOUT: dict[str, tuple[tuple[str, dict[str, Any]], Any]] = {
    "No switch of mode": (CARTPOLE, patch.object(base, "depends_on_mode", lambda _: True)),
    "One reordering of channels": (PONG, patch.object(Convolution, "forward", nn.Conv2d.forward)),
    "An LSTM cell for acting": (FLICKER, patch.object(RecurrentQNetwork, "_recur", whole_lstm)),
    "Blank frames only once": (FLICKER, patch.object(RecurrentQNetwork, "_features", every_frame)),
}


def seconds(preset: str, config: dict[str, Any]) -> float:
    config = config | {"learning_starts": 50, "eval_episodes": 0, "eval_every": 0}
    config["log_level"] = "error"  # such short runs earn warnings
    watch = Stopwatch(clock=time.process_time)
    callbacks = [rl.StopWhen(watch)]
    rl.train(preset, config=config, device="cpu", progress=False, keep=False, callbacks=callbacks)
    return watch.seconds


if __name__ == "__main__":
    for name, (work, removed) in WITHOUT.items():
        ratios = []
        for _ in range(PAIRS):
            with removed:
                without = seconds(*work)
            ratios.append(without / seconds(*work))
        print(f"{name}: {work[0]} takes {median(ratios):.2f} times as long without it")
