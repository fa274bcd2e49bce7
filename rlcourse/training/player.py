"""An agent playing in an environment. Each environment has a player of its own."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.agents import Agent, Decision, Step
from rlcourse.agents.batching import deciding
from rlcourse.envs import TaskConfig
from rlcourse.envs.emulators import RemoteGame
from rlcourse.envs.normalisers import RAW_SCORE, Normalisers
from rlcourse.training.seeds import derive_seed


def decide(players: Sequence["Player"]) -> None:
    """Give a decision to each player that needs one, with one forward pass for all of them."""
    if not (waiting := [player for player in players if player.needs_decision]):
        return
    for player in waiting:
        if player.game_over:
            player.start_game(player.next_game)
    agent, carries = waiting[0].agent, [player.decision.carry for player in waiting]
    with deciding(agent, [player.observation for player in waiting], carries) as ongoing:
        for ongoing.turn, (player, carry) in enumerate(zip(waiting, carries, strict=True)):
            player.attend()
            player.decision = agent.act(player.observation, carry, player.rng, player.explore)
            player.held, player.decisions = 0, player.decisions + 1
            if isinstance(player.env, RemoteGame):
                player.env.begin_step(player.decision.action)


class Player:
    """All that acting remembers: the game so far, the repetition in progress and the carry.

    Of `count` players, the one at `index` plays the games index, index + count and so on. A game's
    number decides its seed.
    """

    def __init__(
        self,
        agent: Agent,
        env: gym.Env,
        task: TaskConfig,
        seed: int,
        explore: bool,
        index: int = 0,
        count: int = 1,
    ) -> None:
        self.agent, self.env, self.task, self.seed, self.explore = agent, env, task, seed, explore
        self.rng = np.random.default_rng(derive_seed(seed, "actions", index))
        self.attend: Callable[[], None] = lambda: None  # points the agent at this environment
        self.normalisers = Normalisers(env)
        self.count, self.game, self.game_over = count, index - count, True
        self.observation: Any = None
        self.actions: list[Any] = []
        self.score, self.decisions = 0.0, 0
        self.decision, self.held = Decision(None, hold=0), 0

    @property
    def needs_decision(self) -> bool:
        return self.game_over or self.held == self.decision.hold

    @property
    def next_game(self) -> int:
        return self.game + self.count

    def step(self) -> Step:
        """Take one step of the environment. Unless `decide` came first, it decides alone."""
        if self.needs_decision:
            decide([self])
        observation, first = self.observation, not self.actions
        reward, terminated, truncated, info = self._apply(self.decision.action)
        self.last_held = self.held = self.held + 1
        if self.task.clip_rewards:
            reward = float(np.sign(reward))
        if self.task.terminal_on_life_loss and info.get("life_lost"):
            terminated = True
        outcome = reward, self.observation, terminated, truncated
        step = Step(observation, self.decision, *outcome, first, self.held)
        if terminated or truncated:  # in evaluation, a memory outlasts a lost life, as in PFRL
            self._forget_decision(carry=None if self.explore else self.decision.carry)
        return step

    def start_game(self, number: int) -> None:
        self.opening_statistics = self.normalisers.state_dict()
        self.observation, _ = self.env.reset(seed=derive_seed(self.seed, "game", number))
        self.game, self.game_over = number, False
        self.actions, self.score, self.decisions = [], 0.0, 0
        self._forget_decision()

    def _forget_decision(self, carry: Any = None) -> None:
        self.decision, self.held = Decision(None, hold=0, carry=carry), 0

    def _apply(self, action: Any) -> tuple[float, bool, bool, dict]:
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        reward = float(reward)
        self.actions.append(action)
        self.score = info.get(RAW_SCORE, self.score + reward)
        self.game_over = bool(terminated or truncated)
        return reward, bool(terminated), bool(truncated), info

    def fingerprint(self) -> int:
        return zlib.crc32(np.asarray(self.observation).tobytes())

    def state_dict(self) -> dict[str, Any]:
        state = {"game": self.game, "rng": self.rng.bit_generator.state}
        if self.normalisers:
            state["statistics"] = self.normalisers.state_dict()
        if not self.game_over:
            state["unfinished"] = {
                "actions": np.array(self.actions),
                "fingerprint": self.fingerprint(),
                "decisions": self.decisions,
                "decision": tuple(self.decision),
                "held": self.held,
                **({"statistics": self.opening_statistics} if self.normalisers else {}),
            }
        return state

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Rebuild an unfinished game by playing its actions again from its seed.

        Returns False if the environment did not repeat itself; the next step starts a new game.
        """
        self.game, self.rng.bit_generator.state = state["game"], state["rng"]
        rebuilt = "unfinished" not in state or self._replay(state["unfinished"])
        self.normalisers.load_state_dict(state.get("statistics", {}))
        return rebuilt

    def _replay(self, unfinished: dict[str, Any]) -> bool:
        self.normalisers.load_state_dict(unfinished.get("statistics", {}))
        self.start_game(self.game)
        for action in unfinished["actions"]:
            if not self.game_over:
                self._apply(action if action.ndim else action.item())
        if self.game_over or self.fingerprint() != unfinished["fingerprint"]:
            self.game_over = True
            return False
        self.decision, self.held = Decision(*unfinished["decision"]), unfinished["held"]
        self.decisions = unfinished["decisions"]
        return True
