"""A quick forecast of whether an evaluation would pass, for games that fall into loops."""

import gymnasium as gym

from rlcourse.agents import Agent
from rlcourse.config import Config
from rlcourse.playing.evaluation import evaluation_player, game_steps
from rlcourse.playing.player import Player

BREADTH = 3  # times as many games as an evaluation, since a game that joins another costs little


class Forecast:
    """Plays the evaluation's games and more, each only until its end can be foreseen.

    A greedy agent in a deterministic game soon earns a reward at an observation where it earned
    one before, and from there it repeats itself. Elsewhere this is a guess, so whole games decide.
    """

    def __init__(self, env: gym.Env, config: Config) -> None:
        self.env, self.config = env, config
        self.order = list(range(BREADTH * config.loop.eval_episodes))

    def is_good(self, agent: Agent, bar: float) -> bool:
        player = evaluation_player(agent, self.env, self.config, self.config.loop.seed)
        penalty_after: dict[int, float] = {}  # by observation, in the games that have passed
        for game in self.order:
            player.start_game(game)
            if not self._game_is_good(player, bar, penalty_after):
                self.order.remove(game)
                self.order.insert(0, game)  # the likeliest to fail next time too
                return False
        return True

    def _game_is_good(self, player: Player, bar: float, penalty_after: dict[int, float]) -> bool:
        limit, penalty = self.config.loop.trial_penalty, 0.0
        penalty_before: dict[int, float] = {}
        for step in game_steps(player, self.config):
            if not step.reward:
                continue
            penalty, here = penalty - min(step.reward, 0), player.fingerprint()
            if penalty > limit or penalty > penalty_before.get(here, penalty):
                return False  # in the second case, each round of the loop adds to it
            if here in penalty_before or here in penalty_after:
                penalty += penalty_after.get(here, 0)
                penalty_after |= {each: penalty - so_far for each, so_far in penalty_before.items()}
                return penalty <= limit
            penalty_before[here] = penalty
        return player.score >= bar
