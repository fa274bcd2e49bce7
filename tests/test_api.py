"""Each wrong call gets one message with the fix, before any training or writing."""

import gymnasium as gym
import pytest
import torch
from gymnasium.spaces import Discrete, MultiBinary
from helpers import Counter, quick

import rlcourse as rl
from rlcourse.agents import Agent, AgentConfig

BARE = dict.fromkeys(["setup", "act", "observe", "update"], print)


class Clashing(rl.agents.DQN):
    class Config(rl.agents.DQN.Config):
        action_repeat: int = 4


def with_spaces(**given):
    return {"env": lambda: Counter(**given)}


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("dqn-cartpol", {}, "Did you mean 'dqn-cartpole'"),
        ("missing.toml", {}, "no config file missing.toml"),
        ("dqn-cartpole", {"config": {"gama": 0.9}}, "Did you mean 'gamma'"),
        ("dqn-cartpole", {"config": {"learning_rate": 0.1}}, "Did you mean 'lr'"),
        ("q-cliff", {"config": {"n_step": 3}}, "'q' has no setting 'n_step'"),
        ("dqn-cartpole", {"config": {"algorithm": "dqm"}}, "Did you mean 'dqn'"),
        ("dqn-cartpole", {"config": {"gamma": 1.5}}, "gamma = 1.5.*less than or equal to 1"),
        ("dqn-cartpole", {"config": {"lr": float("nan")}}, "finite"),
        ("figar-pendulum", {"config": {"n_step": 3}}, "n_step = 3.*covers one repetition"),
        ("dqn-cartpole", {"config": {"n_step": True}}, "a number"),
        ("dqn-cartpole", {"config": {"hidden": 64}}, "a list"),
        ("dqn-cartpole", {"config": {"loss": "mse"}}, "'huber' or 'squared'"),
        ("dqn-cartpole", {"config": {"replay_size": 1e13}}, r"GB.*Lower replay_size"),
        ("dqn-cartpole", {"config": {"eval_episodes": 0, "eval_every": 5}}, "evaluation is off"),
        ("dqn-cartpole", {"config": {"sticky_actions": 0.25}}, "only.*Atari"),
        ("dqn-pong", {"config": {"crop": [34, 194]}}, "rows to remove"),
        ("q-cliff", {"config": {"epsilon_decay": "geometric"}}, "never reaches 0"),
        ("dqn-cartpole", {"steps": -1}, "steps = -1"),
        ("dqn-cartpole", {"steps": 5, "episodes": 5}, "one budget"),
        ("dqn-cartpole", {"seed": -1}, "seed = -1"),
        ("dqn-cartpole", {"device": "cdua"}, "no device 'cdua'"),
        ("dqn-cartpole", {"device": "cuda:99"}, "Use 'auto'"),
        ("dqn-cartpole", {"env": "Acrobat-v1"}, "Did you mean 'Acrobot-v1'"),
        ("dqn-cartpole", {"env": "LunarLander-v3"}, "not installed"),
        ("dqn-cartpole", {"env": "Pendulum-v1"}, "Discrete actions"),
        ("dqn-cartpole", {"env": gym.make("CartPole-v1")}, "lambda"),
        ("dqn-cartpole", {"env": lambda: 3}, "must return a gymnasium.Env"),
        ("q-cliff", {"env": "CartPole-v1"}, "'dqn-cartpole'"),
        ("dqn-cartpole", {"rules": {"dqn_targt": max}}, "Did you mean 'dqn_target'"),
        ("dqn-cartpole", {"rules": {"double_target": max}}, "never call"),
        ("dqn-cartpole", {"config": ["lr"]}, "dictionary"),
        ("dqn-cartpole", {"rules": max}, "dictionary"),
        ("dqn-cartpole", {"network": torch.nn.Linear(4, 3)}, r"\(2, 2\).*returned shape \(2, 3\)"),
        ("dqn-cartpole", {"network": torch.nn.Linear(5, 2)}, r"\(2, 4\).*failed"),
        ("dueling-cartpole", {"network": torch.nn.Linear(4, 2)}, "dueling to false"),
        ("dqn-cartpole", {"optimizer": list}, "torch.optim"),
        ("dqn-cartpole", {"agent": "dqn"}, "must be a class"),
        ("dqn-cartpole", {"agent": Clashing}, "'action_repeat'. Rename"),
        ("dqn-cartpole", {"agent": type("Mine", (Agent,), BARE)}, "Mine needs a Config"),
        (
            "blank",
            {"agent": type("Mine", (Agent,), {"Config": AgentConfig})},
            "lacks the method act",
        ),
        ("q-cliff", {"agent": type("Mine", (Agent,), BARE | {"Config": AgentConfig})}, "'blank'"),
        ("dqn-cartpole", {"config": {"hidden": [10**6] * 2}}, "too many weights.*Lower hidden"),
        ("dqn-cartpole", {"config": {"hidden": [10**30]}}, "too many weights"),
        ("dqn-cartpole", {"config": {"hidden": [1] * 10**5}}, "at most 1000"),
        ("dqn-cartpole", {"config": {"batch_size": 10**10}}, "batch_size.*1000000"),
        ("dqn-pong", {"config": {"batch_size": 10**6, "history": 99}}, "GB.*Lower batch_size"),
        ("dqn-cartpole", {"config": {"n_step": 10**12}}, "GB.*Lower n_step"),
        ("ddpg-pendulum", {"config": {"n_step": 10**12}}, "GB.*Lower n_step"),
        ("dqn-cartpole", {"config": {"replay_size": 10**400}}, "GB.*Lower replay_size"),
        ("dqn-catch", {"config": {"history": 10**9}}, "history.*1000"),
        ("dqn-pong", {"config": {"history": 999, "screen_size": 999}}, "limit. Lower history"),
        ("dqn-pong", {"config": {"frame_skip": 10**9}}, "frame_skip.*10000"),
        ("drqn-catch", {"config": {"lstm_size": 10**6}}, "too many weights"),
        ("mfec-glassbridge", {"config": {"key_size": 10**12}}, "too many weights"),
        ("temporl-q-cliff", {"config": {"max_skip": 10**30}}, "max_skip.*10000"),
        ("dqn-cartpole", with_spaces(actions=Discrete(10**9)), "limit is 1,000,000"),
        ("dqn-cartpole", with_spaces(actions=MultiBinary(999)), "4,096 combinations"),
        ("nec-cartpole", with_spaces(actions=Discrete(10**6)), "up to 10,000"),
        ("dqn-cartpole", with_spaces(observations=Discrete(10**12)), "100,000,000"),
        (
            "q-cliff",
            with_spaces(observations=Discrete(10**8), actions=Discrete(10**6)),
            "A table for.*GB.*memory",
        ),
        ("q-cliff", with_spaces(observations=MultiBinary(999)), "A table for.*100,000,000"),
        ("dqn-cartpole", {"callbacks": [print]}, "StopWhen"),
        ("dqn-cartpole", {"env": Counter, "config": {"video_every": 1}}, "no pictures"),
    ],
)
def test_train(preset, options, message, tmp_path):
    with pytest.raises(rl.UsageError, match=message) as error:
        rl.train(preset, out="run", **options)
    assert "\n" not in str(error.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.evaluate(episodes=0), "whole number from 1"),
        (lambda run: run.evaluate(episodes=2, steps=2), "not both"),
        (lambda run: run.evaluate(config={"lr": 0.5}), "belongs to training"),
        (lambda run: run.evaluate(env=Counter()), "lambda"),
        (lambda run: run.evaluate(env=Counter, config={"env": "Cliff"}), "Give one"),
        (lambda run: run.evaluate(video="film.avi"), "film.mp4"),
        (lambda run: run.agent.q_values([1, 2]), r"\(4,\), not \(2,\)"),
        (lambda run: run.episodes["returns"], "Did you mean 'return'"),
        (lambda run: rl.load(run.folder, best=True), "eval_episodes"),
        (lambda run: rl.load("nowhere"), "does not exist"),
        (lambda run: rl.pretrained("dqn-png"), "Did you mean 'dqn-pong'"),
        (lambda run: rl.pretrained("dqn-pong").resume(10**6), "rl.Transfer"),
    ],
)
def test_a_run(call, message):
    with pytest.raises(rl.UsageError, match=message):
        call(quick(steps=1))
