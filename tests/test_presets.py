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
REFERENCE_VALUES = {
    "dqn-pong-paper": DX | {"double": False, "dueling": False},
    "double-pong-paper": DX | {"double": True, "dueling": False},
    "dueling-pong-paper": DX | {"double": False, "dueling": True},
    "double-breakout-paper": PFRL | {"double": True, "dueling": False},
    **{f"q-{grid}-paper": TABULAR for grid in ("cliff", "bridge", "zigzag")},
}


def config_of(preset, changes=None):
    return Config.build(*presets.find(preset)[1], changes or {})


@pytest.mark.parametrize("preset", [name for name in presets.descriptions() if "-paper" in name])
def test_paper_presets_hold_the_reference_values(preset):
    expected = REFERENCE_VALUES[preset]
    assert {key: config_of(preset)[key] for key in expected} == expected


@pytest.mark.parametrize("preset", presets.descriptions())
def test_every_preset_trains(preset):
    run = quick(preset, steps=24, config={"log_every": 24, "threads": 1})
    assert np.isfinite(run.metrics["q"]).all()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_shipped_curves_come_from_todays_presets(name):
    experiment, runs = EXPERIMENTS[name], rl.reference(name)
    first, last = experiment["seeds"]
    assert [run.config["seed"] for run in runs] == list(range(first, last + 1))
    expected = config_of(experiment.get("preset", name), experiment.get("config"))
    for run in runs:
        assert Config.build(run.config) == expected.replace({"seed": run.config["seed"]})


def test_every_shipped_curve_is_in_the_list_of_experiments():
    assert {path.name for path in (ASSETS / "curves").iterdir()} == EXPERIMENTS.keys()


def test_the_shipped_pong_agent_wins():
    assert rl.pretrained("dqn-pong").evaluate(episodes=3).returns.mean() >= 18
