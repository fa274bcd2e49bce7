import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, EveryStep, quick, same

import rlcourse as rl
from rlcourse.agents import Clock
from rlcourse.rules import ddpg_target

FAMILY = ["ddpg-pendulum", "figar-pendulum", "temporl-ddpg-pendulum"]
LOPSIDED = spaces.Box(np.float32([0, -3]), np.float32([1, 5]))


@pytest.mark.parametrize("preset", FAMILY)
def test_lopsided_bounds_are_respected_and_reached(preset):
    actions = EveryStep(lambda training: training.player.actions[-1])
    config = {"action_noise": 3, "learning_starts": 190}
    run = quick(preset, 200, config, env=lambda: Counter(actions=LOPSIDED), callbacks=[actions])
    assert np.array_equal(np.min(actions.seen, axis=0), LOPSIDED.low)
    assert np.array_equal(np.max(actions.seen, axis=0), LOPSIDED.high)
    unit = torch.tensor([[-1.0, -1], [0, 0], [1, 1]])
    assert run.agent.actor.box.from_unit(unit).tolist() == [[0, -3], [0.5, 1], [1, 5]]


def test_noise_is_a_fraction_of_each_dimensions_half_range():
    agent = quick(
        FAMILY[0], 30, {"action_noise": 0.05}, env=lambda: Counter(actions=LOPSIDED)
    ).agent
    rng, observation = np.random.default_rng(0), np.zeros(3, np.float32)
    noisy = [agent.act(observation, None, rng).action for _ in range(400)]
    assert np.std(noisy, axis=0) == pytest.approx([0.025, 0.2], rel=0.15)
    assert np.allclose(agent.act(observation, None, rng, False).action, agent.policy(observation))


class Aim(gym.Env):
    """One step, which pays most for the action (0.2, 3) in state 0 and (0.8, −1) in state 1."""

    observation_space, action_space = spaces.Discrete(2), LOPSIDED
    best = np.array([[0.2, 3], [0.8, -1]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        return 0, 1 - np.sum(((action - self.best[self.state]) / [0.5, 4]) ** 2), True, False, {}


def test_the_actor_finds_the_best_action_and_the_critic_its_value():
    config = {"random_steps": 400, "learning_starts": 100, "batch_size": 64, "output_scale": 1}
    config |= {"lr_decay_steps": 700, "update_every": 1}
    agent = quick(FAMILY[0], 700, config, env=Aim).agent
    assert np.abs((agent.policy([0, 1]) - Aim.best) / [1, 8]).max() < 0.1
    assert [agent.value(0), agent.value(1)] == pytest.approx([1, 1], abs=0.15)


def test_updates_on_hopper_match_stable_baselines3():
    import stable_baselines3 as sb3

    config = {"hidden": [32, 32], "layer_norm": False, "output_scale": 1, "lr_decay_to": 1}
    config |= {"lr": 1e-3, "actor_lr": 1e-3, "tau": 0.005, "learning_starts": 10_000}
    ours = quick("ddpg-mujoco", 400, config).agent
    theirs = sb3.DDPG("MlpPolicy", "Hopper-v5", policy_kwargs={"net_arch": [32, 32]}, device="cpu")
    theirs.set_logger(sb3.common.logger.Logger(None, []))
    networks = ours.actor, ours.critic, ours.target_actor, ours.target_critic
    twins = theirs.actor, theirs.critic, theirs.actor_target, theirs.critic_target
    weights = [list(torch.nn.ModuleList(each).parameters()) for each in (networks, twins)]
    for mine, twin in zip(*weights, strict=True):
        twin.data.copy_(mine)

    batch = ours.replay.batch(ours.replay.usable_slots())
    assert batch.terminated.any()
    columns = batch.next_observation, batch.terminated[:, None], batch.reward[:, None]
    samples = sb3.common.type_aliases.ReplayBufferSamples(batch.observation, batch.action, *columns)
    ours.replay.sample = lambda *_: batch
    theirs.replay_buffer.sample = lambda *_, **__: samples
    for step in range(20):
        ours.learn(Clock(step))
    theirs.train(20)
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)  # an update moves a weight by 1e-3


@pytest.mark.parametrize("preset", ["ddpg-pendulum", "temporl-ddpg-pendulum"])
@pytest.mark.parametrize("truncates", [False, True])
def test_n_step_targets_stop_at_an_episodes_end(preset, truncates):
    actions = spaces.Box(-1, 1, (1,))
    config = {"n_step": 3, "gamma": 0.5, "num_envs": 2}
    agent = quick(preset, 8, config, env=lambda: Counter(4, truncates, actions=actions)).agent
    targets = []
    agent.target_value = lambda observations: torch.full((len(observations),), 16.0)
    agent.rules["ddpg_target"] = lambda *parts: targets.append(ddpg_target(*parts)) or targets[0]
    agent.critic_loss(agent.replay.batch(agent.replay.usable_slots()))
    expected = [3.75, 3.75, 5.5, 9] if truncates else [3.75, 1.75, 1.5, 1]
    assert targets[0].tolist() == np.repeat(expected, 2).tolist()


def test_targets_start_as_copies_and_move_by_tau():
    fresh = quick(FAMILY[0], 1).agent
    assert same(fresh.critic.state_dict(), fresh.target_critic.state_dict())
    agent = quick(FAMILY[0], config={"tau": 0.25}).agent
    before = copy.deepcopy([agent.target_actor, agent.target_critic])
    agent.learn(Clock(1))
    pairs = (agent.actor, agent.target_actor), (agent.critic, agent.target_critic)
    for networks in ((old, *pair) for old, pair in zip(before, pairs, strict=True)):
        for old, online, new in zip(*(each.parameters() for each in networks), strict=True):
            assert torch.allclose(new, 0.25 * online + 0.75 * old, atol=1e-6)


@pytest.mark.parametrize("preset", FAMILY)
@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (spaces.Discrete(2), r"continuous actions.*Discrete\(2\).*dqn-cartpole"),
        (spaces.Box(-np.inf, np.inf, (1,)), "unbounded.*finite low and high"),
        (spaces.Box(0, 5, (1,), np.int64), "continuous actions"),
    ],
)
def test_actions_that_do_not_fit(preset, actions, message):
    with pytest.raises(rl.UsageError, match=message):
        quick(preset, env=lambda: Counter(actions=actions))


@pytest.mark.parametrize("preset", FAMILY)
@pytest.mark.parametrize("actions", [spaces.Box(0, 1, (2, 2), np.float64), spaces.Box(-1, 1, ())])
def test_any_bounded_box_and_images(preset, actions):
    images = spaces.Box(0, 255, (6, 6), np.uint8)
    run = quick(preset, 24, env=lambda: Counter(observations=images, actions=actions))
    assert run.agent.updates
    assert run.evaluate(1).lengths == 10
