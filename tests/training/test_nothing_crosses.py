"""No stack, return, hidden state or repetition reaches from one environment into another."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import quick
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

GAMMA, STEPS = 0.5, 150
few = settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
RUNS = st.fixed_dictionaries(
    {"seed": st.integers(0, 999), "num_envs": st.integers(2, 9), "history": st.integers(1, 4)}
)


class Tagged(gym.Env):
    """Each episode has a tag, which is its every reward. A frame is [tag, time, length, 1]."""

    observation_space = spaces.Box(0, 999, (2, 2))

    def __init__(self, tags, actions, may_truncate):
        self.tags, self.action_space, self.may_truncate = tags, actions, may_truncate

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tag, self.time, self.length = next(self.tags), 0, int(self.np_random.integers(1, 8))
        return self.frame(), {}

    def step(self, action):
        self.time += 1
        over, truncates = self.time == self.length, self.may_truncate and self.tag % 2 == 0
        return self.frame(), float(self.tag), over and not truncates, over and truncates, {}

    def frame(self):
        return np.float32([[self.tag, self.time], [self.length, 1]])


def filled(preset, config, may_truncate=True):
    """An agent that has observed `STEPS` steps, and learned nothing."""
    tags, actions = itertools.count(1), spaces.Discrete(2)
    if "pendulum" in preset:
        actions = spaces.Box(-1, 1, (1,))
    config = {"gamma": GAMMA, "flicker": 0, "log_level": "error", **config}
    config |= {} if "mfec" in preset else {"learning_starts": 10**6, "convolutions": []}
    return quick(preset, STEPS, config, env=lambda: Tagged(tags, actions, may_truncate)).agent


def read(stack):
    """The tag, time and length of a stack, once it is certain that it is one episode's."""
    tags, times, lengths, _ = np.asarray(stack).reshape(-1, 4).T
    assert set(tags) == {tags[-1]}
    assert times.tolist() == np.maximum(times[-1] - np.arange(len(times))[::-1], 0).tolist()
    return tags[-1], times[-1], lengths[-1]


def total(tag, steps):
    return pytest.approx(tag * sum(GAMMA**i for i in range(int(steps))))


def check_transitions(batch):
    rows = batch.observation, batch.next_observation, batch.reward, batch.discount, batch.terminated
    assert len(batch.reward)
    for observation, following, reward, discount, terminated in zip(*rows, strict=True):
        (tag, time, length), (next_tag, next_time, _) = read(observation), read(following)
        assert next_tag == tag and next_time > time  # also at a time limit
        assert (reward, discount) == (total(tag, next_time - time), GAMMA ** (next_time - time))
        assert terminated == (next_time == length and tag % 2 == 1)


@few
@given(RUNS, st.integers(1, 5), st.integers(5, 200))
def test_stacks_and_n_step_returns(config, n_step, size):
    replay = filled("dqn-catch", config | {"n_step": n_step, "replay_size": size}).replay
    check_transitions(replay.batch(replay.usable_slots()))


@few
@given(RUNS, st.integers(80, 300))
def test_windows_and_hidden_states(config, size):
    agent = filled("drqn-catch", config | {"replay_size": size, "lstm_size": 3, "n_step": 2})
    starts, lengths = np.array(agent.replay.episodes).T
    whole = agent.replay.windows(starts, lengths)
    last_states = agent.replay.windows(starts + lengths - 1, lengths**0).state
    assert agent.replay.steps_before(starts + lengths - 1).tolist() == (lengths - 1).tolist()
    for row, length in enumerate(lengths):
        observations = whole.observations[row].numpy()
        tag = read(observations[0])[0]
        assert [*map(read, observations[: length + 1])] == [
            (tag, t, length) for t in range(length + 1)
        ]
        assert whole.reward[row, 0] == total(tag, min(length, 2))
        assert not whole.state[row].any()
        if length > 1:
            alone = agent.remember(observations[: length - 1])[1]
            assert np.allclose(last_states[row], alone, atol=1e-4)


@few
@given(RUNS, st.sampled_from(["mfec-noisyline", "nec-noisyline"]))
def test_episodic_returns(config, preset):
    agent = filled(preset, config | {"n_step": "all", "keep_frames": True}, may_truncate=False)
    assert sum(map(len, agent.memory))
    for dictionary in agent.memory:
        for frame, value in zip(dictionary["frames"], dictionary["values"], strict=True):
            tag, time, length, _ = frame.flat
            assert value == total(tag, length - time)
    if preset.startswith("nec"):
        batch = agent.replay.batch(agent.replay.usable_slots())
        for (tag, time, length), value in zip(
            map(read, batch.observation), batch.reward, strict=True
        ):
            assert value == total(tag, length - time)


@few
@given(RUNS, st.sampled_from(["figar-pendulum", "temporl-ddpg-pendulum"]))
def test_repetitions(config, preset):
    agent = filled(preset, config | {"decision_cost": 0, "max_skip": 4})
    skips = getattr(agent, "skip_replay", agent.replay).sample(200, np.random.default_rng(0))
    going_on = skips.terminated == 0  # an ending also teaches the longer skips, with their γ
    assert (skips.discount == GAMMA**skips.length)[going_on].all()
    taken = (skips.next_observation - skips.observation)[:, -1, 0, 1]
    check_transitions(skips._replace(discount=GAMMA**taken))
    assert (skips.length == taken)[going_on].all()
