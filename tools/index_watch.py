"""Adds the health of an episodic memory's index to a run's metrics, as the run goes."""

import time
from typing import Any

import numpy as np
import psutil

import rlcourse as rl
from rlcourse.memory import state_id
from rlcourse.training.loop import Training

EVERY = 1_000  # steps


def recall(dictionary: Any, key: np.ndarray, k: int) -> float:
    """The share of the index's neighbours that are as near as the true kth: keys can tie."""
    found = dictionary.nearest(key[None], k)[1][0]
    differences = dictionary["keys"] - key
    kth = np.partition(np.vecdot(differences, differences), len(found) - 1)[len(found) - 1]
    return float(np.mean(found <= kth * (1 + 1e-5)))


class IndexWatch(rl.Callback):
    """`step_ms` is processor time, with evaluations and checkpoints, but without this callback."""

    def on_start(self, training: Training) -> None:
        self.since, self.steps = time.process_time(), 0

    def on_step(self, training: Training) -> None:
        self.steps += 1
        if training.clock.step % EVERY != EVERY - 1:  # just before a row of metrics is due
            return
        row = {"step_ms": 1e3 * (time.process_time() - self.since) / self.steps}
        row["gigabytes"] = psutil.Process().memory_info().rss / 1e9
        agent: Any = training.agent
        key, id_ = agent.key(training.player.observation), state_id(training.player.observation)
        training.metrics.add(training.clock.step, row)
        for dictionary in agent.memory:
            if len(dictionary) and id_ not in dictionary.slot_of:  # a known state is not searched
                found = recall(dictionary, key, agent.config.k)
                training.metrics.add(training.clock.step, {"recall": found})
        self.on_start(training)
