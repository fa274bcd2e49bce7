import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, checkpoint, quick, same

import rlcourse as rl
from rlcourse.agents import Clock
from rlcourse.classroom import probe

SMALL = {"update_every": 4, "batch_size": 2}


@pytest.mark.parametrize("preset", ["drqn-catch", "drqn-pong"])
def test_stepping_one_observation_at_a_time_equals_one_pass(preset):
    run = quick(preset, config=SMALL)
    observations, carry, stepped = run.play(steps=9, film=False).observations, None, []
    for observation in observations:
        q, carry = run.agent.remember(observation, carry)
        stepped.append(q)
    at_once, last_carry = run.agent.remember(observations)
    assert 0 < observations.any(axis=(1, 2, 3)).sum() < 9  # blank frames take their own path
    assert np.allclose(stepped, at_once, atol=1e-5)
    assert np.allclose(carry, last_carry, atol=1e-5)
    assert not np.allclose(at_once[-1], run.agent.q_values(observations[-1]), atol=1e-5)


def test_stored_states_advance_on_random_steps_and_start_each_episode_at_zero():
    agent = quick("drqn-catch", 27, {"learning_starts": 99, "epsilon_end": 1}).agent
    for start, length in agent.replay.episodes:
        whole = agent.replay.windows(np.array([start]), np.array([length]))
        later = agent.replay.windows(np.array([start + 4]), np.array([2]))
        assert not whole.state.any()
        assert np.allclose(later.state[0], agent.remember(whole.observations[0, :4])[1], atol=1e-5)
    assert len(agent.replay.episodes) == 3


def test_padding_gives_no_gradient():
    agent = quick("drqn-catch", config=SMALL).agent
    starts = np.array([start for start, _ in agent.replay.episodes[:2]])
    batch = agent.replay.windows(starts, np.array([3, 9]))
    junk = copy.deepcopy(batch)
    junk.observations[0, 4:], junk.action[0, 3:], junk.reward[0, 3:] = 99, 2, 1e3

    def gradients(windows):
        learner = copy.deepcopy(agent)
        learner.learn(windows, Clock(1))
        return torch.cat([weight.grad.flatten() for weight in learner.network.parameters()])

    assert torch.allclose(gradients(batch), gradients(junk), atol=1e-6)
    junk.reward[0, 2] = 1e3
    assert not torch.allclose(gradients(batch), gradients(junk), atol=1e-4)


def test_evaluation_in_mid_episode_leaves_the_training_state_alone():
    evaluated = quick("drqn-catch", config=SMALL | {"eval_every": 7, "eval_episodes": 2})
    assert same(checkpoint(evaluated), checkpoint(quick("drqn-catch", config=SMALL)))


def test_learning_waits_for_a_batch_of_episodes():
    config = {"batch_size": 5, "learning_starts": 0, "update_every": 1}
    assert quick("drqn-catch", 47, config).agent.updates == 3  # the fifth game ends at step 45


@pytest.mark.parametrize(
    "change", [{"start_state": "zero"}, {"window": 2}, {"lstm_size": 7}, {"double": False}]
)
def test_each_key_changes_what_is_learned(change):
    def learned(config):
        run = quick("drqn-catch", 90, SMALL | {"window": 3, "lr": 0.05} | config)
        return run.agent.network.state_dict()

    assert not same(learned({}), learned(change))


def test_finds_the_true_values_of_the_probes():
    config = {
        "algorithm": "drqn",
        "lstm_size": 16,
        "batch_size": 16,
        "window": 1,
        "update_every": 3,
    }
    report = probe(config=config, device="cpu")
    # Only first states are compared: the others are never met with an empty memory.
    for name, true in report.true.items():
        assert np.allclose(report.learned[name][0], true[0], atol=0.15), name


class Cue(gym.Env):
    """Shows the right action, then nothing for two steps, and then asks for it."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.time += 1
        return 2, float(self.time == 3 and action == self.cue), self.time == 3, False, {}


def test_remembers_a_cue():
    config = {"algorithm": "drqn", "lstm_size": 16, "batch_size": 16}
    run = rl.train("dqn-probe", env=Cue, config=config, progress=False, device="cpu")
    assert run.evaluate(20).returns.min() == 1


def test_an_episode_longer_than_the_replay_is_explained():
    with pytest.raises(rl.UsageError, match="Raise replay_size"):
        quick("drqn-catch", env=lambda: Counter(length=50), config={"replay_size": 20})
