"""An id means what it is registered as, and a preset's own environment keeps its settings."""

import os
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import Counter, quick

import rlcourse as rl
from rlcourse import api, cli, envs


def config_of(preset, **options):
    return api.prepare(preset, **options).config


@pytest.mark.parametrize("preset", ["dqn-cartpole", "dqn-pong", "mfec-mspacman"])
@pytest.mark.parametrize(
    ("name", "sticky"),
    [
        ("ALE/Pong-v5", 0.25),
        ("pong", 0.25),
        ("PongNoFrameskip-v4", 0),
        ("PongNoFrameskip-v0", 0.25),
    ],
)
def test_a_named_game_has_its_registered_sticky_actions(preset, name, sticky):

    for config in config_of(preset, env=name), config_of(preset, config={"env": name}):
        assert (config["env"], config["sticky_actions"]) == ("ALE/Pong-v5", sticky)
    assert envs.TaskConfig(env=name).sticky_actions == sticky


def test_a_preset_or_a_caller_can_ask_for_the_deterministic_game():
    assert config_of("dqn-atari")["sticky_actions"] == 0
    assert (
        config_of("dqn-pong", env="Breakout", config={"sticky_actions": 0})["sticky_actions"] == 0
    )


def test_a_variant_that_a_user_registers_keeps_its_skip_stickiness_and_time_limit(monkeypatch):
    pong = gym.spec(envs.resolve_id("Pong"))
    options = pong.kwargs | {"frameskip": 3, "repeat_action_probability": 0.1}
    spec = gym.envs.registration.EnvSpec("ALE/Mine-v5", pong.entry_point, kwargs=options)
    spec.max_episode_steps = 2
    monkeypatch.setitem(gym.registry, spec.id, spec)
    task = config_of("dqn-pong", env=spec.id).task
    env = envs.make(task)
    env.reset(seed=0)
    assert (task.frame_skip, task.sticky_actions) == (3, 0.1)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_naming_a_runs_own_game_plays_it_with_sticky_actions_and_the_same_view():
    def seen(**options):
        return run.play(steps=150, film=False, **options).observations

    run = rl.pretrained("dqn-atari", device="cpu")
    named = seen(env="ALE/Pong-v5")
    assert np.array_equal(named, seen(config={"sticky_actions": 0.25}))
    assert not np.array_equal(named, seen())
    assert np.array_equal(seen(env="PongNoFrameskip-v4"), seen())


@pytest.mark.parametrize(
    ("preset", "env", "key", "own", "other"),
    [
        ("drqn-catch", "CartPole-v1", "flicker", 0.5, 0),
        ("drqn-catch", Counter, "flicker", 0.5, 0),
        ("dqn-mspacman", "Breakout", "crop", [6, 44], [0, 0]),
    ],
)
def test_a_presets_settings_for_its_environment_stay_behind(preset, env, key, own, other):
    assert config_of(preset, env=env)[key] == other
    assert config_of(preset, env=env, config={key: own})[key] == own
    assert config_of(preset, env=config_of(preset)["env"].lower())[key] == own


def test_a_files_settings_follow_to_another_environment_only_if_it_names_none():
    Path("any.toml").write_text('base = "q-cliff"\nenv_options.slip = 0.1')
    Path("one.toml").write_text('base = "q-cliff"\nenv_options.slip = 0.1\nenv = "Bridge"')
    assert config_of("any.toml", env="ZigZag")["env_options"] == {"slip": 0.1}
    assert config_of("one.toml", env="ZigZag")["env_options"] == {}


def test_an_evaluation_on_a_named_id_drops_the_runs_time_limit():
    run = quick("ddpg-pendulum", 1, {"max_episode_steps": 3})
    envs_ = None, "Pendulum-v1", lambda: gym.make("Pendulum-v1")
    assert [run.evaluate(1, env=env).lengths[0] for env in envs_] == [3, 200, 200]


def test_tuples_and_arrays_in_env_options_train_and_resume_as_lists(monkeypatch):
    def sized(size, scale):
        given.append((size, scale))
        return Counter()

    given, options = [], {"size": (8, (4, 2)), "scale": np.ones(2)}
    monkeypatch.setitem(gym.registry, "Sized-v0", gym.envs.registration.EnvSpec("Sized-v0", sized))
    quick(steps=1, env="Sized-v0", config={"env_options": options}).resume(2, progress=False)
    assert given == [([8, [4, 2]], [1, 1])] * 2


def test_a_package_that_registers_as_a_plugin_can_be_named_in_a_sweep():
    gym.registry.pop("MinAtar/Breakout-v1", None)
    command = "sweep dqn-catch --env minatar.gym:MinAtar/Breakout-v1 --seeds 0 --steps 5 --out out"
    cli.app(f"{command} --set eval_every=0 --set eval_episodes=1".split(), standalone_mode=False)
    assert rl.load_sweep("out")["dqn-catch"][0].config["env"] == "MinAtar/Breakout-v1"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_sdl_gets_a_driver_that_draws(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    envs.make(envs.TaskConfig(env="Cliff"))
    assert os.environ["SDL_VIDEODRIVER"] == "offscreen"  # under "dummy", highway-env draws nothing


def test_a_module_that_registers_nothing_is_not_answered_with_the_same_advice():
    with pytest.raises(rl.UsageError, match=r"'json' was imported.*my_envs:Nothing/Here-v0"):
        rl.train("dqn-catch", env="json:Nothing/Here-v0")


def test_a_game_that_a_function_builds_says_its_sticky_actions(capsys):
    def game():
        return gym.make("ale_py:ALE/Pong-v5", obs_type="ram", repeat_action_probability=0.5)

    quick(steps=1, env=game, progress=True)
    assert "an Atari game with sticky actions 0.5" in capsys.readouterr().out


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_minatar_game_depends_on_its_seed_and_not_on_the_game_before(game):
    def play(seed, action):
        env.reset(seed=seed)
        return [env.step(action)[0].tolist() for _ in range(3)]

    env = envs.make(envs.TaskConfig(env=f"minatar/{game}"))
    for seed in range(30):
        first, _, again = play(seed, 2), play(99, 1), play(seed, 2)
        assert first == again


@pytest.mark.parametrize("task", ["RepeatFirstEasy", "PositionOnlyCartPoleEasy"])
def test_a_popgym_task_needs_no_import_and_depends_only_on_its_seed(task):
    def play(seed):
        return [env.reset(seed=seed)[0], *(env.step(1)[0] for _ in range(5))]

    env = envs.make(envs.TaskConfig(env=f"popgym-{task}"))
    first, other, again = play(0), play(1), play(0)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("value", [{1: "a"}, {3, 4}, Path("maze.txt")])
def test_an_option_that_a_run_folder_would_change_is_refused(value):
    with pytest.raises(rl.UsageError, match="env_options"):
        config_of("q-cliff", config={"env_options": {"layout": value}})
