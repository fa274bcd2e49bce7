"""Preprocessing, settings with no effect, and settings that are given twice."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, quick

import rlcourse as rl
from rlcourse import api, presets
from rlcourse.agents import DQN
from rlcourse.training.config import Config
from rlcourse.training.remarks import describe_run


def codes():
    return Counter(observations=spaces.Box(0, 255, (7, 7, 3), np.uint8))


def test_a_run_says_once_all_that_it_does(capsys):
    config = {"clip_rewards": True, "eval_episodes": 1, "target_every": 9}
    run = quick(env=codes, config=config, progress=True, out="run")
    said = capsys.readouterr().out
    for fact in (
        "n_step=10",
        "3 channels",
        "4 stacked (history)",
        "(pixel_scale)",
        "(clip_rewards)",
    ):
        assert said.count(fact) == 1
    assert "screen_size" not in said
    run.resume(70, progress=False).evaluate()
    assert not capsys.readouterr().out
    assert said.splitlines()[0] in (run.folder / "train.log").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("preset", "named"),
    [
        ("dqn-atari", "dqn (center_pixels, dueling, frame_differences, layer_norm, n_step=8)"),
        ("double-casino", 'dqn (double, loss="squared")'),
        ("drqn-catch", "drqn (double, dueling, layer_norm, n_step=3)"),
        ("mfec-noisyline", 'mfec (n_step="all")'),
        ("nec-noisyline", 'nec (kernel="mean_idw", n_step=2)'),
        ("temporl-q-cliff", "temporl-q (max_skip=7)"),
        ("figar-runway", "figar (max_skip=6)"),
        ("q-cliff", "q"),
    ],
)
def test_a_run_names_its_switches(preset, named):
    run = rl.load(quick(preset, 1).folder)
    assert run.algorithm == named
    assert named in repr(run)
    assert named in (run.folder / "train.log").read_text(encoding="utf-8")


def test_a_subclass_is_named_with_its_own_switches():
    class Noisy(DQN):
        class Config(DQN.Config):
            noisy: bool = False

    run = quick("dqn-probe", 1, {"noisy": True}, agent=Noisy)
    assert (run.algorithm, rl.load(run.folder).algorithm) == ("Noisy (noisy)", "Noisy")


@pytest.mark.parametrize(
    ("preset", "config", "said"),
    [
        ("dqn-probe", {}, []),
        ("dqn-probe", {"learning_starts": 50_000}, ["wait for learning_starts"]),
        ("dqn-probe", {"target_every": 61}, ["never copied"]),
        ("dqn-probe", {"epsilon_end": 0.1, "epsilon_steps": 1_000}, ["still 0.95"]),
        ("drqn-tmaze", {}, ["when episodes end"]),
        ("mfec-noisyline", {"env": "Pong", "max_episode_steps": 0}, ["memory is empty"]),
        ("ddpg-runway", {"random_steps": 99}, ["action was random"]),
        ("q-cliff", {}, ["epsilon_episodes"]),
    ],
)
def test_a_run_says_if_it_never_learned(preset, config, said, capsys):
    quick(preset, 60, config)
    lines = capsys.readouterr().err.splitlines()
    assert all(words in line for words, line in zip(said, lines, strict=True))


@pytest.mark.parametrize(
    ("config", "parts", "reason"),
    [
        ({"lr": 0.001}, {"optimizer": lambda p: torch.optim.Adam(p)}, "your own optimizer"),
        ({"hidden": [8]}, {"network": torch.nn.Linear(4, 2)}, "your own network"),
        ({"env_options": {"slip": 0.1}}, {"env": Counter}, "your own function"),
        ({"history": 3}, {}, "vector_history stacks"),
        ({"convolutions": [[8, 3, 1]]}, {}, "not images"),
        ({"rmsprop_momentum": 0.9}, {}, "not RMSprop"),
        ({"eval_starts": 10}, {}, "eval_every is 0"),
        ({"scale_by_bounds": True}, {"env": "Cliff"}, "bytes or states"),
    ],
)
def test_a_setting_with_no_effect_gets_a_warning_and_the_run_goes_on(config, parts, reason):
    with pytest.warns(rl.UsageWarning, match=f"{min(config)} = .*no effect.*{reason}") as warned:
        assert quick(config=config, **parts).step == 60
    assert len(warned) == 1


@pytest.mark.parametrize("use", [rl.Run.evaluate, rl.Run.play])
def test_so_does_one_that_is_given_for_playing(use):
    run = quick(env=Counter)
    with pytest.warns(rl.UsageWarning, match="env_options = .* has no effect") as warned:
        use(run, config={"env_options": {"length": 3}})
    assert len(warned) == 1


def test_so_does_one_in_a_file_and_one_in_a_sweep():
    Path("mine.toml").write_text('base = "dqn-cartpole"\nsticky_actions = 0.25\nsteps = 5')
    for train in (rl.train, lambda file: rl.sweep(file, [0, 1], workers=1)):
        with pytest.warns(rl.UsageWarning, match="sticky_actions = 0.25 has no effect") as warned:
            train("mine.toml")
        assert len(warned) == 1


@pytest.mark.parametrize(
    "preset", ["q-cliff", "dqn-cartpole", "drqn-catch", "nec-cartpole", "dqn-pong"]
)
def test_a_printed_preset_gets_no_warning(preset):
    Path("mine.toml").write_text(Config(*presets.find(preset)[1]).to_toml(), "utf-8")
    with warnings.catch_warnings(action="error"):
        plan = api.prepare("mine.toml")
        describe_run(plan, plan.build_env())


def test_a_printed_preset_gets_one_for_a_setting_that_was_edited():
    text = Config(*presets.find("dqn-cartpole")[1]).to_toml()
    Path("mine.toml").write_text(text.replace("history = 4", "history = 3"), "utf-8")
    with pytest.warns(rl.UsageWarning, match="history = 3 has no effect"):
        rl.train("mine.toml", steps=1, progress=False)


@pytest.mark.parametrize(
    ("options", "key", "used"),
    [
        ({"env": "Acrobot-v1", "config": {"env": "CartPole-v1"}}, "env", "Acrobot-v1"),
        ({"seed": 1, "config": {"seed": 2}}, "seed", 1),
        ({"config": {"n_step": 2, "N-step": 3}}, "n_step", 3),
    ],
)
def test_a_setting_that_is_given_twice_gets_a_warning_that_says_which_is_used(options, key, used):
    with pytest.warns(rl.UsageWarning, match=f"{key} is given twice.*as {used!r}. The latter"):
        assert quick(steps=1, **options).config[key] == used
