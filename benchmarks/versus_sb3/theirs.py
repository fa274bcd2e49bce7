"""Stable-Baselines3's side of each comparison. The tuned values are RL Zoo's, from dqn.yml."""

import time
from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DDPG, DQN
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack
from torch import nn

from rlcourse import presets
from rlcourse.training.config import Config

from .works import EVALUATE_EVERY, Work, confirmed

ZOO_CARTPOLE: dict[str, Any] = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1_000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}
ZOO_ATARI: dict[str, Any] = {
    "buffer_size": 100_000,
    "learning_starts": 100_000,
    "target_update_interval": 1_000,
    "exploration_final_eps": 0.01,
}


def _pong(seed: int = 0) -> Any:
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=seed), 4)


class Trunk(BaseFeaturesExtractor):
    """The layers of one of our presets, up to its last, as a user of SB3 would write them."""

    def __init__(self, space: gym.Space, config: Config) -> None:
        super().__init__(space, config["hidden"][-1])
        self.layers, shape = nn.Sequential(), space.shape or ()
        channels = shape[0]
        for filters, kernel, stride in config["convolutions"] if len(shape) > 1 else ():
            self.layers.extend([nn.Conv2d(channels, filters, kernel, stride), nn.ReLU()])
            channels = filters
        inputs = self.layers.append(nn.Flatten())(torch.zeros(1, *shape)).numel()
        for width in config["hidden"]:
            self.layers.extend([nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU()])
            inputs = width

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def _channels_first(env: gym.Env) -> gym.Env:
    space = gym.spaces.Box(0, 1, np.roll(env.observation_space.shape or (), 1).tolist())
    return gym.wrappers.TransformObservation(env, lambda image: image.transpose(2, 0, 1), space)


def _of_many(work: Work, options: dict[str, Any]) -> DQN:
    """Pong's emulators have processes of their own, which is SB3's quicker way for them."""
    config, count = Config(*presets.find(work.preset)[1]), work.ours["num_envs"]
    if config.task.is_atari:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        how: Any = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
        screen = {"screen_size": config["screen_size"]}
        games = make_atari_env("PongNoFrameskip-v4", count, wrapper_kwargs=screen, **how)
        env: Any = VecFrameStack(games, config["history"])
    else:
        wrapper = _channels_first if "MinAtar" in config["env"] else None
        env = make_vec_env(config["env"], count, wrapper_class=wrapper)
    trunk = {"features_extractor_class": Trunk, "features_extractor_kwargs": {"config": config}}
    return DQN("MlpPolicy", env, policy_kwargs={"net_arch": [], **trunk}, **options)


def _learn(model: Any, steps: int, go_on: Callable[[int], bool], threads: int = 1) -> None:
    torch.set_num_threads(threads)
    model.learn(steps, callback=lambda *_: go_on(model.num_timesteps))


def steps_per_second(work: Work) -> float:
    options = {**work.theirs, "learning_starts": work.warm_up // 2, "device": "cpu", "seed": 0}
    if "pendulum" in work.preset:
        noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
        model: Any = DDPG("MlpPolicy", "Pendulum-v1", action_noise=noise, **options)
    elif "num_envs" in work.ours:
        model = _of_many(work, options)
    elif "pong" in work.preset:
        model = DQN("CnnPolicy", _pong(), **options)
    else:
        model = DQN("MlpPolicy", "CartPole-v1", **options)
    times: dict[int, float] = {}
    last = work.warm_up + work.steps
    _learn(model, last, lambda step: bool(times.setdefault(step, time.perf_counter())))
    return work.steps / (times[last] - times[work.warm_up])


def fill_replay(transitions: int) -> None:
    sizes: dict[str, Any] = {"buffer_size": transitions, "learning_starts": transitions - 100}
    _learn(DQN("CnnPolicy", _pong(), device="cpu", **sizes), transitions, lambda _: True)


def seconds_to_cartpole(seed: int) -> float:
    model = DQN("MlpPolicy", "CartPole-v1", seed=seed, device="cpu", **ZOO_CARTPOLE)
    env, reached, started = gym.make("CartPole-v1"), float("inf"), time.perf_counter()

    @torch.inference_mode()
    def policy(state: np.ndarray) -> Any:
        return model.q_net(torch.from_numpy(state[None])).argmax()

    def go_on(step: int) -> bool:
        nonlocal started, reached
        if step % EVALUATE_EVERY:
            return True
        paused = time.perf_counter()
        if confirmed(policy, env):
            reached = paused - started
            return False
        started += time.perf_counter() - paused
        return True

    _learn(model, 50_000, go_on)
    return reached


def pong_after(seconds: float, seed: int) -> tuple[int, float]:
    """The steps taken in that time on two threads, and the mean score of five greedy games."""
    model = DQN("CnnPolicy", _pong(seed), seed=seed, device="cpu", **ZOO_ATARI)
    deadline = time.perf_counter() + seconds
    _learn(model, 10_000_000, lambda _: time.perf_counter() < deadline, threads=2)
    scores, _ = evaluate_policy(model, _pong(seed + 1), 5, return_episode_rewards=True)
    return model.num_timesteps, float(np.mean(scores))


def hopper_after(steps: int, seed: int) -> float:
    """The mean return of 12 episodes, with Tianshou's settings. SB3's defaults give the rest."""
    noise = NormalActionNoise(np.zeros(3), np.full(3, 0.1))
    options: dict[str, Any] = {"learning_starts": 25_000, "policy_kwargs": {"net_arch": [256, 256]}}
    model = DDPG("MlpPolicy", "Hopper-v5", action_noise=noise, seed=seed, device="cpu", **options)
    _learn(model, steps, lambda _: True)
    return float(np.mean(evaluate_policy(model, make_vec_env("Hopper-v5", seed=seed + 1), 12)[0]))
