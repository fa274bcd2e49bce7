"""Playing without learning: with its own environment and random numbers, it changes nothing."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.agents import Agent, Step
from rlcourse.config import Config
from rlcourse.envs.protocol import Protocol
from rlcourse.playing.player import Player
from rlcourse.playing.screens import Video, Window
from rlcourse.playing.seeds import derive_seed
from rlcourse.rules import discounted_returns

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


def evaluation_player(agent: Agent, env: gym.Env, config: Config, seed: int) -> Player:
    return Player(agent, env, config.task, derive_seed(seed, "evaluation"), explore=False)


def game_steps(player: Player, config: Config) -> Iterator[Step]:
    """Yield the steps of one game, until it is over or reaches `eval_episode_cap`.

    A greedy agent that never launches Breakout's ball would take minutes to reach the time limit
    with the score that it has already. So an Atari game is also over once it only repeats itself.
    """
    task, console = config.task, getattr(player.env.unwrapped, "ale", None)
    can_stall = console and task.is_atari and not (config.agent.eval_epsilon or task.flicker)
    seen: set[int] = set()
    idle = 0
    while not player.game_over and len(player.actions) < config.loop.eval_episode_cap:
        step = player.step()
        if console and can_stall:
            screen = zlib.crc32(console.getScreen())  # uncropped, so that a game's clock counts
            idle = 0 if step.reward or screen not in seen else idle + 1
            seen.add(screen)
            player.game_over |= idle >= STALL
        yield step


def evaluate(
    agent: Agent,
    env: gym.Env,
    config: Config,
    seed: int,
    episodes: int,
    steps: int = 0,
    screens: Sequence[Video | Window] = (),
    give_up_below: float = -math.inf,
) -> Evaluation:
    """Play `episodes` games; or the games that end within `steps` steps, and at least one."""
    player = evaluation_player(agent, env, config, seed)
    games: list[tuple] = []
    taken = 0
    with ExitStack() as stack:
        watchers = [stack.enter_context(closing(screen)) for screen in screens]
        while taken < steps if steps else len(games) < episodes:
            player.start_game(player.game + 1)
            predicted, rewards, alive = agent.value(player.observation), [], True
            for step in game_steps(player, config):
                rewards.append(step.reward * alive)
                alive = alive and not step.terminated
                for watch in watchers:
                    watch(player)
                taken += 1
                if taken == steps and games and not player.game_over:
                    break
            else:
                score, discounted = math.nan, math.nan
                if player.game_over:
                    score = player.score
                    discounted = discounted_returns(rewards, config.agent.gamma)[0]
                games.append((score, player.decisions, len(rewards), predicted, discounted))
            if player.score < give_up_below:
                break
    returns, decisions, lengths, expected, got = map(np.array, zip(*games, strict=True))
    return Evaluation(returns, decisions, lengths, expected, got, Protocol.of(config))


def heldout_states(env: gym.Env, count: int, seed: int) -> list[Any]:
    """States that random play visits."""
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
        return np.array([step.reward for step in self.steps])

    @property
    def outcome(self) -> str:
        """The score and its protocol in words, or that the game has no score."""
        result = "unfinished" if math.isnan(self.score) else f"with return {self.score:g}"
        return f"{result}, on {self.protocol}"

    def __repr__(self) -> str:
        return f"<Episode of {len(self.steps)} steps, {self.outcome}>"


def _show_the_coming_torque(env: gym.Env, state: Any, frames: list[Any]) -> None:
    """Pendulum draws its last torque, so the frame before a step is drawn again after that step."""
    pendulum: Any = env.unwrapped
    if hasattr(pendulum, "last_u") and state is not None:
        after, pendulum.state = pendulum.state, state
        frames[-1] = env.render()
        pendulum.state = after


def play(agent: Agent, env: gym.Env, config: Config, seed: int, steps: int, film: bool) -> Episode:
    """The first game of `evaluate` with this seed, kept for looking at."""
    player = evaluation_player(agent, env, config, seed)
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
