"""The update is ordinary torch."""

import copy

import pytest
import torch
from helpers import quick, same
from torch import nn

from rlcourse.agents import DQN
from rlcourse.agents.descent import Descent, DescentConfig
from rlcourse.networks import convolutional_trunk, dense_layers


@pytest.mark.parametrize("longest", [0.01, 1e6])
def test_a_step_is_torchs_own_bit_for_bit(longest):
    torch.manual_seed(0)
    trunk, features = convolutional_trunk((3, 8, 8), [(4, 3, 2)])
    ours = nn.Sequential(*trunk, *dense_layers(features, [5], layer_norm=True))
    theirs = nn.Sequential(*copy.deepcopy(list(ours)))
    theirs[0].__class__ = nn.Conv2d
    descent = Descent(ours, DescentConfig(max_grad_norm=longest), None)
    adam = torch.optim.Adam(theirs.parameters(), 1e-3, fused=True)
    for images in torch.randn(4, 6, 3, 8, 8):
        descent.step(ours(images).square().sum(), 0)
        adam.zero_grad()
        theirs(images).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), longest)
        adam.step()
    assert same(ours.state_dict(), theirs.state_dict())


def test_hooks_on_a_layer_still_run():
    agent, seen = quick(steps=1).agent, []
    agent.network.head[0].register_forward_hook(lambda *call: seen.append(call[2].shape))
    agent.q_values([0, 0, 0, 0])
    assert seen == [(1, 64)]


def test_networks_are_ordinary_modules():
    agent, seen = quick(steps=1).agent, set()
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.add(module)):
        agent.q_values([0, 0, 0, 0])
    assert seen == set(agent.network.modules())
    assert all(layer.training for layer in agent.network.train().modules())


def test_a_subclass_is_known_as_a_learners_whatever_its_module_is_called():
    mine = type("Mine", (DQN,), {"__module__": "rlcourse.agents.dqn"})
    assert [quick(steps=1, agent=each).agent.is_subclassed for each in (DQN, mine)] == [False, True]


def test_gradients_keep_the_networks_order_and_never_pile_up_outside_an_optimiser():
    network = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    descent = Descent(network, DescentConfig(), lambda every: torch.optim.SGD(every[:1:-1], 0))
    assert list(map(id, descent.trained)) == list(map(id, network.parameters()))
    for _ in range(2):
        descent.step(network(torch.ones(1)).sum(), 0)
    assert network[0].bias.grad == network[1].weight
