"""The one loop that trains every agent, and the state of its run."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from rlcourse.agents import Agent, Clock
from rlcourse.config import Config
from rlcourse.machine import random_state, set_random_state
from rlcourse.playing.player import Player
from rlcourse.storage.table import Tables
from rlcourse.training.metrics import Metrics


def loop(training: "Training", callbacks: Sequence["Callback"]) -> None:
    agent, player, clock = training.agent, training.player, training.clock
    while not training.is_over():
        step = player.step()  # agent.act(), then env.step()
        agent.observe(step)
        clock.step += 1
        clock.episode += player.game_over
        metrics = agent.update(clock)

        training.record(metrics)
        for callback in callbacks:  # plots, logs, evaluation, checkpoints
            if player.game_over:
                callback.on_episode(training)
            callback.on_step(training)


class Training:
    """A run in progress, as callbacks see it."""

    def __init__(self, config: Config, agent: Agent, env: gym.Env, tables: Tables) -> None:
        self.config, self.agent, self.env, self.tables = config, agent, env, tables
        self.player = Player(agent, env, config.task, config.loop.seed, explore=True)
        self.clock = Clock()
        self.stopped = self.interrupted = False
        self.metrics = Metrics()
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def stop(self) -> None:
        """End the run after this step. It is saved, and can be resumed."""
        self.stopped = True

    def interrupt(self) -> None:
        """Stop, as the user asked."""
        self.stopped = self.interrupted = True

    def progress(self) -> tuple[int, int, str]:
        """What is spent, the budget, and their unit."""
        if self.config.loop.steps:
            return self.clock.step, self.config.loop.steps, "step"
        return self.clock.episode, self.config.loop.episodes, "episode"

    def is_over(self) -> bool:
        spent, budget, _ = self.progress()
        return self.stopped or spent >= budget

    def record(self, metrics: dict[str, float]) -> None:
        self.metrics.add(self.clock.step, metrics)
        if self.player.game_over:
            row = {"return": self.player.score, "length": len(self.player.actions)}
            self.tables.episodes.append(self.stamp() | row | {"decisions": self.player.decisions})

    def stamp(self) -> dict[str, float]:
        """The columns that every table starts with."""
        seconds = round(self.seconds, 2)
        return {"step": self.clock.step, "episode": self.clock.episode, "seconds": seconds}

    def take_metric_means(self) -> dict[str, float]:
        """Each metric's mean since the last call."""
        return self.metrics.take_means()

    def state_dict(self) -> dict[str, Any]:
        return {
            **self.stamp(),
            "agent": self.agent.state_dict(),
            "player": self.player.state_dict(),
            "metric_sums": self.metrics.settled(),
            **random_state(self.agent.device),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns whether the unfinished game could be rebuilt."""
        self.clock = Clock(state["step"], state["episode"])
        self.agent.load_state_dict(state["agent"])
        self.metrics.sums = state["metric_sums"]
        set_random_state(state, self.agent.device)
        rebuilt = self.player.load_state_dict(state["player"])
        self._started = time.perf_counter() - state["seconds"]
        return rebuilt


class Callback:
    """Override any of these, and pass an instance in `train(callbacks=[...])`."""

    only_looks = False
    """Set this if the callback never changes the agent. Updates can then use a second core, or a
    CUDA graph."""
    ignores_agent = False
    """Set this too if it never even reads the agent. `overlap` can then trace the networks, which
    bypasses their hooks."""

    def on_start(self, training: Training) -> None:
        """Before the first step, also of a resumed run."""

    def on_episode(self, training: Training) -> None:
        """After the last step of a whole game, just before `on_step`."""

    def on_step(self, training: Training) -> None:
        """After each step and its update. `training.stop()` ends the run."""

    def on_end(self, training: Training) -> None:
        """After the last step, unless training failed."""

    def close(self) -> None:
        """Always, last of all: release files and windows."""
