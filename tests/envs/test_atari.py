import gymnasium as gym
import numpy as np
import pytest
from helpers import quick

from rlcourse.agents import DQN
from rlcourse.envs import TaskConfig, make

ACTIONS = np.random.default_rng(0).integers(4, size=150)


def atari(game="Pong", **keys):
    return make(TaskConfig(env=game, **keys))


def game_of(env, seed):
    return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for action in ACTIONS)])


def test_frames_equal_those_of_gymnasiums_own_preprocessing():
    ours = atari(noop_max=0, sticky_actions=0)
    base = gym.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0)
    theirs = gym.wrappers.AtariPreprocessing(base, noop_max=0)
    assert np.array_equal(game_of(ours, 0)[1:, -1], game_of(theirs, 0)[1:])


@pytest.mark.parametrize("game", ["Pong", "Breakout", "MsPacman", "SpaceInvaders"])
def test_a_seed_gives_the_same_game_whatever_was_played_before(game):
    used, fresh = atari(game, sticky_actions=0.25), atari(game, sticky_actions=0.25)
    other = game_of(used, seed=1)
    assert np.array_equal(game_of(used, seed=2), game_of(fresh, seed=2))
    assert not np.array_equal(other, game_of(fresh, seed=2))


def test_options_reach_the_emulator(capfd):
    env = atari(
        history=1, screen_size=40, crop=(34, 16), frame_skip=3, noop_max=0, max_episode_steps=2
    )
    assert env.reset(seed=0)[0].shape == (1, 40, 40)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]
    assert env.unwrapped.ale.getEpisodeFrameNumber() == 6
    assert capfd.readouterr().err == ""


def test_games_start_with_one_to_thirty_noops():
    env = atari()
    starts = {env.reset(seed=s) and env.unwrapped.ale.getEpisodeFrameNumber() for s in range(40)}
    assert len(starts) > 10
    assert starts <= set(range(1, 31))


def test_actions_that_always_stick_never_move_the_paddle():
    stuck, idle = atari(sticky_actions=1, noop_max=0), atari(noop_max=0)
    idle.reset(seed=0)
    assert np.array_equal(game_of(stuck, 0)[1:], [idle.step(0)[0] for _ in ACTIONS])


@pytest.mark.parametrize("fire", [False, True])
def test_fire_reset_launches_breakouts_ball(fire):
    env = atari("Breakout", fire_reset=fire)
    env.reset(seed=0)
    assert any(env.step(0)[4]["life_lost"] for _ in range(200)) == fire


def test_ram_is_a_vector_that_an_mlp_learns_from():
    run = quick("dqn-pong", config={"observation": "ram"})
    assert run.agent.observation_space.shape == (128,)
    assert run.agent.updates > 0


def test_the_agent_learns_clipped_lives_and_the_log_has_whole_games():
    steps = []

    class Witness(DQN):
        def observe(self, step):
            steps.append(step)

    config = {"learning_starts": 10**6, "random_steps": 10**6}
    run = quick("dqn-pong", None, config, episodes=1, env="SpaceInvaders", agent=Witness)
    assert sum(step.terminated for step in steps) >= 3
    assert [step.first for step in steps].count(True) == 1
    assert {step.reward for step in steps} == {0, 1}
    assert run.episodes["length"].tolist() == [len(steps)]
    assert run.episodes["return"][0] >= 5 * sum(step.reward for step in steps)
