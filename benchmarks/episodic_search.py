"""Whole MFEC and NEC steps on a full memory, beside an exact faiss scan of the same keys.

    python benchmarks/episodic_search.py mfec --entries 1000000

Each of Pong's 6 actions gets `entries` keys. Playing that many steps would
take hours, so each key is a real observation's key, plus a real change from one step to the next
that was seen elsewhere. The agent then trains in the course's loop, on one thread, evicting as it
writes. A stretch this short seldom meets a rebuild of the index, so the time of the first builds
is spread over the steps that pass between rebuilds, and added.
"""

import argparse
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
import psutil

import rlcourse as rl
from rlcourse import envs
from rlcourse.memory.neighbours import ExactIndex
from rlcourse.training.evaluation import heldout_states
from rlcourse.training.loop import Training

REAL_STATES, QUERIES, SCANS, BURN_IN = 8_000, 200, 20, 1_200  # the burn-in outlasts a first game


class Measure(rl.Callback):
    agent: Any

    def __init__(self, entries: int, env: Any) -> None:
        self.entries, self.env = entries, env
        self.build_seconds = self.steps_between_builds = 0.0
        self.queries: list[np.ndarray] = []

    def on_start(self, training: Training) -> None:
        self.agent = training.agent
        self.real = np.array([self.agent.key(s) for s in heldout_states(self.env, REAL_STATES, 1)])
        self.rng, process = np.random.default_rng(0), psutil.Process()
        if self.agent.config.index == "pynndescent":  # compile before anything is timed
            self.agent.memory[0].index.build(self.made_up(2_000))(self.real[:1], 5)
        before = process.memory_info().rss
        for dictionary in self.agent.memory:
            self.fill(dictionary)
        self.gigabytes = (process.memory_info().rss - before) / 1e9
        self.started = time.perf_counter()

    def made_up(self, count: int) -> np.ndarray:
        at, change = self.rng.integers(REAL_STATES - 1, size=(2, count))
        return self.real[at] + self.real[change + 1] - self.real[change]

    def fill(self, dictionary: Any) -> None:
        size, index = self.entries, dictionary.index
        state: dict[str, Any] = {
            name: np.zeros((1, *c.shape[1:])) for name, c in dictionary.columns.items()
        }
        state |= {"time": 0, "ids": np.arange(size), "keys": self.made_up(size)}
        approximate = not isinstance(index, ExactIndex)
        if approximate:
            index.rebuild = partial(self.timed, index.rebuild)
        dictionary.load_state_dict(state | {"values": self.rng.random(size)})
        if approximate and index.builds:
            self.steps_between_builds += index.room  # a step writes one entry
            # On average, half of the writes that come between two rebuilds have been made.
            count = index.room // 2
            dictionary.write(-1 - np.arange(count), self.made_up(count), np.zeros(count), max)

    def timed(self, rebuild: Callable[[], None]) -> None:
        started = time.perf_counter()
        rebuild()
        self.build_seconds += time.perf_counter() - started

    def on_step(self, training: Training) -> None:
        if training.clock.step == BURN_IN:
            self.started = time.perf_counter()
        self.queries.append(training.player.observation)
        if training.is_over():
            self.step_seconds = (time.perf_counter() - self.started) / (
                training.clock.step - BURN_IN
            )
            self.report()
            raise SystemExit  # before the run saves gigabytes

    def report(self) -> None:
        k, scan, recalls = self.agent.config.k, 0.0, []
        queries = self.agent.key(self.queries[:: math.ceil(len(self.queries) / QUERIES)])
        for dictionary in self.agent.memory:
            flat = faiss.IndexFlatL2(queries.shape[1])
            flat.add(dictionary["keys"])
            started = time.perf_counter()
            for query in queries[:SCANS]:
                flat.search(query[None], k)
            scan += (time.perf_counter() - started) / SCANS
            true = dictionary["keys"][flat.search(queries, k)[1]] - queries[:, None]
            kth = np.vecdot(true, true).max(axis=1, keepdims=True)  # by distance, as keys can tie
            recalls.append(dictionary.nearest(queries, k)[1] <= kth * (1 + 1e-5))
        upkeep = self.build_seconds / (self.steps_between_builds or 1)
        whole = self.step_seconds + upkeep
        print(
            f"step {whole * 1e3:.1f} ms (of which rebuilds {upkeep * 1e3:.1f}); "
            f"exact faiss scan {scan * 1e3:.1f} ms; {scan / whole:.1f} times faster; "
            f"recall@{k} {np.mean(recalls):.3f}; one build {self.build_seconds / 6:.1f} s; "
            f"memory {self.gigabytes:.2f} GB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=["mfec", "nec"])
    parser.add_argument("--entries", type=int, required=True)
    parser.add_argument("--index", default="auto")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=3_000)
    options = parser.parse_args()
    faiss.omp_set_num_threads(1)
    config = {"memory_size": options.entries, "index": options.index, "threads": 1}
    config |= {"eval_episodes": 0, "eval_every": 0, "heldout_states": 0}
    config |= {"learning_starts": 0} if options.algorithm == "nec" else {}
    pong = envs.make(envs.TaskConfig(env="ALE/Pong-v5"))
    rl.train(
        f"{options.algorithm}-pong-paper",
        steps=BURN_IN + options.steps,
        config=config,
        keep=False,
        device=options.device,
        callbacks=[Measure(options.entries, pong)],
        progress=False,
    )
