"""The course's side of each comparison, and the floor under both sides."""

import time
from typing import Any

import numpy as np
import torch

import rlcourse as rl
from benchmarks.stopwatch import Stopwatch
from rlcourse import envs
from rlcourse.training.devices import torch_settings

from .works import Work, confirmed

QUIET = {"eval_episodes": 0, "eval_every": 0, "checkpoint_every": 0, "snapshot_every": 0}


def _train(work: Work, steps: int, *callbacks: rl.Callback) -> rl.Run:
    config = {**QUIET, **work.ours, "learning_starts": work.warm_up // 2, "threads": 1}
    options: dict[str, Any] = {"device": "cpu", "progress": False, "callbacks": callbacks}
    config["log_level"] = "error"
    return rl.train(work.preset, steps=steps, config=config, keep=False, **options)


def steps_per_second(work: Work) -> float:
    watch = Stopwatch(work.warm_up)
    _train(work, work.warm_up + work.steps, rl.StopWhen(watch))
    return watch.steps_per_second


def floor(work: Work) -> float:
    """Steps a second for the task and the networks' passes alone: no replay, loss or optimiser."""
    run = _train(work, work.warm_up)
    agent: Any = run.agent
    batch = agent.replay.sample(agent.config.batch_size, np.random.default_rng(0))
    states, env = batch.observation, envs.make(run.task)

    def dqn_passes() -> None:
        agent.target_network(states)
        agent.network(states).sum().backward()

    def ddpg_passes() -> None:
        agent.target_critic(states, agent.target_actor(states))
        agent.critic(states, batch.action).sum().backward()
        climb = agent.critic(states, agent.actor(states)).sum()
        climb.backward(inputs=list(agent.actor.parameters()))

    policy, passes = (
        (agent.network, dqn_passes) if hasattr(agent, "network") else (agent.actor, ddpg_passes)
    )
    count = run.config["num_envs"]
    actions = [env.action_space.sample() for _ in range(work.steps)]
    env.reset(seed=0)
    with torch_settings(1):
        started = time.perf_counter()
        for step, action in enumerate(actions):
            if step % count == 0:
                with torch.inference_mode():
                    policy(states[:count])
            if any(env.step(action)[2:4]):
                env.reset()
            if step % agent.config.update_every == 0:
                passes()
        return work.steps / (time.perf_counter() - started)


def fill_replay(transitions: int) -> None:
    config = {**QUIET, "replay_size": transitions, "threads": 1}
    config |= {"random_steps": transitions, "learning_starts": transitions - 100}
    rl.train(
        "dqn-pong-paper", steps=transitions, config=config, device="cpu", progress=False, keep=False
    )


def seconds_to_cartpole(seed: int) -> float:
    """The time of the whole budget, if the final weights reach the bar."""
    run = rl.train(
        "dqn-cartpole", seed=seed, config=QUIET, device="cpu", progress=False, keep=False
    )
    passed = confirmed(lambda state: run.agent.q_values(state).argmax(), run.make_env())
    return run.metrics["seconds"][-1] if passed else float("inf")
