"""How long each widget takes to answer a control: to update its figure, draw and encode it.

python benchmarks/widgets.py
"""

import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import numpy as np

import rlcourse as rl
from rlcourse import plots


def trained(preset: str, steps: int, **config: Any) -> rl.Run:
    return rl.train(
        preset, steps=steps, config={"eval_episodes": 1, **config}, progress=False, keep=False
    )


def explorers() -> Iterator[Any]:
    pong, pacman = rl.pretrained("dqn-pong"), rl.pretrained("nec-mspacman")
    game = pong.play(steps=300)
    yield plots.q_explorer(game)
    yield plots.streams(game)
    yield plots.layer_changes(pong.agent, rl.pretrained("breakout-from-pong").play(steps=80))
    yield plots.projection(game.observations)
    yield plots.lookup_explorer(trained("mfec-mspacman", 3_000, keep_frames=True).play(steps=200))
    games = [pacman.play(seed, steps=150) for seed in range(6)]
    yield plots.neighbours({"a": pacman.agent, "b": pacman.agent}, games[0], games[1:])
    yield plots.key_map(trained("nec-cartpole", 4_000, snapshot_every=1_000))
    yield plots.hold_explorer(trained("figar-pendulum", 1_600).play())
    yield plots.critic_explorer(trained("ddpg-pendulum", 2_000, snapshot_every=100))
    yield plots.memory_explorer(trained("drqn-catch", 720))
    yield plots.q_landscape(trained("dqn-cartpole", 10).agent)
    yield plots.grid_values(trained("q-cliff", 10), {i: np.full((60, 4), i / 9) for i in range(9)})
    yield plots.overestimation()
    yield plots.skip_graph()
    yield plots.resampled_seeds({"a": np.arange(30), "b": np.arange(30) + 5})


def milliseconds(explorer: Any) -> float:
    """The median of nine moves of the first control, one notch back and forth."""
    control, times = next(iter(explorer.controls.values())), []
    for move in range(9):
        started = time.perf_counter()
        if hasattr(control, "options"):
            control.index = int(not control.index)
        else:
            control.value += control.step * (-1) ** move
        times.append(1e3 * (time.perf_counter() - started))
    return median(times)


if __name__ == "__main__":
    for each in explorers():
        print(f"{milliseconds(each):4.0f} ms  {repr(each).strip('<').split(';')[0]}")
