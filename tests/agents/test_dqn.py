import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import Counter, EveryStep, checkpoint, quick, same
from torch import nn

import rlcourse as rl
from rlcourse.classroom import probe
from rlcourse.envs.probes import PROBES


def in_step(agent):
    return same(agent.network.state_dict(), agent.target_network.state_dict())


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("dueling", [False, True])
def test_finds_the_true_values_of_the_probes(double, dueling):
    assert probe(config={"double": double, "dueling": dueling}, device="cpu").failed == []


def test_n_step_values_are_true_wherever_exploration_costs_nothing():
    report = probe(config={"n_step": 3}, device="cpu")
    assert report.failed == ["ProbeMax"]  # its return includes a random second action
    assert len(report.true) == len(PROBES)


def test_the_target_network_starts_as_a_copy():
    assert in_step(quick(steps=1).agent)


def test_updates_and_copies_keep_their_own_periods_across_episodes():
    watch = EveryStep(lambda training: (training.agent.updates, in_step(training.agent)))
    config = {"learning_starts": 0, "update_every": 4, "target_every": 7}  # no warm-up
    quick(steps=15, config=config, env=lambda: Counter(length=3), callbacks=[watch])
    updates, equal = zip(*watch.seen, strict=True)
    assert updates == (0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3)
    assert [step for step in range(1, 16) if equal[step - 1]] == [1, 2, 3, 7, 14, 15]


@pytest.mark.parametrize("truncates", [False, True])
def test_only_termination_is_stored_as_terminal(truncates):
    replay = quick(steps=30, env=lambda: Counter(10, truncates)).agent.replay
    assert replay.columns["terminated"].sum() == (0 if truncates else 3)


def test_evaluation_has_its_own_epsilon():
    run = quick(steps=1, env=Counter, config={"epsilon_end": 1})
    assert run.agent.epsilon == 1
    episode = run.play()
    assert np.array_equal(episode.actions, run.agent.q_values(episode.observations).argmax(1))
    assert not np.array_equal(episode.actions, run.play(config={"eval_epsilon": 1}).actions)


def test_warm_up_inside_and_outside_the_epsilon_clock():
    inside = quick(steps=1, config={"random_steps": 50, "epsilon_end": 0}).agent
    outside = quick(steps=1, config={"epsilon_delay": 50, "epsilon_end": 0}).agent
    assert [inside.epsilon_at(step) for step in (49, 50, 100)] == [1, 0.5, 0]
    assert [outside.epsilon_at(step) for step in (49, 50, 100)] == [1, 1, 0.5]


OTHER_VALUES = {
    "gamma": 0.5,
    "optimizer": "rmsprop",
    "lr": 0.1,
    "lr_decay_steps": 50,
    "lr_decay_to": 0.9,
    "optimizer_eps": 0.1,
    "max_grad_norm": 0.01,
    "double": True,
    "dueling": True,
    "n_step": 2,
    "convolutions": [[4, 3, 1]],
    "hidden": [],
    "layer_norm": False,
    "pixel_scale": 7,
    "scale_by_bounds": False,
    "output_scale": 0.5,
    "frame_differences": True,
    "center_pixels": True,
    "replay_size": 9,
    "batch_size": 3,
    "learning_starts": 30,
    "update_every": 3,
    "target_every": 2,
    "loss": "huber",
    "reduction": "sum",
    "epsilon_start": 0.2,
    "epsilon_end": 0.9,
    "epsilon_steps": 5,
    "epsilon_delay": 50,
    "random_steps": 60,
    "adam_momentum": 0.5,
    "rmsprop_decay": 0.5,
    "rmsprop_momentum": 0.5,
    "freeze": 1,
}
NOT_LEARNING = {"eval_epsilon", "cuda_graph"}


@pytest.mark.parametrize("key", sorted(set(rl.agents.DQN.Config.model_fields) - NOT_LEARNING))
def test_every_key_changes_what_is_learned(key):
    def weights(config):
        images = spaces.Box(0, 9 if key == "scale_by_bounds" else 255, (6, 6), np.uint8)
        return quick(
            env=lambda: Counter(observations=images), config=config
        ).agent.network.state_dict()

    base = {"optimizer": "rmsprop"} if key.startswith("rmsprop") else {}
    assert not same(weights(base), weights({**base, key: OTHER_VALUES[key]}))


def test_acting_and_learning_see_the_same_pixels():
    agent = quick("dqn-pong").agent
    batch = agent.replay.sample(4, np.random.default_rng(0))
    acting = np.array([agent.q_values(observation.numpy()) for observation in batch.observation])
    assert np.allclose(acting, agent.network(batch.observation).detach().numpy(), atol=1e-5)


@pytest.mark.parametrize("env", ["Acrobot-v1", "FrozenLake-v1", "Blackjack-v1", "Cliff", "Pong"])
@pytest.mark.parametrize("preset", ["dqn-cartpole", "dqn-pong"])
def test_changing_only_the_task_trains(preset, env):
    assert quick(preset, steps=24, env=env).agent.updates == 2


def test_a_learners_network_and_optimiser():
    def network(observations, actions):
        return nn.Sequential(nn.Dropout(0.5), nn.Linear(observations.shape[0], actions.n))

    def optimizer(parameters):
        return torch.optim.SGD(parameters, lr=0.01, momentum=0.9)

    parts = {"env": "FrozenLake-v1", "network": network, "optimizer": optimizer}
    run = quick(steps=40, **parts)
    assert isinstance(run.agent.descent.optimizer, torch.optim.SGD)
    assert run.agent.network.head[1].weight.shape == (4, 16)
    assert np.array_equal(run.agent.q_values(3), run.agent.q_values(3))  # no dropout while acting
    assert same(checkpoint(run.resume(80, progress=False)), checkpoint(quick(steps=80, **parts)))


def test_a_module_given_as_the_network_is_copied():
    module = nn.Linear(4, 2)
    before = module.weight.clone()
    assert not torch.equal(quick(network=module).agent.network.head.weight, before)
    assert torch.equal(module.weight, before)
