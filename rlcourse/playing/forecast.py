"""A quick forecast of whether an evaluation would pass, for games that fall into loops."""

from collections.abc import Iterator

import gymnasium as gym

from rlcourse.agents import Agent
from rlcourse.config import Config
from rlcourse.playing.evaluation import evaluation_player, game_steps
from rlcourse.playing.player import Player

BREADTH = 3  # times as many games as an evaluation, since most soon meet a known rally


class Forecast:
    """Plays the evaluation's games and more, each only until its end can be foreseen.

    A rally is the observations from one reward to the next. A greedy agent in a deterministic game
    soon repeats one, and then goes round in a loop. That is only a guess, so whole games decide.
    A game's penalty is its negative reward, summed as a positive number.
    """

    def __init__(self, env: gym.Env, config: Config) -> None:
        self.env, self.config = env, config
        self.order = list(range(BREADTH * config.loop.eval_episodes))

    def is_good(self, agent: Agent, bar: float) -> bool:
        player = evaluation_player(agent, self.env, self.config, self.config.loop.seed)
        penalty_after: dict[int, float] = {}  # what followed each rally, in games that passed
        for game in self.order:
            player.start_game(game)
            if not self._game_is_good(player, bar, penalty_after):
                self.order.remove(game)
                self.order.insert(0, game)  # the likeliest to fail next time too
                return False
        return True

    def _game_is_good(self, player: Player, bar: float, penalty_after: dict[int, float]) -> bool:
        limit, penalty = self.config.loop.trial_penalty, 0.0
        penalty_before: dict[int, float] = {}  # up to the end of each rally, in this game
        for rally, reward in self._rallies(player):
            penalty -= min(reward, 0)
            if penalty > limit or penalty > penalty_before.get(rally, penalty):
                return False  # over the limit, or in a loop that adds to it each time round
            if rally in penalty_before or rally in penalty_after:
                penalty += penalty_after.get(rally, 0)
                penalty_after |= {each: penalty - so_far for each, so_far in penalty_before.items()}
                return penalty <= limit
            penalty_before[rally] = penalty
        return player.game_over and player.score >= bar

    def _rallies(self, player: Player) -> Iterator[tuple[int, float]]:
        """Each rally's hash and reward. Equal single screens can differ in Pong's timing."""
        rally = 0
        for step in game_steps(player, self.config):
            rally = hash((rally, player.fingerprint()))
            if step.reward:
                yield rally, step.reward
                rally = 0
