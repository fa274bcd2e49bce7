import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

import rlcourse as rl
from rlcourse import presets
from rlcourse.storage.state import load_state
from rlcourse.training.config import Config

SMALL = {"learning_starts": 20, "batch_size": 8, "replay_size": 500, "epsilon_steps": 100}
# A preset for each algorithm, and what makes it small.
SHORT = {"max_episode_steps": 7}
NETWORK = SHORT | {"hidden": [8], "update_every": 8}
EVERY_AGENT = {
    "q-cliff": SHORT | {"env_options": {"slip": 0.2}},
    "temporl-q-cliff": SHORT,
    "dqn-catch": NETWORK | {"convolutions": [], "replay_size": 90},
    "drqn-catch": NETWORK | {"lstm_size": 4, "batch_size": 2, "window": 3, "replay_size": 150},
    "mfec-noisyline": SHORT | {"memory_size": 20},
    "nec-cartpole": NETWORK | {"memory_size": 20},
    "ddpg-pendulum": NETWORK,
    "figar-pendulum": NETWORK,
    "temporl-ddpg-pendulum": NETWORK,
}


def quick(preset="dqn-cartpole", steps=60, config=None, **options):
    """A few steps of a preset on the CPU, in one environment, learning and not evaluated."""
    keys = Config(*presets.find(preset)[1])
    is_from_scratch = preset == "blank" and "agent" in options
    small = {key: value for key, value in SMALL.items() if key in keys and not is_from_scratch}
    small |= {"random_steps": 20} if "action_noise" in keys else {}
    if keys["num_envs"] > 1:
        small |= {"num_envs": 1} | ({"update_every": 4} if "update_every" in keys else {})
    quiet = {"eval_episodes": 0, "eval_every_episodes": 0, "eval_every": 0, "eval_steps": 0}
    quiet["eval_value_error"] = False
    options = {"progress": False, "device": "cpu", "keep": "out" in options, **options}
    return rl.train(preset, steps=steps, config={**small, **quiet, **(config or {})}, **options)


class Counter(gym.Env):
    """Pays `reward` each step and ends after `length`. Observations are drawn from its space."""

    def __init__(self, length=10, truncates=False, observations=None, actions=None, reward=1.0):
        self.length, self.truncates, self.reward = length, truncates, reward
        self.observation_space = observations or spaces.Box(-1, 1, (3,))
        self.action_space = actions or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        over = self.time == self.length
        ending = over and not self.truncates, over and self.truncates
        return self.observation_space.sample(), self.reward, *ending, {}


class EveryStep(rl.Callback):
    """Keeps what `look(training)` returns after each step."""

    def __init__(self, look):
        self.look, self.seen = look, []

    def on_step(self, training):
        self.seen.append(self.look(training))


def same(a, b):
    """Bit-for-bit equality of nested state."""
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a if key != "seconds")
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, torch.Tensor | np.ndarray):
        return np.array_equal(np.asarray(a), np.asarray(b))
    return a == b


def checkpoint(run):
    return load_state(run.folder / "resume" / "state.safetensors")
