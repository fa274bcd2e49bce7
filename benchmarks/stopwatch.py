"""Times a run from inside its training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Stopwatch:
    """Times the steps after `warm_up`, and ends the run once they have taken `limit` seconds.

    Pass it to training as `rl.StopWhen(stopwatch)`. It is a condition for that callback because
    a callback class of our own would turn off the CUDA graph.
    """

    warm_up: int = 1
    limit: float = math.inf
    clock: Callable[[], float] = time.perf_counter
    started: float = field(default=0.0, init=False)
    seconds: float = field(default=0.0, init=False)
    steps: int = field(default=0, init=False)

    def __call__(self, env: object, step: int) -> bool:
        if step <= self.warm_up:
            self.started = self.clock()
        else:
            self.seconds, self.steps = self.clock() - self.started, step - self.warm_up
        return self.seconds > self.limit

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds
