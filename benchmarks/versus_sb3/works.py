"""What is compared: each work's settings, as each library spells them."""

from collections.abc import Callable
from typing import Any, NamedTuple

CARTPOLE_BAR, GAMES, EVALUATE_EVERY = 475, 20, 1_000


class Work(NamedTuple):
    warm_up: int  # untimed steps; learning starts halfway through them
    steps: int
    preset: str
    ours: dict[str, Any]
    theirs: dict[str, Any]


# Both sides use Adam, clip DQN's gradient at 10, and hold ε at 0.05.
_DQN = {"optimizer": "adam", "optimizer_eps": 1e-8, "max_grad_norm": 10, "loss": "huber"}
_DQN |= {"epsilon_start": 0.05, "epsilon_end": 0.05, "random_steps": 0, "reduction": "mean"}
_DQN |= {"lr": 1e-4, "replay_size": 10_000, "target_every": 1_000}
_SB3_DQN = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}
_SB3_DQN |= {"learning_rate": 1e-4, "buffer_size": 10_000, "target_update_interval": 1_000}


def _of_many(preset: str, envs: int, batch: int, every: int, warm_up: int, steps: int) -> Work:
    """A preset's network and updates, with only what both libraries have built in."""
    ours = {"num_envs": envs, "batch_size": batch, "update_every": every}
    theirs = {"batch_size": batch, "train_freq": 1, "gradient_steps": envs // every}
    plain = {"n_step": 1, "dueling": False, "center_pixels": False, "frame_differences": False}
    return Work(warm_up, steps, preset, _DQN | plain | ours, _SB3_DQN | theirs)


WORKS = {
    "cartpole-16": _of_many("dqn-cartpole", 16, 256, 16, 1_600, 16_000),
    "minatar-32": _of_many("dqn-minatar", 32, 128, 32, 1_600, 16_000),
    "pong-16": _of_many("dqn-pong", 16, 64, 16, 800, 4_000),
    "cartpole": Work(
        200,
        2_000,
        "dqn-cartpole-plain",
        _DQN | {"hidden": [64, 64], "batch_size": 64, "update_every": 1},
        _SB3_DQN | {"policy_kwargs": {"net_arch": [64, 64]}, "batch_size": 64, "train_freq": 1},
    ),
    "pong": Work(
        40,
        300,
        "dqn-pong-paper",
        _DQN | {"batch_size": 32, "update_every": 4},
        _SB3_DQN | {"batch_size": 32, "train_freq": 4},
    ),
    "ddpg": Work(
        40,
        300,
        "ddpg-pendulum-paper",
        {"random_steps": 20, "replay_size": 10_000},
        {"policy_kwargs": {"net_arch": [400, 300]}, "batch_size": 256, "buffer_size": 10_000},
    ),
}


def confirmed(policy: Callable[[Any], Any], env: Any) -> bool:
    """Whether a CartPole policy averages the bar over fixed games. Gives up once it cannot."""
    lost = 0
    for game in range(GAMES):
        observation, _ = env.reset(seed=game)
        steps, over = 0, False
        while not over:
            observation, _, fell, timed_out, _ = env.step(int(policy(observation)))
            steps, over = steps + 1, fell or timed_out
        lost += 500 - steps
        if lost > GAMES * (500 - CARTPOLE_BAR):
            return False
    return True
