"""How many runs of dqn-cartpole `python start.py test` takes. Arguments go to that command.

A shared machine's speed can halve within minutes. So the two take turns, and each runs alone.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import rlcourse as rl
from rlcourse.training.loop import Training

TRAINING_TURN, CHECKS_TURN = 0.4, 4.0  # seconds; a longer pause would trip the tests' time limits


class TakingTurns(rl.Callback):
    def __init__(self, checks: psutil.Popen) -> None:
        self.checks, self.checks_seconds, self.next_turn = checks, 0.0, 0.0

    def on_step(self, training: Training) -> None:
        if (started := time.perf_counter()) > self.next_turn and self.checks.returncode is None:
            self.tell_checks("resume")
            try:
                self.checks.wait(CHECKS_TURN)
            except psutil.TimeoutExpired:
                self.tell_checks("suspend")
            self.checks_seconds += time.perf_counter() - started
            self.next_turn = time.perf_counter() + TRAINING_TURN

    def tell_checks(self, action: str) -> None:
        for process in self.checks, *self.checks.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                getattr(process, action)()


if __name__ == "__main__":
    rl.train("dqn-cartpole", progress=False, keep=False)  # the first run also imports
    command = [sys.executable, Path(__file__).parents[1] / "start.py", "test", *sys.argv[1:]]
    turns, runs, started = TakingTurns(psutil.Popen(command)), 0, time.perf_counter()
    try:
        while turns.checks.returncode is None:
            rl.train("dqn-cartpole", callbacks=[turns], progress=False, keep=False)
            runs += 1
    finally:
        with suppress(psutil.NoSuchProcess):
            turns.tell_checks("resume")
    checks, run = (
        turns.checks_seconds,
        (time.perf_counter() - started - turns.checks_seconds) / runs,
    )
    print(f"Checks {checks:.0f} s; mean of {runs} runs {run:.2f} s; ratio {checks / run:.0f}")
    sys.exit(turns.checks.returncode)
