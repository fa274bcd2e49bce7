import tomllib

import numpy as np
import pytest
from helpers import quick

import rlcourse as rl
from rlcourse import presets
from rlcourse.api import ASSETS
from rlcourse.training.config import Config

EXPERIMENTS = tomllib.loads((ASSETS / "experiments.toml").read_text(encoding="utf-8"))

ATARI = {"screen_size": 84, "crop": [0, 0], "history": 4, "frame_skip": 4, "noop_max": 30}
ATARI |= {"sticky_actions": 0, "clip_rewards": True, "terminal_on_life_loss": True}
ATARI |= {"convolutions": [[32, 8, 4], [64, 4, 2], [64, 3, 1]], "hidden": [512], "pixel_scale": 255}
ATARI |= {"replay_size": 10**6, "learning_starts": 50_000, "batch_size": 32, "gamma": 0.99}
ATARI |= {"update_every": 4, "epsilon_steps": 10**6, "n_step": 1, "loss": "huber"}
DX = ATARI | {"optimizer": "rmsprop", "lr": 2.5e-4, "rmsprop_decay": 0.95, "optimizer_eps": 0.01}
DX |= {"reduction": "sum", "target_every": 40_000, "epsilon_end": 0.1, "random_steps": 50_000}
DX |= {"steps": 10**7, "snapshot_every": 100_000, "log_every": 1000, "layer_norm": False}
PFRL = ATARI | {"optimizer": "adam", "lr": 1e-4, "optimizer_eps": 1e-4, "reduction": "mean"}
PFRL |= {"target_every": 30_000, "epsilon_end": 0.01, "random_steps": 0, "steps": 5 * 10**7}
PFRL |= {"eval_every": 250_000, "eval_steps": 125_000, "eval_epsilon": 0.001}
TABULAR = {"episodes": 10_000, "lr": 0.5, "gamma": 0.99, "eval_every_episodes": 100}
TABULAR |= {"epsilon_start": 1, "epsilon_end": 0, "epsilon_episodes": 10_000, "eval_episodes": 1}
TRANSFER = DX | {"steps": 0, "episodes": 25_000, "max_episode_steps": 5000, "replay_size": 50_000}
TRANSFER |= {"learning_starts": 25_000, "random_steps": 25_000, "epsilon_delay": 25_000, "lr": 1e-4}
TRANSFER |= {"update_every": 1, "target_every": 10_000, "reduction": "mean", "snapshot_every": 0}
TRANSFER |= {"log_every": 0, "log_every_episodes": 100, "best_by": "training"}
RECURRENT = {"hidden": [], "lstm_size": 512, "window": 10, "flicker": 0.5, "history": 1}
EC = {"steps": 10**7, "seed": 123, "clip_rewards": False, "history": 4, "screen_size": 84}
EC |= {"epsilon_start": 1, "epsilon_delay": 5000, "epsilon_steps": 20_000, "eval_epsilon": 0}
EC |= {"eval_every": 100_000, "eval_episodes": 10, "heldout_states": 500}
MFEC = EC | {"key_size": 64, "k": 11, "kernel": "mean", "memory_size": 10**6, "n_step": "all"}
MFEC |= {"gamma": 1, "epsilon_end": 0.005, "eval_starts": 0}
NEC = EC | {"key_size": 128, "k": 50, "kernel": "mean_idw", "kernel_delta": 1e-3, "n_step": 100}
NEC |= {"memory_size": 500_000, "gamma": 0.99, "epsilon_end": 0.001, "learning_starts": 50_000}
NEC |= {"replay_size": 100_000, "batch_size": 32, "update_every": 4, "write_rate": 0.1}
NEC |= {"lr": 7.92468721e-6, "memory_lr": 7.92468721e-6, "rmsprop_decay": 0.95, "hidden": []}
NEC |= {"optimizer": "rmsprop_inside", "optimizer_eps": 0.01, "first_padding": 1}
NEC |= {"memory_optimizer": "rmsprop_inside", "rmsprop_momentum": 0, "eval_starts": 50_000}
TRL = {"steps": 20_000, "random_steps": 1000, "eval_every": 500, "eval_episodes": 10, "tau": 0.005}
TRL |= {"batch_size": 256, "replay_size": 10**6, "gamma": 0.99, "lr": 1e-3, "actor_lr": 1e-3}
TRL |= {"action_noise": 0.1, "hidden": [400, 300], "update_every": 1}
SKIPS = {"max_skip": 20, "skip_epsilon": 0.1, "decision_cost": 0}
MINATAR = {"steps": 5 * 10**6, "convolutions": [[16, 3, 1]], "hidden": [128], "layer_norm": False}
MINATAR |= {"optimizer": "rmsprop", "lr": 2.5e-4, "rmsprop_decay": 0.95, "optimizer_eps": 0.01}
MINATAR |= {"batch_size": 32, "replay_size": 10**5, "learning_starts": 5000, "update_every": 1}
MINATAR |= {"target_every": 1000, "epsilon_steps": 10**5, "epsilon_end": 0.1, "num_envs": 1}
MINATAR |= {"loss": "huber", "reduction": "mean", "double": False, "dueling": False, "n_step": 1}
GRIDS = "cliff", "bridge", "zigzag"
REFERENCE_VALUES = {
    "dqn-breakout-paper": TRANSFER,
    "dqn-minatar-paper": MINATAR,
    "drqn-breakout-paper": PFRL | RECURRENT | {"double": True, "start_state": "stored"},
    **{f"mfec-{game}-paper": MFEC for game in ("pong", "mspacman")},
    **{f"nec-{game}-paper": NEC for game in ("pong", "mspacman")},
    "ddpg-pendulum-paper": TRL,
    "figar-pendulum-paper": TRL | SKIPS,
    "temporl-ddpg-pendulum-paper": TRL | SKIPS,
    **{f"temporl-q-{grid}-paper": TABULAR | {"max_skip": 7} for grid in GRIDS},
    "dqn-pong-paper": DX | {"double": False, "dueling": False},
    "double-pong-paper": DX | {"double": True, "dueling": False},
    "dueling-pong-paper": DX | {"double": False, "dueling": True},
    "double-breakout-paper": PFRL | {"double": True, "dueling": False},
    **{f"q-{grid}-paper": TABULAR for grid in GRIDS},
}


def config_of(preset, changes=None):
    return Config(*presets.find(preset)[1], changes or {})


@pytest.mark.parametrize("preset", [name for name in presets.descriptions() if "-paper" in name])
def test_paper_presets_hold_the_reference_values(preset):
    expected = REFERENCE_VALUES[preset]
    assert {key: config_of(preset)[key] for key in expected} == expected


@pytest.mark.parametrize("preset", presets.descriptions())
def test_every_preset_trains(preset):
    config = {"log_every": 24, "threads": 1, "max_episode_steps": 7, "heldout_states": 0}
    config |= {"batch_size": 2, "update_every": 4} if "batch_size" in config_of(preset) else {}
    run = quick(preset, steps=24, config=config)
    assert np.isfinite(run.metrics["q"]).all()
    assert getattr(run.agent, "updates", 1)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_shipped_curves_come_from_todays_presets(name):
    experiment, runs = EXPERIMENTS[name], rl.reference(name)
    first, last = experiment["seeds"]
    assert [run.config["seed"] for run in runs] == [
        *experiment.get("earlier_seeds", []),
        *range(first, last + 1),
    ]
    expected = config_of(experiment.get("preset", name), experiment.get("config"))
    if freeze := experiment.get("init", {}).get("freeze"):
        expected = expected.replace({"freeze": freeze})
    for run in runs:
        assert Config(run.config) == expected.replace({"seed": run.config["seed"]})


def test_every_shipped_curve_is_in_the_list_of_experiments():
    assert {path.name for path in (ASSETS / "curves").iterdir()} == EXPERIMENTS.keys()


@pytest.mark.parametrize(
    ("name", "sticky", "least"),
    [("dqn-pong", 0.25, 5), ("dqn-pong-sticky", 0.25, 8), ("dqn-atari", 0, 18)],
)
def test_a_shipped_pong_agent_wins_under_its_protocol(name, sticky, least):
    result = rl.pretrained(name).evaluate(episodes=3)
    assert result.protocol["sticky_actions"] == sticky
    assert result.returns.mean() >= least


def test_the_shipped_recurrent_and_episodic_agents_play_far_above_chance():
    assert rl.pretrained("drqn-pong").evaluate(episodes=1).returns.mean() > -18
    assert rl.pretrained("nec-mspacman").evaluate(episodes=3).returns.mean() > 440
