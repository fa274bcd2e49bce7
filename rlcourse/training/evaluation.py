"""Playing without learning: with its own environment and random numbers, it changes nothing."""

import math
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.agents import Agent, Step
from rlcourse.envs.config import Protocol
from rlcourse.rules import discounted_returns
from rlcourse.training.config import Config
from rlcourse.training.player import Player, decide
from rlcourse.training.screens import Video, Window
from rlcourse.training.seeds import derive_seed

STALL = 500  # steps of an Atari game with no reward and no new screen


def explain_unfinished(unfinished: float, games: float) -> str:
    """Say why an evaluation has no score, and how to get one."""
    return (
        f"no score, as {unfinished:g} of {games:g} episode(s) had not ended by eval_episode_cap. "
        "Raise that, or give the environment a time limit with max_episode_steps."
    )


@dataclass(frozen=True)
class Evaluation:
    """One entry per game. A game that had not ended by `eval_episode_cap` has NaN for a return."""

    returns: np.ndarray
    """The unclipped, undiscounted score."""
    decisions: np.ndarray
    lengths: np.ndarray
    predicted: np.ndarray
    """The discounted return that the agent expected from the first observation."""
    discounted: np.ndarray
    """The discounted return that it got, of rewards as it learns them."""
    protocol: Protocol
    """The environment, and the settings under which it was played."""

    def summary(self) -> dict[str, float]:
        unfinished = int(np.isnan(self.returns).sum())
        return {
            "games": len(self.returns),
            **({"unfinished": unfinished} if unfinished else {}),
            "return": self.returns.mean(),
            "return_std": self.returns.std(),
            "return_median": float(np.median(self.returns)),
            "return_min": self.returns.min(),
            "return_max": self.returns.max(),
            "length": self.lengths.mean(),
            "decisions": self.decisions.mean(),
            "predicted": self.predicted.mean(),
            "discounted": self.discounted.mean(),
        }

    def __repr__(self) -> str:
        if "unfinished" in (row := self.summary()):
            return f"On {self.protocol}: {explain_unfinished(row['unfinished'], row['games'])}"
        return (
            "mean return {return:.2f} over {games} episode(s): median {return_median:g}, standard "
            "deviation {return_std:.2f}, from {return_min:g} to {return_max:g}, on {protocol}"
        ).format(**row, protocol=self.protocol)


def evaluation_player(agent: Agent, env: gym.Env, config: Config, seed: int, index: int) -> Player:
    seed, count = derive_seed(seed, "evaluation"), config.loop.num_envs
    return Player(agent, env, config.task, seed, False, index, count)


class Game:
    """A player's next game, which lasts until it is over or reaches `eval_episode_cap`.

    A greedy agent that never launches Breakout's ball would take minutes to reach the time limit
    with the score that it has already. So an Atari game is also over once it only repeats itself.
    """

    def __init__(self, player: Player, config: Config) -> None:
        player.start_game(player.next_game)
        self.player, self.config = player, config
        self.predicted = player.agent.value(player.observation)
        self.rewards: list[float] = []
        self.screens: set[int] = set()
        self.alive, self.idle, task = True, 0, config.task
        can_stall = task.is_atari and not (config.agent.eval_epsilon or task.flicker)
        self.console = getattr(player.env.unwrapped, "ale", None) if can_stall else None

    @property
    def goes_on(self) -> bool:
        return not self.player.game_over and len(self.rewards) < self.config.loop.eval_episode_cap

    def step(self) -> None:
        step = self.player.step()
        self.rewards.append(step.reward * self.alive)
        self.alive = self.alive and not step.terminated
        if self.console:
            screen = zlib.crc32(self.console.getScreen())  # uncropped, so that a clock counts
            self.idle = 0 if step.reward or screen not in self.screens else self.idle + 1
            self.screens.add(screen)
            self.player.game_over |= self.idle >= STALL

    def result(self) -> tuple[float, int, int, float, float]:
        """Return this game's entry in each array of an `Evaluation`."""
        player, score, discounted = self.player, math.nan, math.nan
        if player.game_over:
            score = player.score
            discounted = discounted_returns(self.rewards, self.config.agent.gamma)[0]
        return score, player.decisions, len(self.rewards), self.predicted, discounted


def evaluate(
    agent: Agent,
    envs: Sequence[gym.Env],
    config: Config,
    seed: int,
    episodes: int,
    steps: int = 0,
    screens: Sequence[Video | Window] = (),
    give_up_below: float = -math.inf,
) -> Evaluation:
    """Play `episodes` games; or the games that end within `steps` steps, and at least one.

    Games are played in all of `envs` at once, unless they are watched or their steps are counted.
    Each is played to its end, since the first to end would be the short ones.
    """
    envs, count = envs[:1] if steps or screens else envs, config.loop.num_envs
    players = [evaluation_player(agent, envs[i % len(envs)], config, seed, i) for i in range(count)]
    results: list[tuple] = []
    taken = 0
    with ExitStack() as stack:
        watchers = [stack.enter_context(closing(screen)) for screen in screens]
        while taken < steps if steps else len(results) < episodes:
            at_once = 1 if steps else min(len(envs), episodes - len(results))
            games = [Game(players[(len(results) + i) % count], config) for i in range(at_once)]
            while running := [game for game in games if game.goes_on]:
                if steps and taken >= steps and results:
                    break
                decide([game.player for game in running])
                for game in running:
                    game.step()
                    for watch in watchers:
                        watch(game.player)
                taken += 1
            else:
                results += [game.result() for game in games]
            if any(game.player.score < give_up_below for game in games):
                break
    returns, decisions, lengths, expected, got = map(np.array, zip(*results, strict=True))
    return Evaluation(returns, decisions, lengths, expected, got, Protocol.of(config))


def heldout_states(env: gym.Env, count: int, seed: int) -> list[Any]:
    """Collect states that random play visits."""
    seed = derive_seed(seed, "heldout")
    env.action_space.seed(seed)
    states = [env.reset(seed=seed)[0]]
    while len(states) < count:
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        states.append(env.reset()[0] if terminated or truncated else observation)
    return states


@dataclass(frozen=True)
class Episode:
    """One game, step by step. `frames[t]` shows the environment as it was before `steps[t]`.

    Where a picture shows an action, as Pendulum's arrow does, it is that of `steps[t]`.
    `score` is NaN if the game was cut short.
    """

    agent: Agent
    steps: list[Step]
    frames: list[np.ndarray]
    score: float
    action_names: list[str]
    frames_per_second: float
    protocol: Protocol

    @property
    def observations(self) -> np.ndarray:
        return np.array([step.observation for step in self.steps])

    @property
    def actions(self) -> np.ndarray:
        return np.array([step.decision.action for step in self.steps])

    @property
    def rewards(self) -> np.ndarray:
        """The rewards as the agent learns them, so they are clipped if `clip_rewards` is set."""
        return np.array([step.reward for step in self.steps])

    @property
    def outcome(self) -> str:
        """The score and its protocol in words, or that the game has no score."""
        result = "unfinished" if math.isnan(self.score) else f"with return {self.score:g}"
        return f"{result}, on {self.protocol}"

    def __repr__(self) -> str:
        return f"<Episode of {len(self.steps)} steps, {self.outcome}>"


def _show_the_coming_torque(env: gym.Env, state: Any, frames: list[Any]) -> None:
    """Draw the frame before a step again, since Pendulum shows the torque of the last step."""
    pendulum: Any = env.unwrapped
    if hasattr(pendulum, "last_u") and state is not None:
        after, pendulum.state = pendulum.state, state
        frames[-1] = env.render()
        pendulum.state = after


def play(agent: Agent, env: gym.Env, config: Config, seed: int, steps: int, film: bool) -> Episode:
    """Play the first game of `evaluate` with this seed, and keep each of its steps."""
    player = evaluation_player(agent, env, config, seed, 0)
    player.start_game(0)
    film = film and env.render_mode == "rgb_array"
    taken: list[Step] = []
    frames: list[Any] = [env.render()] if film else []
    while not player.game_over and len(taken) < steps:
        before = getattr(env.unwrapped, "state", None)
        taken.append(player.step())
        if film:
            _show_the_coming_torque(env, before, frames)
            frames.append(env.render())
    names: list[str] = getattr(env.unwrapped, "get_action_meanings", list)()
    score, rate = player.score if player.game_over else math.nan, env.metadata.get("render_fps", 30)
    return Episode(agent, taken, frames, score, names, rate, Protocol.of(config))
