"""An agent playing in an environment. Training and evaluation each have a player of their own."""

import zlib
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.agents import Agent, Decision, Step
from rlcourse.envs import TaskConfig
from rlcourse.envs.normalisers import RAW_SCORE, Normalisers
from rlcourse.playing.seeds import derive_seed


class Player:
    """All that acting remembers: the game so far, the repetition in progress and the carry."""

    def __init__(
        self, agent: Agent, env: gym.Env, task: TaskConfig, seed: int, explore: bool
    ) -> None:
        self.agent, self.env, self.task, self.seed, self.explore = agent, env, task, seed, explore
        self.rng = np.random.default_rng(derive_seed(seed, "actions"))
        self.normalisers = Normalisers(env)
        self.game, self.game_over = -1, True
        self.observation: Any = None
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.score, self.decisions = 0.0, 0
        self.decision, self.held = Decision(None, hold=0), 0

    def step(self) -> Step:
        if self.game_over:
            self.start_game(self.game + 1)
        observation, first = self.observation, not self.actions
        if self.held == self.decision.hold:
            carry = self.decision.carry
            self.decision, self.held = self.agent.act(observation, carry, self.rng, self.explore), 0
            self.decisions += 1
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
        self.actions, self.rewards, self.score, self.decisions = [], [], 0.0, 0
        self._forget_decision()

    def _forget_decision(self, carry: Any = None) -> None:
        self.decision, self.held = Decision(None, hold=0, carry=carry), 0

    def _apply(self, action: Any) -> tuple[float, bool, bool, dict]:
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        reward = float(reward)
        self.actions.append(action)
        self.rewards.append(reward)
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
