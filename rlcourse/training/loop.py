"""The one loop that trains every agent, and the state of its run."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym

from rlcourse.agents import Agent, Clock
from rlcourse.envs.normalisers import Statistics
from rlcourse.storage.table import Tables
from rlcourse.training.config import Config
from rlcourse.training.episodes import EpisodeParts
from rlcourse.training.metrics import Metrics
from rlcourse.training.player import Player, decide
from rlcourse.training.seeds import random_state, set_random_state


def loop(training: "Training", callbacks: Sequence["Callback"]) -> None:
    agent, players, clock = training.agent, training.players, training.clock
    while not training.is_over():
        turn = (clock.step + 1) % len(players)  # each environment has a player, and they take turns
        if players[turn].needs_decision:
            decide(players[turn:])  # agent.act() for each, with one forward pass for all
        player = training.switch_to(turn)
        step = player.step()  # env.step()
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
    """A run in progress, as callbacks see it. `player` and `env` are those of the latest step.

    Step t is taken in environment t mod `num_envs`. So an update at a multiple of `num_envs` comes
    right after the first step of a round, while other processes emulate the rest of it.
    """

    def __init__(
        self, config: Config, agent: Agent, envs: Sequence[gym.Env], tables: Tables
    ) -> None:
        self.config, self.agent, self.envs, self.tables = config, agent, envs, tables
        self.players = [
            Player(agent, env, config.task, config.loop.seed, True, index, len(envs))
            for index, env in enumerate(envs)
        ]
        self.episode_parts = EpisodeParts(agent)
        for index, player in enumerate(self.players):
            player.attend = partial(self.episode_parts.switch_to, index)
        self.switch_to(0)
        self.clock = Clock()
        self.stopped = self.interrupted = False
        self.solved = ""  # what to say if the run ended by reaching solved_return
        self.metrics = Metrics()
        self._started = time.perf_counter()

    def switch_to(self, index: int) -> Player:
        """Make it the turn of an environment, and return its player."""
        self.episode_parts.switch_to(index)
        self.player = self.players[index]
        self.env = self.player.env
        return self.player

    def statistics(self) -> Statistics:
        """Return what the first environment's normalising wrappers have learned."""
        return self.players[0].normalisers.state_dict()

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
        """Return what is spent, the budget, and their unit."""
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
        """Return the columns that every table starts with."""
        seconds = round(self.seconds, 2)
        return {"step": self.clock.step, "episode": self.clock.episode, "seconds": seconds}

    def state_dict(self) -> dict[str, Any]:
        first, *others = (player.state_dict() for player in self.players)
        several = {"other_players": others, "episodes": self.episode_parts.state_dict()}
        return {
            **self.stamp(),
            "agent": self.agent.state_dict(),
            "player": first,
            **(several if others else {}),
            "metric_sums": self.metrics.settled(),
            **random_state(self.agent.device),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Load a checkpoint, and return whether every unfinished game could be rebuilt."""
        self.clock = Clock(state["step"], state["episode"])
        self.agent.load_state_dict(state["agent"])
        self.episode_parts.load_state_dict(state.get("episodes", {}))
        self.metrics.sums = state["metric_sums"]
        set_random_state(state, self.agent.device)
        stored = zip(self.players, [state["player"], *state.get("other_players", [])], strict=True)
        rebuilt = [player.load_state_dict(each) for player, each in stored]
        self._started = time.perf_counter() - state["seconds"]
        return all(rebuilt)


class Callback:
    """Override any of these, and pass an instance in `train(callbacks=[...])`."""

    def on_start(self, training: Training) -> None:
        """Act before the first step, also of a resumed run."""

    def on_episode(self, training: Training) -> None:
        """Act after the last step of a whole game, just before `on_step`."""

    def on_step(self, training: Training) -> None:
        """Act after each step and its update. `training.stop()` ends the run."""

    def on_end(self, training: Training) -> None:
        """Act after the last step, unless training failed."""

    def close(self) -> None:
        """Release files and windows. This is always called, and last of all."""
