"""Time per step and memory over ten times a preset's budget, for each tenth.

python benchmarks/long_runs.py PRESET [KEY=VALUE ...]
"""

import sys
import time

import psutil

import rlcourse as rl
from rlcourse import presets
from rlcourse.cli.options import parse_settings
from rlcourse.training.config import Config
from rlcourse.training.loop import Training


class Tenths(rl.Callback):
    def __init__(self, steps: int) -> None:
        self.steps, self.rows = steps, list[tuple[float, float]]()

    def on_start(self, training: Training) -> None:
        self.since = time.process_time()

    def on_step(self, training: Training) -> None:
        if training.clock.step % self.steps == 0:
            spent, self.since = time.process_time() - self.since, time.process_time()
            self.rows.append((1e3 * spent / self.steps, psutil.Process().memory_info().rss / 1e6))


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    preset, config = sys.argv[1], parse_settings(sys.argv[2:])
    tenths = Tenths(Config(*presets.find(preset)[1], config).loop.steps)
    rl.train(
        preset,
        steps=10 * tenths.steps,
        config=config,
        callbacks=[tenths],
        progress=False,
        keep=False,
    )
    print(preset, "ms a step:", " ".join(f"{ms:.2f}" for ms, _ in tenths.rows))
    print(preset, "MB:", " ".join(f"{size:.0f}" for _, size in tenths.rows))
