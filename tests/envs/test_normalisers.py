"""Wrappers that learn statistics are part of the agent."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, NormalizeReward
from helpers import EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse.storage.state import load_state, save_state

EVALUATE = {"eval_every": 25, "eval_episodes": 2, "heldout_states": 4, "snapshot_every": 25}


def normalised():
    return NormalizeReward(NormalizeObservation(gym.make("CartPole-v1")))


class Peak(gym.ObservationWrapper):
    update_running_mean = True

    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
        self.peak = np.full(4, 0.01, np.float32)

    def observation(self, observation):
        if self.update_running_mean:
            np.maximum(self.peak, abs(observation), out=self.peak)
        return observation / self.peak


def test_every_evaluation_sees_trainings_statistics_and_leaves_them_alone():
    def look(training):
        rms = training.env.get_wrapper_attr("obs_rms")
        return rms.mean.copy(), rms.var.copy()

    watch = EveryStep(look)
    run = quick(steps=75, env=normalised, config=EVALUATE, callbacks=[watch])
    for step, index in {50: 2, 75: 3}.items():
        then = rl.load(run.folder, snapshot=step, env=normalised)
        (mean, variance), env, raw = watch.seen[step - 1], then.make_env(), gym.make("CartPole-v1")
        for seed in range(3):
            expected = (raw.reset(seed=seed)[0] - mean) / np.sqrt(variance + 1e-8)
            assert np.allclose(env.reset(seed=seed)[0], expected)
        assert then.evaluate(2, seed=0).predicted.mean() == run.evaluations["predicted"][index]
    assert run.evaluate(2, seed=0).predicted.mean() == run.evaluations["predicted"][-1]


@pytest.mark.parametrize("env", [normalised, Peak])
@pytest.mark.parametrize("at_an_end", [False, True])
def test_resuming_is_exact_and_evaluation_disturbs_nothing(env, at_an_end):
    def stop(training):
        if training.clock.step > 30 and training.player.game_over == at_an_end:
            training.stop()

    quick(steps=120, env=env, config=EVALUATE, out="run", callbacks=[EveryStep(stop)])
    resumed = rl.load("run", env=env, device="cpu").resume(progress=False)
    assert same(checkpoint(resumed), checkpoint(quick(steps=120, env=env)))
    assert checkpoint(resumed)["player"]["statistics"]


def test_returns_are_reported_before_normalising_and_learned_after():
    run = quick(env=normalised, config={"eval_episodes": 2})
    for table in (run.episodes, run.evaluations):
        assert table["return"].tolist() == table["length"].tolist()
    assert 1 not in run.agent.replay.columns["rewards"]


def test_so_is_the_return_of_an_episode_that_an_outer_time_limit_ends():
    run = quick(env=normalised, config={"max_episode_steps": 5})
    assert set(run.episodes["return"]) == {5}


def test_the_wrapper_must_come_along():
    run = quick(env=normalised)
    with pytest.raises(rl.UsageError, match="behind NormalizeObservation"):
        run.evaluate(env="CartPole-v1")
    plain_rewards = run.evaluate(env=lambda: NormalizeObservation(gym.make("CartPole-v1")))
    assert same(plain_rewards.returns, run.evaluate().returns)
    heir = quick(steps=1, env=normalised, init=rl.Transfer(run))
    assert heir.make_env().get_wrapper_attr("obs_rms").count > 60


def test_a_run_from_before_statistics_were_stored_plays_with_a_warning():
    path = quick(env=normalised, out="run").folder / "agent.safetensors"
    save_state(path, {key: load_state(path)[key] for key in ("step", "agent")})
    with pytest.warns(rl.UsageWarning, match="no statistics for Normalize"):
        assert rl.load("run", env=normalised).evaluate(1).returns[0] > 5
